/* Defines every variable that the kernel and model templates read, so this is the place to look one
 * up. Most are a field of the plan or the model under a name in capitals. emit.c calls it. */
#include "emit.h"

#include "../../runtime/support/version.h"
#include "../plan/planner.h"
#include "../plan/tiling.h"

#include <math.h>

/* How far ahead of itself a single token's kernel fetches weights, over all of its planes. */
enum { PREFETCH_BYTES = 4096 };

/* With fewer cached positions than this, one token's KV groups are not worth sharing among
 * threads. */
enum { SPLIT_POSITIONS = 64 };

/* With `int4` weights, activations are rounded to at most this magnitude. Winograd's inner product
 * on AVX2 adds a weight to an activation within one byte, and every target must round alike. The
 * weights' own error is far larger than what this adds. */
enum { INT4_ACTIVATION = 82 };

/* 2^32 / phi, which spreads the seeds of the engram's hashes. */
#define GOLDEN_RATIO 0x9E3779B9U

static void set_size(struct scope *scope, const char *name, size_t size) {
  set_number(scope, name, (int64_t)size);
}

struct named_size {
  const char *name;
  size_t size;
};

static void set_sizes(struct scope *scope, const struct named_size *sizes) {
  for (; sizes->name; sizes++)
    set_size(scope, sizes->name, sizes->size);
}

#define SET_SIZES(scope, ...) set_sizes(scope, (const struct named_size[]){__VA_ARGS__, {0}})

/* Defines <LIST>[0], <LIST>[1] and so on, and their number as the plural, <LIST>S. */
static void set_texts(struct scope *scope, const char *list, const char *const *texts,
                      size_t count) {
  set_size(scope, format("%sS", list), count);
  for (size_t i = 0; i < count; i++)
    set_text(scope, element(list, i), texts[i]);
}

/* Nine digits give back any float exactly. */
static void set_float(struct scope *scope, const char *name, float value) {
  set_text(scope, name, format("%.8ef", (double)value));
}

static void set_multiplier(struct scope *scope, const char *name, float multiplier) {
  if (multiplier)
    set_float(scope, name, multiplier);
  else
    set_text(scope, name, "1");
}

/* For each matrix, defines <NAME>_KERNEL and the variables that say where its parts start, such as
 * K_AT. */
static void set_pieces(struct scope *scope, const struct pieces *pieces) {
  for (size_t i = 0; i < pieces->count; i++) {
    const struct piece *piece = pieces->items[i];
    if (!piece->kernel)
      continue;
    set_text(scope, format("%s_KERNEL", piece->name), piece->kernel->name);
    for (size_t part = 0; part < piece->part_count; part++)
      if (piece->parts[part].name)
        set_size(scope, piece->parts[part].name, piece->parts[part].first_row);
  }
}

/* Describes a piece for the comment beside its pointer in a generated layer. */
static const char *weight_shape(const struct piece *piece) {
  if (!piece->part_count)
    return "a scale for each input channel";
  struct ng_buffer text = {0};
  for (size_t i = 0; i < piece->part_count; i++) {
    const struct tensor *tensor = piece->parts[i].tensor;
    append(&text, i ? ", " : "");
    if (tensor->rows > 1)
      append(&text, format("[%zu]", tensor->rows));
    append(&text, format("[%zu]", tensor->columns));
  }
  if (piece->kernel && !piece->kernel->section_count)
    append(&text, format(" of %zu bits", piece->kernel->weights.bits));
  return finish(&text);
}

static void set_weights(struct scope *scope, const struct pieces *pieces) {
  for (size_t i = 0; i < pieces->count; i++) {
    const struct piece *piece = pieces->items[i];
    struct scope *record = add_record(scope, "WEIGHTS");
    bool halves = piece->part_count && piece->parts[0].tensor->use == USE_HALVES;
    set_text(record, "WEIGHT", lower_case(piece->name));
    set_text(record, "SHAPE", weight_shape(piece));
    SET_SIZES(record, {"OFFSET", piece->offset}, {"IS_FLOATS", !piece->kernel && !halves});
  }
}

/* Adds a record that has only SIZE to a list, unless one has that width already. */
static void add_width(struct scope *scope, const char *list, size_t width) {
  if (!has_variable(scope, element(list, width)))
    set_size(add_record(scope, list), "SIZE", width);
  set_size(scope, element(list, width), true);
}

static void add_strip(struct scope *scope, const char *list, const char *name, struct strip strip) {
  struct scope *record = add_record(scope, list);
  set_text(record, "FUNCTION", name);
  set_text(record, "DOTS", strip.tokens > 1 ? "batch" : "single");
  SET_SIZES(record, {"TOKENS", strip.tokens}, {"STRIP", strip.vectors}, {"CHAINS", strip.chains},
            {"LINES", strip.lines});
}

/* Returns the name of the dot product that suits the kernel's levels. */
static const char *dot_for(const struct kernel *kernel) {
  if (is_signed(kernel->weights))
    return kernel->bounded ? "dot_bounded" : "dot_signed";
  return kernel->weights.twice_zero > 64 || kernel->weights.bits == 6 ? "dot_wide" : "dot_narrow";
}

/* Defines the variables of matrix/scales.c.in. A tile's scales take SCALE_BYTES. */
static void set_scales(struct scope *record, const struct plan *plan, const struct kernel *kernel) {
  struct weight_format weights = kernel->weights;
  size_t group = larger(plan->group_size, 1), rows = kernel->tile_rows;
  SET_SIZES(record, {"RUNS", group / larger(weights.run, 1)}, {"FLOORS", weights.floors},
            {"BLOCK_GROUPS", weights.block / group},
            {"RUN_SCALE_BYTES", rows * run_scale_bytes(weights)},
            {"BLOCK_SCALE_BYTES", rows * block_scale_bytes(weights)},
            {"SCALE_BYTES", kernel->tile_bytes - kernel->planes * kernel->share_bytes});
}

/* Adds a record to KERNELS, and returns it. With `bounds` it is a second kernel for a split LM
 * head, which reads only the high bits.
 *
 * MIDDLE is the zero point, rounded up. CENTRE completes the call level_start(bias...) so that it
 * cancels the zero point: `bias` does so for a zero point of 128, and CENTRE scales that by a
 * shift, with a factor too if the zero point is no power of two. */
static struct scope *add_kernel(struct scope *scope, const struct plan *plan, const struct isa *isa,
                                const struct kernel *kernel, bool bounds) {
  static const char *const turns[] = {"", "biased", "flipped", "winograd"};
  struct scope *record = add_record(scope, "KERNELS");
  struct matrix_tiling tiling = tile_matrix(plan, isa, kernel);
  const char *name = bounds ? "head_bounds" : kernel->name;
  size_t tiles = kernel->rows / kernel->tile_rows, zero = kernel->weights.twice_zero;
  set_text(record, "KERNEL", name);
  set_text(record, "TURNS", turns[tiling.encoding]);
  set_text(record, "DOT", dot_for(kernel));
  set_scales(record, plan, kernel);
  set_text(record, "CENTRE",
           zero % 2 ? format(" * %zu, 8", zero) : format(", %d", 8 - __builtin_ctzll(zero | 256)));
  SET_SIZES(record, {"ROWS", kernel->rows}, {"COLUMNS", kernel->columns},
            {"BITS", kernel->weights.bits}, {"STRIDE", kernel->stride},
            {"TILE_ROWS", kernel->tile_rows}, {"TILES", tiles}, {"TILE_BYTES", kernel->tile_bytes},
            {"HEADER_BYTES", kernel->header_bytes}, {"PLANES", kernel->planes},
            {"PLANES_READ", bounds ? HIGH_BITS : kernel->planes},
            {"SHARE_BYTES", kernel->share_bytes}, {"PLANE_BYTES", tiles * kernel->share_bytes},
            {"SCALES_AT", kernel->header_bytes + kernel->planes * tiles * kernel->share_bytes},
            {"SPLIT", kernel->weights.split}, {"FIELDS", has_fields(kernel)},
            {"PARTS", kernel->weights.split && !bounds ? 2 : 1}, {"MIDDLE", (zero + 1) / 2},
            {"MULTIPLIES", kernel->multiplies}, {"LOOKS_UP", kernel->looks_up && !bounds},
            {"LEAST_UNPACKED", tiling.least_unpacked}, {"PANEL_GROUPS", tiling.panel_groups},
            {"TWICE_ZERO", zero}, {"BOUNDED", kernel->bounded}, {"LEAST_TILES", tiling.least_tiles},
            {"OUTPUTS", kernel->outputs}, {"SIGNED", is_signed(kernel->weights)},
            {"UNEVEN", kernel->weights.uneven}, {"STRIPS", 0}, {"HEAD_VECTOR", 0});
  for (const struct strip *strip = tiling.strips; strip < tiling.strips + tiling.strip_count;
       strip++)
    add_strip(record, "STRIPS", format("%s_by_%zu", name, strip->tokens), *strip);
  return record;
}

static void set_stacks(struct scope *scope, const struct plan *plan) {
  set_size(scope, "STACKS", 0);
  for (size_t i = 0; i < plan->stack_count; i++) {
    const struct kernel *stack = plan->stacks[i];
    struct scope *record = add_record(scope, "STACKS");
    set_text(record, "STACK", stack->name);
    for (size_t part = 0; part < stack->section_count; part++) {
      const struct section *section = &stack->sections[part];
      struct scope *call = add_record(record, "SECTIONS");
      set_text(call, "KERNEL", section->kernel->name);
      SET_SIZES(call, {"OFFSET", section->offset}, {"FIRST_ROW", section->first_row});
    }
  }
}

static void set_kernels(struct scope *scope, const struct plan *plan, const struct isa *isa) {
  size_t used_bits = 0, fold_block = 0, unfolds = false, uses_panels = false;
  size_t uses_fields = false, uses_uneven = false;
  for (size_t i = 0; i < plan->kernel_count; i++) {
    const struct kernel *kernel = plan->kernels[i];
    struct scope *record = add_kernel(scope, plan, isa, kernel, false);
    if (kernel->weights.split) {
      add_strip(record, "HEAD_VECTOR", "head_vector", plan_strip(plan, isa, kernel, 1, 1));
      add_kernel(scope, plan, isa, kernel, true);
    }
    if (kernel->multiplies)
      add_width(scope, "OPERAND_WIDTHS", kernel->columns);
    used_bits |= (size_t)!kernel->weights.uneven << kernel->weights.bits % 16;
    uses_fields |= has_fields(kernel);
    uses_uneven |= kernel->weights.uneven;
    set_size(scope, element("FOLDED", kernel->columns), kernel->fold != NULL);
    fold_block = kernel->fold ? kernel->fold->block : fold_block;
    unfolds |= kernel->fold && kernel->looks_up;
    uses_panels |= tile_matrix(plan, isa, kernel).panel_groups != 0;
  }
  SET_SIZES(scope, {"USED_BITS", used_bits}, {"FOLD_BLOCK", fold_block}, {"UNFOLDS", unfolds},
            {"USES_PANELS", uses_panels}, {"USES_FIELDS", uses_fields},
            {"USES_UNEVEN", uses_uneven});
  for (size_t i = 0; i < COUNT(iq4_levels); i++)
    set_number(scope, element("IQ4_LEVEL", i), iq4_levels[i]);
  set_stacks(scope, plan);
}

/* Returns the index of the layer's engram among the model's, or -1 if it has none. */
static int64_t site_of(const struct model *model, size_t layer) {
  return has_engram(model, layer)
             ? __builtin_popcountll(model->engram.layers & ((UINT64_C(1) << layer) - 1))
             : -1;
}

/* Returns the first layer whose attention has the same shape as this layer's. Such layers share
 * their types and kernels. */
static size_t first_alike(const struct model *model, size_t layer) {
  size_t first = 0;
  while (!is_same_attention(&model->layer[first].attention, &model->layer[layer].attention))
    first++;
  return first;
}

/* Defines a layer's geometry and tiling. CACHE is the field of `struct state` that holds its KV
 * cache, or the one that it reads, and S is the suffix of the names that belong to its attention
 * shape. Each kind of buffer that it uses becomes a variable with that buffer's name. */
static void set_layer(struct scope *scope, const struct plan *plan, const struct isa *isa,
                      size_t index) {
  const struct model *model = plan->model;
  const struct layer *layer = &model->layer[index];
  const struct attention *heads = &layer->attention;
  struct attention_tiling tiling = tile_attention(plan, isa, index);
  size_t first = first_alike(model, index), at = rope_offset(model, layer->rope);
  set_text(scope, "NN", format("%02zu", index));
  set_text(scope, "CACHE", format("cache_%02zu", index - layer->reads_back));
  set_text(scope, "S", first ? format("_%02zu", first) : "");
  set_text(scope, "ROTATION", format("step->work->rotation[t]%s", at ? format(" + %zu", at) : ""));
  set_number(scope, "SITE", site_of(model, index));
  set_float(scope, "SCORE_SCALE", heads->score_scale);
  for (const struct buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count;
       buffer++)
    if (buffer->used[index])
      set_text(scope, buffer->kind, buffer->name);
  SET_SIZES(scope, {"LAYER", index}, {"CONVOLVES", layer->mixer == MIXER_CONVOLUTION},
            {"IS_DELTA", layer->mixer == MIXER_DELTA_NET}, {"READS_BACK", layer->reads_back},
            {"LENDS_CACHE", lends_cache(model, index)}, {"LENT_AT", lent_bytes(plan, index)},
            {"QUERY_STRIDE", query_stride(model, heads)}, {"ROTATED", heads->rotated},
            {"ROPE_SPAN", heads->span}, {"HIDDEN", layer->mlp_width}, {"HEADS", heads->heads},
            {"KV_HEADS", heads->kv_heads}, {"GROUP", heads->heads / heads->kv_heads},
            {"HEAD_DIM", heads->head_dim}, {"VALUE_DIM", heads->value_dim},
            {"POSITION_BYTES", position_bytes(plan, heads)},
            {"KEY_HADAMARD", kv_rotation_size(plan, round_up(heads->head_dim, MAX_LANES))},
            {"VALUE_HADAMARD", kv_rotation_size(plan, heads->value_dim)},
            {"BLOCKS", cache_blocks(plan, index)}, {"RING", ring_blocks(plan, index)},
            {"REACH", reach_of(model, index)}, {"SLIDING_WINDOW", layer->sliding_window},
            {"TILE_KEYS", tiling.keys}, {"TILE_QUERIES", tiling.queries},
            {"VALUE_SLICE", tiling.value_slice});
}

/* Defines LAYERS, with a record for each layer, and ATTENTION_SHAPES, with the first layer of each
 * shape. LANE_COUNTS has a bit for each length of vector that some head loads. */
static void set_layers(struct scope *scope, const struct plan *plan, const struct isa *isa) {
  size_t most = 0, lane_counts = (size_t)1 << isa->lanes;
  lane_counts |= 1U << plan->model->per_layer_width % isa->lanes;
  set_size(scope, "MLP_WIDTHS", 0);
  for (size_t i = 0; i < plan->model->layers; i++) {
    const struct layer *layer = &plan->model->layer[i];
    size_t key = layer->attention.head_dim, value = layer->attention.value_dim;
    set_layer(add_record(scope, "LAYERS"), plan, isa, i);
    if (first_alike(plan->model, i) == i)
      set_layer(add_record(scope, "ATTENTION_SHAPES"), plan, isa, i);
    if (layer->mlp_width)
      add_width(scope, "MLP_WIDTHS", layer->mlp_width);
    lane_counts |= 1U << key % isa->lanes | 1U << layer->attention.rotated / 2 % isa->lanes |
                   1U << value % isa->lanes;
    most = larger(most, cache_blocks(plan, i));
    set_pieces(scope, &plan->layer[i]); /* for Needle's kernels, whose layers are all alike */
  }
  SET_SIZES(scope, {"MOST_BLOCKS", most}, {"LANE_COUNTS", lane_counts});
}

static void set_delta_net(struct scope *scope, const struct model *model) {
  const struct delta_net *delta = &model->delta;
  SET_SIZES(scope, {"DELTA_LAYERS", count_layers(model, MIXER_DELTA_NET)},
            {"DELTA_HEADS", delta->key_heads},
            {"DELTA_GROUP", delta->value_heads / larger(delta->key_heads, 1)},
            {"DELTA_KEY", delta->key_dim}, {"DELTA_VALUE", delta->value_dim},
            {"DELTA_CHUNK", DELTA_CHUNK}, {"DELTA_RING", DELTA_RING});
  set_float(scope, "DELTA_QUERY_SCALE", 1 / sqrtf((float)larger(delta->key_dim, 1)));
}

/* The projection is divided by sqrt(WIDTH) before its norm, which is the same as multiplying the
 * norm's epsilon by WIDTH. */
static void set_per_layer_inputs(struct scope *scope, const struct model *model) {
  const struct tensor *table = model->own[ROLE_PER_LAYER_EMBEDDING];
  SET_SIZES(scope, {"PER_LAYER", model->per_layer_width},
            {"PER_LAYER_ROW", table ? table->columns : 0});
  set_float(scope, "PER_LAYER_EPSILON", model->norm_epsilon * (float)model->width);
  set_float(scope, "PER_LAYER_SCALE", sqrtf((float)model->per_layer_width));
}

static void set_embedder(struct scope *scope, const struct plan *plan) {
  const struct model *model = plan->model;
  const struct embedder *embedder = &model->embedder;
  SET_SIZES(scope, {"EMBEDS", embeds(model)}, {"POOLS_MEAN", embedder->pooling == POOLING_MEAN},
            {"NORMALISES", embedder->normalises}, {"EMBEDDING_SIZE", pooled_size(model, MAX_DENSE)},
            {"POOLED_FLOATS", pooled_floats(plan)}, {"DENSE_OPERANDS", dense_operands(plan)},
            {"ROTATION_FLOATS", round_up(rope_offset(model, model->rope_count), MAX_LANES)},
            {"DENSES", 0});
  for (size_t i = 0; i < MAX_DENSE && embedder->dense[i]; i++) {
    const struct piece *piece = find_piece(&plan->own, format("DENSE_%zu", i));
    struct scope *record = add_record(scope, "DENSES");
    set_text(record, "DENSE_KERNEL", piece->kernel->name);
    SET_SIZES(record, {"OFFSET", piece->offset}, {"INPUTS", pooled_size(model, i)},
              {"OUTPUTS", embedder->dense[i]});
  }
  set_texts(scope, "PROMPT", embedder->prompts.items, embedder->prompts.count);
  set_texts(scope, "PROMPT_NAME", embedder->prompt_names.items, embedder->prompt_names.count);
  set_text(scope, "DEFAULT_PROMPT", or_empty(embedder->default_prompt));
}

static void set_needle(struct scope *scope, const struct model *model) {
  const struct engram *engram = &model->engram;
  SET_SIZES(scope, {"ENGRAM_SITES", (size_t)__builtin_popcountll(engram->layers)},
            {"ENGRAM_TABLES", engram->tables}, {"ENGRAM_SLOTS", engram->slots},
            {"ENGRAM_WIDTH", engram->width}, {"ENGRAM_TAPS", engram->taps},
            {"ENGRAM_DILATION", engram->dilation},
            {"ENGRAM_BACK", (engram->taps - 1) * engram->dilation},
            {"EMBEDDING_HEAD", NG_HEAD_EMBEDDING}, {"CONFIDENCE_HEAD", NG_HEAD_CONFIDENCE},
            {"STREAMS", model->streams}, {"FACTOR", model->factor},
            {"CONDITION_RANK", CONDITION_RANK}, {"TRANSFORM", model->transform},
            {"WINDOW", model->window}, {"MAX_PREFIX", model->max_prefix});
  for (size_t table = 0; table < engram->tables; table++) {
    size_t each = engram->tables / engram->order_count, order = table / each;
    set_size(scope, element("ENGRAM_ORDER", table), engram->orders[order]);
    set_size(scope, element("ENGRAM_SEED", table),
             (uint32_t)(GOLDEN_RATIO * (order * engram->seed_stride + table % each + 1)));
  }
  for (size_t head = NG_HEAD_EMBEDDING; head <= NG_HEAD_CONFIDENCE; head++) {
    set_size(scope, element("PROBES", head), model->head[head].probes);
    set_size(scope, element("HEAD_OUTPUTS", head), model->head[head].outputs);
    set_size(scope, element("QUERIES", head), model->head[head].queries);
    if (model->head[head].probes)
      set_size(add_record(scope, "PROBE_HEADS"), "head", head);
  }
  set_text(scope, element("HEAD_NAME", NG_HEAD_EMBEDDING), "embedding");
  set_text(scope, element("HEAD_NAME", NG_HEAD_CONFIDENCE), "confidence");
  set_size(scope, "MOST_PROBES",
           larger(model->head[NG_HEAD_EMBEDDING].probes, model->head[NG_HEAD_CONFIDENCE].probes));
  set_float(scope, "TRANSFORM_SCALE", 1 / sqrtf((float)larger(model->transform, 1)));
  set_float(scope, "WIDTH_SCALE", 1 / sqrtf((float)model->width));
}

/* Defines the constants that mix Needle's residual streams. Each layer favours one stream, in
 * rotation: its biases for reading and for writing that stream are higher than for the others. */
static void set_mixing(struct scope *scope, const struct model *model, size_t layer) {
  static const float own[] = {4, 0, 0}, other[] = {-4, -4, 0};
  for (size_t part = 0, at = 0; part < 3; part++) {
    const struct tensor *biases = model->layer[layer].of[ROLE_STREAM_BIAS + part];
    float scale = 0, bias[64];
    read_row(model->layer[layer].of[ROLE_STREAM_SCALE + part], 0, &scale);
    read_row(biases, 0, bias);
    for (size_t i = 0; i < biases->columns; i++, at++) {
      set_float(scope, element("MIXING_SCALE", at), scale);
      set_float(scope, element("MIXING_BIAS", at),
                bias[i] + (i == layer % model->streams ? own : other)[part]);
    }
  }
}

static void set_costs(struct scope *scope, const struct plan *plan) {
  size_t count = 0;
  const struct cost *costs = count_costs(plan, &count);
  for (size_t i = 0; i < count; i++) {
    set_text(scope, element("COST_NAME", i), costs[i].name);
    set_text(scope, element("COST_KEY", i), costs[i].key);
    set_size(scope, element("COST_BYTES", i), costs[i].bytes);
    set_size(scope, element("COST_MULTIPLY_ADDS", i), costs[i].multiply_adds);
    set_size(scope, element("COST_REACH", i), costs[i].reach);
  }
  set_size(scope, "COSTS", count);
}

/* Adds a record to CHAT_FORMATS, for model/chat.c.in to print as the C variable `name`. A format
 * with a switch for thinking points at a second one, which must be printed before it. */
static void add_chat_format(struct scope *scope, const struct ng_chat_format *chat,
                            const char *name) {
  if (chat->switched)
    add_chat_format(scope, chat->switched, "switched");
  struct scope *record = add_record(scope, "CHAT_FORMATS");
  set_text(record, "FORMAT", name);
  set_texts(record, "STRING", chat->strings, NG_CHAT_STRINGS);
  set_texts(record, "TOOL_STRING", chat->tool_strings, NG_TOOL_STRINGS);
  set_texts(record, "WORD", chat->words, NG_CHAT_WORDS);
  for (size_t i = 0; i < NG_TEXT_MODES; i++)
    set_size(record, element("MODE", i), chat->modes[i]);
  SET_SIZES(record, {"MODES", NG_TEXT_MODES}, {"FLAGS", chat->flags}, {"REFUSED", chat->refused},
            {"SWITCHES", chat->switched != NULL}, {"TOOL_INDENT", chat->tool_indent});
}

static void set_language(struct scope *scope, const struct model *model) {
  const struct ng_tokenizer *tokenizer = model->tokenizer;
  set_size(scope, "TOKENS", tokenizer ? tokenizer->count : 0);
  if (tokenizer) {
    SET_SIZES(scope, {"LONGEST_SPELLING", tokenizer->longest},
              {"ADDED_COUNT", tokenizer->added_count}, {"CLASS_COUNT", tokenizer->class_count},
              {"DIGITS", tokenizer->digits}, {"SCHEME", tokenizer->scheme},
              {"PREPEND", tokenizer->prepend}, {"WHOLE_WORDS", tokenizer->whole_words},
              {"DECOMPOSITION_COUNT", tokenizer->nfc.decomposition_count},
              {"COMPOSITION_COUNT", tokenizer->nfc.composition_count},
              {"MARK_COUNT", tokenizer->nfc.mark_count}, {"DUMMY_PREFIX", tokenizer->dummy_prefix},
              {"CHARACTER_COUNT", tokenizer->character_count});
    set_number(scope, "EOS", tokenizer->eos);
    set_number(scope, "BOS", tokenizer->bos);
  }
  set_size(scope, "CHAT_FORMATS", 0);
  if (model->chat)
    add_chat_format(scope, model->chat, "chat");
  set_size(scope, "CALLS_TOOLS", model->family->calls_tools || model->chat);
  set_float(scope, "MIN_CONFIDENCE", model->min_confidence);
  set_float(scope, "TEMPERATURE", model->sampling.temperature);
  set_float(scope, "TOP_P", model->sampling.top_p);
  set_float(scope, "MIN_P", model->sampling.min_p);
  set_float(scope, "REPEAT_PENALTY", model->sampling.repeat_penalty);
  set_size(scope, "TOP_K", model->sampling.top_k);

  set_number(scope, "SINK_END", model->sink_end);
  set_size(scope, "LEARNT_TOOLS", model->learnt_count);
  for (size_t i = 0; i < model->learnt_count; i++)
    set_text(scope, element("LEARNT_TOOL", i),
             format("0x%llXu", (unsigned long long)model->learnt_signatures[i]));
  set_size(scope, "STOPS", model->stop_count);
  for (size_t i = 0; i < model->stop_count; i++)
    set_number(scope, element("STOP", i), model->stops[i]);
}

static void set_isas(struct scope *scope, const struct choice *choice) {
  for (size_t i = 0; i < choice->count; i++) {
    struct scope *record = add_record(scope, "ISAS");
    struct names features = split_text(choice->isas[i]->features, " ");
    set_text(record, "ISA", choice->isas[i]->name);
    set_size(record, "INDEX", i);
    set_texts(record, "FEATURE", features.items, features.count);
  }
}

static void set_target(struct scope *scope, const struct plan *plan) {
  const struct target *target = plan->choice.target;
  bool microcontroller = target->system->bare, jit = target->system->web;
  set_text(scope, "TARGET", target->name);
  SET_SIZES(scope, {"NATIVE", is_native(target)}, {"SMALL_CODE", microcontroller},
            {"HAS_CACHES", !microcontroller}, {"RELAXED_MODULE", has_relaxed_module(plan)},
            {"PREFETCHES_BY_LOADS", jit});
  /* On these targets the layers share one copy of attention's inner loop. A JIT would warm up each
   * copy separately, and a microcontroller lacks the flash. Calibration, training and drafting
   * would take longer to compile the copies than they save. */
  SET_SIZES(scope,
            {"ONE_ATTENTION", plan->flash && (jit || microcontroller || plan->observed ||
                                              plan->trains || plan->drafts)},
            {"DRAFTS", plan->drafts}, {"HAS_DRAFT", plan->draft != NULL},
            {"HAS_DRAFT_LAYER", has_draft_layer(plan)},
            {"IS_DRAFT_LAYER", plan->model->is_draft_layer}, {"OBSERVED", plan->observed},
            {"TRAINS", plan->trains},
            {"LINKS_PTHREAD", target->system->threads && !target->system->stub_libc});
}

struct scope isa_variables(const struct plan *plan, const struct isa *isa,
                           const struct scope *parent) {
  struct scope scope = {.parent = parent};
  struct strip transform = tile_transform(plan->model, isa);
  set_text(&scope, "ISA", isa->name);
  set_text(&scope, "ISA_TEMPLATE", isa->template);
  SET_SIZES(&scope, {"LANES", isa->lanes}, {"HAS_DOT_PRODUCT", isa->dot_product},
            {"AARCH32", isa->aarch32}, {"UNSIGNED_KEYS", isa->unsigned_keys},
            {"SIGNED_PROBS", !isa->unsigned_probs}, {"PACKS_FOUR", isa->packs_four},
            {"HAS_TABLE_LOOKUP", !isa->no_table_lookup}, {"TAKES_TURNS", isa->takes_turns},
            {"PAIRS_TOKENS", isa->pairs_tokens}, {"TILE_TOKENS", tile_tokens(plan, isa)},
            {"TILE_VECTORS", plan->tile_rows / isa->lanes}, {"TRANSFORM_ROWS", transform.tokens},
            {"TRANSFORM_VECTORS", transform.vectors},
            {"DELTA_VECTORS", tile_delta(plan->model, isa, 4)},
            {"DELTA_LONE_VECTORS", tile_delta(plan->model, isa, 2)});
  set_layers(&scope, plan, isa);
  set_kernels(&scope, plan, isa);
  return scope;
}

/* Defines a flag for each optional part, which is set if any of these layers has it. */
static void set_parts(struct scope *scope, const struct layer *layers, size_t count) {
  bool has[ROLE_COUNT] = {0};
  for (size_t i = 0; i < count * ROLE_COUNT; i++)
    has[i % ROLE_COUNT] |= layers[i / ROLE_COUNT].of[i % ROLE_COUNT] != NULL;
  SET_SIZES(scope, {"QK_NORM", has[ROLE_Q_NORM]}, {"OUTPUT_GATE", has[ROLE_GATE]},
            {"QKV_BIASES", has[ROLE_BIAS]}, {"POST_NORMS", has[ROLE_POST_NORM]},
            {"MLP_POST_NORMS", has[ROLE_MLP_POST_NORM]}, {"LAYER_SCALES", has[ROLE_LAYER_SCALE]});
}

struct scope *model_variables(const struct plan *plan) {
  const struct model *model = plan->model;
  struct scope *scope = allocate(1, sizeof *scope);
  SET_SIZES(
      scope, {"WIDTH", model->width}, {"NUM_LAYERS", model->layers},
      {"VOCABULARY", model->vocabulary}, {"CONTEXT", model->context}, {"CAUSAL", model->causal},
      {"ROPE", model->rope_count}, {"QUANTISED", plan->group_size != 0},
      {"PADDED", round_up(model->width, 16)}, {"THREADED", plan->batches > 1},
      {"WORK_BYTES", plan->work_bytes}, {"TRIE_NODES", plan->trie_nodes},
      {"GENERATION", (size_t)model->family->generation}, {"CODED", plan->dtype == DTYPE_ARCHIVE},
      {"CHANNEL_SCALES", scales_channels(plan)},
      {"OCTET_NORM", bounds_octets(plan) ? ACTIVATION_NORM : 0},
      {"KEEPS_INTEGERS", plan->keeps_integers},
      {"HOLDS_BIASED", uses_encoding(plan, ENCODING_BIASED, true)},
      {"LAYERS_READ_BIASED", uses_encoding(plan, ENCODING_BIASED, false)},
      {"HOLDS_FLIPS", uses_encoding(plan, ENCODING_FLIPPED, true)},
      {"HOLDS_WINOGRAD", uses_encoding(plan, ENCODING_WINOGRAD, true)},
      {"HOLDS_SUMS", holds_sums(plan)}, {"CHUNKS", plan->group_size / 16},
      {"HALF_SCALES", plan->dtype == DTYPE_ARCHIVE || plan->keeps_integers},
      {"KV_APART", splits_projections(plan)}, {"QKV_TAPS", model->taps},
      {"CONVOLVED", convolved_columns(plan)}, {"GELU", model->family->mlp == MLP_GEGLU},
      {"CONV_LAYERS", count_layers(model, MIXER_CONVOLUTION)}, {"COPIES_RINGS", copies_rings(plan)},
      {"STATEFUL_LAYERS", count_stateful(model)},
      {"ENDS_IN_ATTENTION", attends(model, model->layers - 1)},
      {"GATE_IN_QUERY", model->family->gate == GATE_IN_QUERY},
      {"GATE_BY_HEAD", model->family->gate == GATE_BY_HEAD},
      {"VALUE_NORM", model->family->norms_values}, {"CONV_WIDTH", model->conv_taps},
      {"RECENT_ROWS", recent_rows(plan)}, {"MODEL_WINDOW", shortest_window(model)},
      {"SPLIT_POSITIONS", SPLIT_POSITIONS}, {"FLASH", plan->flash}, {"KV_BITS", plan->kv_bits},
      {"BLOCK", BLOCK}, {"STATE_BYTES", plan->state_bytes}, {"QUANT_GROUP", plan->group_size},
      {"BATCH", plan->batch}, {"BATCHES", plan->batches}, {"ROUND", plan->round},
      {"HIGH_BITS", HIGH_BITS}, {"LOW_BITS", LOW_BITS}, {"BFLOAT16", plan->dtype == DTYPE_BFLOAT16},
      {"LARGEST_LEVEL", is_rounded_to_4_bits(plan) ? INT4_ACTIVATION : INT8_MAX},
      {"KEPT", plan->kept}, {"LOGIT_BATCH", plan->logit_batch}, {"TILE_ROWS", plan->tile_rows},
      {"PREFETCH_BYTES", PREFETCH_BYTES}, {"OFFSET_SUMS", plan->choice.isas[0]->dot_product},
      {"OPERAND_PAIRS", count_operand_pairs(plan)});
  set_layers(scope, plan, plan->choice.isas[0]);
  set_parts(scope, model->layer, model->layers);
  set_embedder(scope, plan);
  set_needle(scope, model);
  set_delta_net(scope, model);
  set_per_layer_inputs(scope, model);
  for (size_t i = 0; i < plan->buffer_count; i++) {
    struct scope *record = add_record(scope, "BUFFERS");
    set_text(record, "TYPE", plan->buffers[i].type);
    set_text(record, "BUFFER", plan->buffers[i].name);
    set_text(record, "NOTE", plan->buffers[i].note);
    set_size(record, "COLUMNS", plan->buffers[i].columns);
  }
  set_costs(scope, plan);
  set_language(scope, model);
  set_pieces(scope, &plan->own);
  for (size_t i = 0; i < plan->own.count; i++)
    set_size(scope, plan->own.items[i]->name, plan->own.items[i]->offset);
  const struct piece *head = find_head(plan);
  SET_SIZES(scope, {"SPLIT_HEAD", head && head->kernel->weights.split},
            {"CENTRED_HEAD", head && head->centre}, {"SCALED_HEAD", head && head->scaling},
            {"TIED", model->tied});
  if (head) {
    set_size(scope, "HEAD", head->offset);
    set_text(scope, "HEAD_KERNEL", head->kernel->name);
    set_size(scope, "HEAD_BITS", head->kernel->weights.bits);
    set_size(scope, "HEAD_STRIDE", head->kernel->stride);
  }
  set_text(scope, "NAME", plan->name);
  set_text(scope, "KV_TYPE", plan->kv_bits == 8 ? "int8" : "float");
  set_text(scope, "DESCRIPTION", plan_json(plan));
  set_multiplier(scope, "EMBEDDING_SCALE", model->multipliers.embedding);
  set_multiplier(scope, "ATTENTION_SCALE", model->multipliers.residual);
  set_multiplier(scope, "MLP_SCALE", model->multipliers.residual);
  set_multiplier(scope, "LOGIT_SCALE", model->multipliers.logits);
  set_float(scope, "LOGIT_CAP", model->logit_cap);
  set_size(scope, "CAPS_LOGITS", model->logit_cap > 0);
  for (size_t i = 0; i < model->rope_count; i++) {
    struct scope *record = add_record(scope, "ROPES");
    SET_SIZES(record, {"AT", rope_offset(model, i)}, {"SIZE", model->ropes[i].size});
    set_float(record, "GAIN", model->ropes[i].gain);
  }
  set_float(scope, "NORM_EPSILON", model->norm_epsilon);
  set_isas(scope, &plan->choice);
  set_target(scope, plan);
  set_text(scope, "VERSION", NG_VERSION);
  set_text(scope, "ARCHIVE_HASH", format("0x%llXu", (unsigned long long)model->archive_hash));
  return scope;
}

struct scope layer_variables(const struct plan *plan, const struct isa *isa, size_t layer,
                             const struct scope *parent) {
  struct scope scope = {.parent = parent};
  const struct model *model = plan->model;
  set_layer(&scope, plan, isa, layer);
  set_parts(&scope, &model->layer[layer], 1);
  set_size(&scope, "ROPE", model->rope_count && model->layer[layer].rotates);
  if (model->layer[layer].of[ROLE_ATTENTION_SHARE]) {
    float logit = 0;
    read_row(model->layer[layer].of[ROLE_ATTENTION_SHARE], 0, &logit);
    set_float(&scope, "ATTENTION_SCALE", (float)(1 / (1 + exp(-(double)logit))));
  }
  if (model->streams)
    set_mixing(&scope, model, layer);
  set_pieces(&scope, &plan->layer[layer]);
  set_weights(&scope, &plan->layer[layer]);
  return scope;
}
