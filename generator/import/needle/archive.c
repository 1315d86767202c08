/* Resolves a Needle model's sizes, from an archive's header or, with random weights, from the spec
 * and upstream's defaults. cact.c reads the container, and tensors.c the tensors. */
#include "needle.h"

#include "../../../runtime/support/hash.h"
#include "../../model/shape.h"
#include "../tokenizer/tokenizer.h"

enum { MIN_WIDTH = 16, ENGRAM_ROW = 128 };
enum { NEEDLE2_SITES = 4, MAX_ENGRAM_WIDTH = 16384, MAX_TAPS = 8, MAX_DILATION = 8 };

/* Upstream's kv_budget_window is the number of positions that fit in 11.5 MiB, at 8 bits and with a
 * float scale for every 32 values. */
enum { CACHE_BUDGET = 11 * 1024 * 1024 + 512 * 1024, SCALED_VALUES = 32 };
enum { WINDOW_STEP = 32, MIN_WINDOW = 160 };

#define LAYER(index) (UINT64_C(1) << (index))

/* Upstream's defaults, by generation. */
enum { DEFAULT_LANES = 4 };
static const struct {
  uint64_t engram_layers;
  size_t engram_slots, taps;
} defaults[] = {[2] = {LAYER(2) | LAYER(15), 8192, 0},
                [3] = {LAYER(3) | LAYER(7) | LAYER(11) | LAYER(15) | LAYER(19), 18432, 3}};

static size_t read_size(struct cact *cact, struct stated *stated, enum key key) {
  const struct key_rule *rule = &key_rules[key];
  return stated->sizes[key] = read_field(cact, rule->name, rule->least, rule->most);
}

static void read_engram(struct cact *cact, struct stated *stated, struct model *model,
                        struct sites *sites) {
  struct engram *engram = &model->engram;
  bool third = model->family->generation == 3;
  read_size(cact, stated, KEY_ENGRAM_SLOTS);
  engram->width = read_field(cact, "engram_sub_dim", 1, MAX_ENGRAM_WIDTH);
  engram->tables = read_field(cact, "num_engram_tables", 1, MAX_ENGRAM_WIDTH / engram->width);
  engram->taps = read_field(cact, "engram_conv_taps", 2, MAX_TAPS);
  engram->dilation = read_field(cact, "engram_conv_dilation", 1, MAX_DILATION);
  engram->seed_stride = third ? read_field(cact, "engram_seed_heads", 0, MAX_ENGRAM_WIDTH) : 0;
  engram->order_count = read_field(cact, "num_engram_orders", 1, MAX_ORDERS);
  for (size_t i = 0; i < MAX_ORDERS; i++)
    engram->orders[i] = read_field(cact, "engram_orders", i < engram->order_count, 4);
  if (engram->tables % engram->order_count)
    fail("%s: the header's engram tables are no multiple of its orders", cact->file->path);
  engram->seed_stride =
      engram->seed_stride ? engram->seed_stride : engram->tables / engram->order_count;
  size_t fields = third ? MAX_SITES : NEEDLE2_SITES;
  sites->count = read_field(cact, "num_engram_sites", 0, fields);
  for (size_t i = 0; i < fields; i++) {
    size_t layer = sites->layers[i] = read_field(
        cact, "engram_sites", 0, smaller(stated->sizes[KEY_NUM_LAYERS], MASKED_LAYERS) - 1);
    if (i < sites->count && has_engram(model, layer))
      fail("%s: the header gives layer %zu two engrams", stated->where, layer);
    engram->layers |= (uint64_t)(i < sites->count) << layer;
  }
}

static void read_sliding_window(struct cact *cact, struct stated *stated) {
  stated->sizes[KEY_SLIDING_WINDOW] =
      read_field(cact, "sliding_window", 0, key_rules[KEY_SLIDING_WINDOW].most);
  uint64_t global = read_field(cact, "global_layers", 0, UINT32_MAX);
  global |= (uint64_t)read_field(cact, "global_layers", 0, UINT32_MAX) << 32;
  for (size_t layer = 0; layer < COUNT(stated->sliding); layer++)
    stated->sliding[layer] = !has_layer(global, layer);
}

/* Reads the header's fields in their order. Returns the number of tokens that the model can output,
 * which may be fewer than the embedding's rows. */
static size_t read_header(struct cact *cact, struct stated *stated, struct model *model,
                          struct sites *sites) {
  bool third = model->family->generation == 3;
  stated->where = cact->file->path;
  stated->sizes[KEY_KV_WINDOW] = read_field(cact, "kv_window", 0, key_rules[KEY_KV_WINDOW].most);
  model->kv_bits = read_field(cact, "kv_bits", 1, 32);
  if (model->kv_bits != 8 && model->kv_bits != 16 && model->kv_bits != 32)
    fail("%s: the model was trained for a cache of kv_bits %zu; supported are 8, 16 and 32",
         stated->where, model->kv_bits);
  size_t vocabulary = read_size(cact, stated, KEY_VOCAB_SIZE),
         outputs = third ? read_field(cact, "out_vocab", 0, vocabulary) : 0;
  static const enum key keys[] = {KEY_D_MODEL,  KEY_NUM_HEADS,  KEY_NUM_KV_HEADS, KEY_NUM_LAYERS,
                                  KEY_HEAD_DIM, KEY_V_HEAD_DIM, KEY_MAX_SEQ_LEN};
  for (size_t i = 0; i < COUNT(keys); i++)
    if (third || keys[i] != KEY_V_HEAD_DIM)
      read_size(cact, stated, keys[i]);
  model->transform =
      read_field(cact, "hada_n", stated->sizes[KEY_D_MODEL], 2 * stated->sizes[KEY_D_MODEL] - 1);
  if (model->transform & (model->transform - 1))
    fail("%s: the header's hada_n is no power of two", stated->where);
  read_size(cact, stated, KEY_MHC_LANES);
  if (third) {
    read_sliding_window(cact, stated);
    model->taps = read_field(cact, "qkv_conv_taps", 0, MAX_TAPS);
  }
  read_engram(cact, stated, model, sites);
  stated->rope_theta = bits_float((uint32_t)read_field(cact, "rope_theta", 0, UINT32_MAX));
  if (!(stated->rope_theta >= 1 && stated->rope_theta <= 1e12))
    fail("%s: the header's rope_theta is %g", stated->where, stated->rope_theta);
  return outputs ? outputs : vocabulary;
}

static size_t budgeted(size_t values) {
  return values + values / SCALED_VALUES * sizeof(float);
}

/* Returns upstream's default `kv_window`. A position's bytes count as `sliding` in layers that keep
 * only a sliding window, and as `growing` in the others. */
static size_t budget_window(const struct model *model, size_t sliding_window, size_t trained) {
  size_t window = smaller(sliding_window, trained), growing = 0, sliding = 0;
  for (size_t i = 0; i < model->layers; i++) {
    const struct attention *heads = &model->layer[i].attention;
    *(model->layer[i].sliding_window ? &sliding : &growing) +=
        budgeted(heads->kv_heads * heads->head_dim) + budgeted(heads->kv_heads * heads->value_dim);
    *(window ? &sliding : &growing) += has_engram(model, i) ? budgeted(model->width) : 0;
  }
  size_t fixed = sliding * window;
  if (!growing)
    return fixed <= CACHE_BUDGET ? trained : larger(MIN_WINDOW, window);
  size_t positions = (CACHE_BUDGET - smaller(CACHE_BUDGET, fixed)) / growing;
  return larger(MIN_WINDOW, smaller(positions / WINDOW_STEP * WINDOW_STEP, trained));
}

/* With random weights, sets upstream's defaults for what an archive's header would give. */
static void choose_geometry(struct model *model, const struct spec *spec) {
  uint64_t present = model->layers < MASKED_LAYERS ? LAYER(model->layers) - 1 : UINT64_MAX;
  size_t heads = larger(1, model->width / 2 / ENGRAM_ROW);
  model->engram = (struct engram){
      .layers = spec_number(spec, KEY_ENGRAM_LAYERS,
                            defaults[model->family->generation].engram_layers & present),
      .tables = 2 * heads,
      .width = model->width / (2 * heads),
      .orders = {2, 3},
      .order_count = 2,
      .seed_stride = heads,
      .taps = 4,
      .dilation = 3};
  if (model->engram.layers & ~present)
    fail_on_key(spec, KEY_ENGRAM_LAYERS, "engram_layers must be under num_layers");
  for (model->transform = 1; model->transform < model->width;)
    model->transform *= 2;
  model->taps = spec_number(spec, KEY_QKV_CONV_TAPS, defaults[model->family->generation].taps);
  model->kv_bits = 8;
  model->codes = standard_codes();
}

static void resolve_geometry(struct model *model, const struct spec *spec,
                             const struct stated *stated) {
  resolve_shape(model, spec, stated);
  if (model->width < MIN_WIDTH)
    fail_on_key(spec, KEY_D_MODEL, "Needle's d_model must be at least %d", MIN_WIDTH);
  if (!stated->where)
    choose_geometry(model, spec);
  model->streams = resolve_size(spec, stated, KEY_MHC_LANES, DEFAULT_LANES);
  model->engram.slots = resolve_size(spec, stated, KEY_ENGRAM_SLOTS,
                                     defaults[model->family->generation].engram_slots);
  if (model->family->mlp == MLP_KRONECKER)
    model->factor = (size_t)1 << __builtin_ctzll(model->transform) / 2;
}

/* An answer ends at EOS or at the end of its turn. */
static void find_special_tokens(struct model *model) {
  const struct ng_tokenizer *tokenizer = model->tokenizer;
  if (tokenizer->eos >= 0)
    PUSH(model->stops, model->stop_count) = tokenizer->eos;
  if (ng_find_added(tokenizer, "<|im_end|>") >= 0)
    PUSH(model->stops, model->stop_count) = ng_find_added(tokenizer, "<|im_end|>");
  model->sink_end = ng_find_added(tokenizer, "</tools>");
}

/* Reads every layer of the archive. Returns the spec's `num_layers`, which for Needle 3 may be
 * fewer. */
static size_t import_archive(struct model *model, const struct spec *spec, struct file *file,
                             struct stated *stated) {
  struct cact cact = open_cact(file);
  struct sites sites = {0};
  struct spec whole = *spec;
  model->family =
      &families[cact.tag == CACT_TAG_NEEDLE3 ? ARCHITECTURE_NEEDLE3 : ARCHITECTURE_NEEDLE2];
  check_sha256(spec, model->source, file);
  model->archive_hash = ng_hash(0, file->data, file->size);
  model->codes = cact.codes;
  size_t outputs = read_header(&cact, stated, model, &sites),
         layers = stated->sizes[KEY_NUM_LAYERS];
  size_t depth = spec_number(spec, KEY_NUM_LAYERS, layers);
  bool rung = model->family->generation == 3 && depth < layers;
  if (rung && depth < 2)
    fail_on_key(spec, KEY_NUM_LAYERS, "the lowest rung of the depth ladder has 2 layers");
  whole.settings[KEY_NUM_LAYERS].given &= !rung;
  if (spec_number(spec, KEY_ENGRAM_LAYERS, model->engram.layers) != model->engram.layers)
    fail_on_key(spec, KEY_ENGRAM_LAYERS, "engram_layers are not those of %s", file->path);
  if (spec_number(spec, KEY_QKV_CONV_TAPS, model->taps) != model->taps)
    fail_on_key(spec, KEY_QKV_CONV_TAPS, "qkv_conv_taps is %zu in %s", model->taps, file->path);
  resolve_geometry(model, &whole, stated);
  take_tensors(&cact, model, &sites, outputs);
  return depth;
}

void import_needle(struct model *model, const struct spec *spec, struct file *file) {
  struct stated stated = {0};
  size_t depth = SIZE_MAX;
  model->tied = true;
  if (file) {
    depth = import_archive(model, spec, file, &stated);
  } else {
    resolve_geometry(model, spec, &stated);
    model->tokenizer = byte_tokenizer(model->vocabulary);
  }
  size_t sliding_window = shortest_window(model); /* of the whole depth, as upstream has it */
  if (depth < model->layers)
    take_rung(model, depth);
  model->window = resolve_size(
      spec, &stated, KEY_KV_WINDOW,
      budget_window(model, sliding_window, file ? stated.sizes[KEY_MAX_SEQ_LEN] : model->context));
  model->max_prefix = spec_number(spec, KEY_MAX_PREFIX, model->context);
  if (model->max_prefix > model->context)
    fail_on_key(spec, KEY_MAX_PREFIX, "max_prefix is past max_seq_len, %zu", model->context);
  if (model->tokenizer)
    find_special_tokens(model);
}
