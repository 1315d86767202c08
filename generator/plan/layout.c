/* Places every tensor and table in the blob, in the order in which a forward pass reads them, so
 * that decoding streams through memory. The blob is a series of pieces (struct piece), each a
 * matrix, a vector or a table, and a recipe says which tensors are stacked to make one. Nothing is
 * read or written here: pack/pack.c later fills the pieces in. */
#include "planner.h"

#include "../model/vocabulary.h"

enum { ALIGNMENT = 64 };

/* One core fetches several streams from memory faster than one; more than four gain little. */
enum { PLANES = 4 };

/* How to make one piece: its name, and the roles of the tensors that are stacked in it. A part's
 * name is the template variable that says where it starts. */
struct recipe {
  const char *name;
  struct {
    enum role role;
    const char *name;
  } parts[MAX_PARTS];
  /* The outputs of its parts are not loaded as SIMD vectors, so the parts need no padding. */
  bool unpadded;
  /* The name of the table of per-channel scales for the matrix's input, or NULL. */
  const char *scaling;
};

static void place(struct plan *plan, struct pieces *owner, struct piece made) {
  struct piece *piece = KEEP(made);
  piece->offset = round_up(plan->blob_bytes, ALIGNMENT);
  plan->blob_bytes = piece->offset + piece->bytes;
  plan->weight_bytes += piece->part_count || piece->scaling || piece->centre ? piece->bytes : 0;
  PUSH(plan->all.items, plan->all.count) = piece;
  PUSH(owner->items, owner->count) = piece;
}

/* Returns the kernel of the list that has the name of `wanted`, and adds that if there is none. */
static struct kernel *share(struct kernel ***list, size_t *count, struct kernel wanted) {
  for (size_t i = 0; i < *count; i++)
    if (equal((*list)[i]->name, wanted.name))
      return (*list)[i];
  return PUSH(*list, *count) = KEEP(wanted);
}

/* `outputs` is more than `rows` for a section of a stack. */
static struct kernel *kernel_for(struct plan *plan, size_t rows, size_t outputs, size_t columns,
                                 size_t tile_rows, struct weight_format weights) {
  size_t bits = weights.bits;
  const char *name =
      format("%s_%zu%sx%zu%s", tile_rows > 1 ? "matrix" : "table", rows,
             outputs > rows ? format("of%zu", outputs) : "", columns, format_suffix(plan, weights));
  struct kernel kernel = {name,
                          rows,
                          columns,
                          tile_rows,
                          outputs,
                          weights,
                          .stride = round_up(columns, MAX_LANES),
                          .tile_bytes = tile_rows * round_up(columns * bits / 8, 4)};
  if (plan->group_size) {
    kernel.stride = round_up(columns, plan->group_size) / plan->group_size;
    kernel.tile_bytes = tile_rows * integer_row_bytes(plan, weights, columns);
    kernel.fold = kept_fold(plan, columns);
    kernel.bounded = bounds_octets(plan);
  }
  if (plan->dtype == DTYPE_ARCHIVE)
    kernel.header_bytes = round_up(rows / tile_rows, ALIGNMENT);
  kernel.planes = larger(smaller(PLANES, plan->group_size * bits / 32), 1); /* floats have one */
  if (tile_rows == 1)
    kernel.planes = 1;
  if (has_fields(&kernel)) /* bit fields have a plane for each bit of a weight */
    kernel.planes = bits;
  kernel.share_bytes = plan->group_size
                           ? tile_rows * kernel.stride * plan->group_size * bits / 8 / kernel.planes
                           : kernel.tile_bytes;
  return share(&plan->kernels, &plan->kernel_count, kernel);
}

/* Returns the bytes of a matrix that this kernel reads. */
static size_t matrix_bytes(const struct kernel *kernel) {
  if (!kernel->section_count)
    return kernel->header_bytes + kernel->rows / kernel->tile_rows * kernel->tile_bytes;
  const struct section *last = &kernel->sections[kernel->section_count - 1];
  return last->offset + matrix_bytes(last->kernel);
}

/* A section is padded to whole tiles, and its padding may reach into the outputs of the next, which
 * then overwrites them. */
static struct kernel *stack_for(struct plan *plan, const struct piece *matrix) {
  const struct part *last = &matrix->parts[matrix->part_count - 1];
  size_t rows = last->first_row + round_up(last->tensor->rows, plan->tile_rows);
  struct kernel stack = {.rows = rows, .columns = last->tensor->columns};
  for (const struct part *part = matrix->parts; part < matrix->parts + matrix->part_count; part++) {
    struct kernel *kernel =
        kernel_for(plan, round_up(part->tensor->rows, plan->tile_rows), rows, stack.columns,
                   plan->tile_rows, choose_format(plan, matrix, part->tensor));
    size_t offset = stack.name ? round_up(matrix_bytes(&stack), ALIGNMENT) : 0;
    kernel->multiplies = true;
    stack.name = stack.name ? format("%s_and_%s", stack.name, kernel->name) : kernel->name;
    stack.stride = kernel->stride;
    stack.sections[stack.section_count++] = (struct section){kernel, offset, part->first_row};
  }
  return share(&plan->stacks, &plan->stack_count, stack);
}

/* Gives a matrix per-channel scales. Matrices that share an input name the same table, which is
 * placed before the first of them. */
static void add_channel_scales(struct plan *plan, struct pieces *owner, struct piece *matrix,
                               const char *name) {
  size_t bytes = round_up(matrix->parts[0].tensor->columns, 64) * sizeof(float);
  if (!find_piece(owner, name))
    place(plan, owner,
          (struct piece){name, .bytes = bytes, .scaling = allocate(1, sizeof(struct scaling))});
  struct scaling *scaling = matrix->scaling = find_piece(owner, name)->scaling;
  for (size_t i = 0; i < matrix->part_count; i++)
    scaling->tensors[scaling->count++] = matrix->parts[i].tensor;
  matrix->number = plan->scaled_count++;
  if (plan->calibrated)
    scaling->scales = plan->calibrated[matrix->number].scales;
}

/* Centres the LM head. Its rows share a large component along their mean. With that subtracted the
 * weights are smaller, so they are quantised in finer steps, and the high bits of a split head give
 * tighter bounds on the logits. */
static void centre(struct plan *plan, struct pieces *owner, struct piece *head) {
  const struct tensor *tensor = head->parts[0].tensor;
  head->centre = KEEP((struct centre){tensor, .shares_at = round_up(tensor->columns, MAX_LANES)});
  size_t bytes = (head->centre->shares_at + round_up(tensor->rows, MAX_LANES)) * sizeof(float);
  place(plan, owner, (struct piece){"HEAD_MEAN", .bytes = bytes, .centre = head->centre});
}

static void place_matrix(struct plan *plan, struct pieces *owner, struct piece made,
                         bool unpadded) {
  struct weight_format weights = choose_format(plan, &made, made.parts[0].tensor);
  size_t rows = 0;
  bool mixed = false;
  for (size_t i = 0; i < made.part_count; i++) {
    const struct tensor *tensor = made.parts[i].tensor;
    /* In a Needle archive a tile has one codebook, so each part starts on a new tile. That also
     * keeps the parts in the same rows in every layer, whatever their bits per weight, as Needle's
     * kernels need: all layers share them, with one offset for each part. Unpadded parts
     * have the same bits in all layers, so they may share a tile if they share a codebook. */
    bool alike = unpadded && (!i || tensor->kind == made.parts[i - 1].tensor->kind);
    size_t step = unpadded ? 1 : MAX_LANES;
    if (plan->dtype == DTYPE_ARCHIVE && !alike)
      step = plan->tile_rows;
    made.parts[i].first_row = round_up(rows, step);
    rows = made.parts[i].first_row + tensor->rows;
    mixed |= !equal(format_suffix(plan, weights),
                    format_suffix(plan, choose_format(plan, &made, tensor)));
  }
  /* A row's scale is loaded with those of the next rows, as a vector, so a table has spare rows. */
  bool is_table = equal(made.name, "PER_LAYER_EMBEDDING");
  rows = is_table ? rows + MAX_LANES : round_up(rows, plan->tile_rows);
  struct kernel *kernel = mixed ? stack_for(plan, &made)
                                : kernel_for(plan, rows, rows, made.parts[0].tensor->columns,
                                             is_table ? 1 : plan->tile_rows, weights);
  bool embedding = equal(made.name, "EMBEDDING"),
       looked_up = embedding || is_table || equal(made.name, "ENGRAM_TABLES");
  kernel->bounded &= made.scaling != NULL;
  kernel->looks_up |= looked_up;
  kernel->multiplies |= !looked_up || (embedding && plan->model->tied);
  made.kernel = kernel;
  made.bytes = matrix_bytes(kernel);
  place(plan, owner, made);
}

/* Places the transpose of the matrix that was placed last, for backpropagation. The gradient of the
 * logits adds up to zero, so centring the LM head's transpose changes no product with it, and lets
 * it round more finely. */
static void place_transpose(struct plan *plan) {
  struct piece *matrix = plan->all.items[plan->all.count - 1];
  struct transpose *transpose = allocate(1, sizeof *transpose);
  transpose->centred = equal(matrix->name, head_name(plan));
  if (equal(matrix->name, "EMBEDDING") && !transpose->centred)
    return;
  for (; transpose->count < matrix->part_count; transpose->count++) {
    transpose->parts[transpose->count] = matrix->parts[transpose->count].tensor;
    transpose->first_rows[transpose->count] = matrix->parts[transpose->count].first_row;
  }
  place_matrix(plan, &plan->own,
               (struct piece){"TRANSPOSE", .parts = {{.tensor = transpose_of(transpose)}}, 1},
               false);
  matrix->transposed = plan->all.items[plan->all.count - 1];
}

/* Places tensors that are read as plain values. The parts lie side by side in a row. The taps of
 * Needle's q, k and v convolution line up with the projections that they convolve. */
static void place_vector(struct plan *plan, struct pieces *owner, struct piece made) {
  const struct tensor *first = made.parts[0].tensor;
  for (size_t i = 0; i < made.part_count; i++) {
    size_t columns = made.parts[i].tensor->columns,
           segment = first->segment ? first->segment : columns;
    made.parts[i].first_row = equal(made.name, "QKV_CONV")
                                  ? find_piece(owner, "QKV_PROJ")->parts[i].first_row
                                  : made.stride;
    made.stride = made.parts[i].first_row + columns / segment * round_up(segment, MAX_LANES);
  }
  made.bytes =
      first->rows * made.stride * (first->use == USE_HALVES || first->use == USE_INDICES ? 2 : 4);
  place(plan, owner, made);
}

/* Places those of the recipe's tensors that the model has. */
static void place_tensors(struct plan *plan, struct pieces *owner,
                          const struct tensor *const *tensors, const struct recipe *recipe) {
  struct piece made = {.name = recipe->name};
  for (size_t i = 0; i < MAX_PARTS; i++) {
    const struct tensor *tensor = tensors[recipe->parts[i].role];
    if (!tensor)
      continue;
    made.parts[made.part_count++] = (struct part){tensor, recipe->parts[i].name, 0};
    plan->parameters += tensor->rows * tensor->columns;
  }
  const struct tensor *first = made.parts[0].tensor;
  if (first && recipe->scaling && scales_channels(plan))
    add_channel_scales(plan, owner, &made, recipe->scaling);
  if (first && plan->calibrates && equal(made.name, head_name(plan)))
    add_channel_scales(plan, owner, &made, "HEAD_SCALES");
  if (first && is_large_head(plan, made.name))
    centre(plan, owner, &made);
  if (first && first->use == USE_MATRIX)
    place_matrix(plan, owner, made, recipe->unpadded);
  else if (first)
    place_vector(plan, owner, made);
  if (first && first->use == USE_MATRIX && plan->trains)
    place_transpose(plan);
}

static void place_layer(struct plan *plan, size_t layer) {
  bool apart = splits_projections(plan);
  const struct recipe recipes[] = {
      {"ENGRAM_PROJ", .parts = {{ROLE_ENGRAM_KEY, NULL}, {ROLE_ENGRAM_VALUE, "ENGRAM_VALUE_AT"}}},
      {"STREAM_PROJ",
       {{ROLE_STREAM_MATRIX, NULL},
        {ROLE_STREAM_MATRIX + 1, "WRITE_AT"},
        {ROLE_STREAM_MATRIX + 2, "MIX_AT"}},
       .unpadded = true},
      {"ENGRAM_CONV", .parts = {{ROLE_ENGRAM_FILTER, NULL}}},
      {"INPUT_NORM", .parts = {{ROLE_ATTENTION_NORM, NULL}}},
      {"KV_PROJ",
       {{apart ? ROLE_K : ROLE_NONE, "K_AT"}, {apart ? ROLE_V : ROLE_NONE, "V_AT"}},
       .scaling = "QKV_SCALES"},
      {apart ? "Q_PROJ" : "QKV_PROJ",
       {{ROLE_Q, NULL},
        {apart ? ROLE_NONE : ROLE_K, "K_AT"},
        {apart ? ROLE_NONE : ROLE_V, "V_AT"},
        {ROLE_GATE, "GATE_AT"}},
       .scaling = "QKV_SCALES"},
      {"QKV_BIAS", .parts = {{ROLE_BIAS, NULL}, {ROLE_BIAS + 1, NULL}, {ROLE_BIAS + 2, NULL}}},
      {"QKV_CONV", .parts = {{ROLE_TAPS, NULL}, {ROLE_TAPS + 1, NULL}, {ROLE_TAPS + 2, NULL}}},
      {"K_NORM", .parts = {{ROLE_K_NORM, NULL}}},
      {"Q_NORM", .parts = {{ROLE_Q_NORM, NULL}}},
      {"O_PROJ", {{ROLE_OUT, NULL}}, .scaling = "O_SCALES"},
      {"CONV_IN_PROJ", {{ROLE_CONV_IN, NULL}}, .scaling = "CONV_IN_SCALES"},
      {"CONV_TAPS", .parts = {{ROLE_CONV_TAPS, NULL}}},
      {"CONV_OUT_PROJ", {{ROLE_CONV_OUT, NULL}}, .scaling = "CONV_OUT_SCALES"},
      {"DELTA_IN_PROJ",
       {{ROLE_DELTA_QKV, NULL}, {ROLE_DELTA_GATE, "DELTA_GATE_AT"}},
       .scaling = "DELTA_IN_SCALES"},
      {"DELTA_RATES_PROJ",
       {{ROLE_DELTA_BETA, NULL}, {ROLE_DELTA_STEP, "DELTA_STEP_AT"}},
       .scaling = "DELTA_IN_SCALES"},
      {"DELTA_DECAY", .parts = {{ROLE_DELTA_STEP_BIAS, NULL}, {ROLE_DELTA_DECAY_RATE, NULL}}},
      {"DELTA_TAPS", .parts = {{ROLE_DELTA_TAPS, NULL}}},
      {"DELTA_NORM", .parts = {{ROLE_DELTA_NORM, NULL}}},
      {"DELTA_OUT_PROJ", {{ROLE_DELTA_OUT, NULL}}, .scaling = "DELTA_OUT_SCALES"},
      {"ATTENTION_OUTPUT_NORM", .parts = {{ROLE_POST_NORM, NULL}}},
      {"MLP_NORM", .parts = {{ROLE_MLP_NORM, NULL}}},
      {"GATE_UP_PROJ",
       {{ROLE_MLP_GATE, NULL}, {ROLE_MLP_UP, "UP_AT"}},
       .scaling = "GATE_UP_SCALES"},
      {"DOWN_PROJ", {{ROLE_MLP_DOWN, NULL}}, .scaling = "DOWN_SCALES"},
      {"MLP_OUTPUT_NORM", .parts = {{ROLE_MLP_POST_NORM, NULL}}},
      {"PER_LAYER_GATE", {{ROLE_PER_LAYER_GATE, NULL}}, .scaling = "PER_LAYER_GATE_SCALES"},
      {"PER_LAYER_OUT", {{ROLE_PER_LAYER_OUT, NULL}}, .scaling = "PER_LAYER_OUT_SCALES"},
      {"PER_LAYER_OUTPUT_NORM", .parts = {{ROLE_PER_LAYER_POST_NORM, NULL}}},
      {"LAYER_SCALE", .parts = {{ROLE_LAYER_SCALE, NULL}}},
      /* The rest is Needle's structured MLP, in the order of its use: diagonals, and for Needle 3
       * the factors of three Kronecker products and a low-rank gate that the input conditions. See
       * templates/needle/walsh_mlp.c.in and kronecker_mlp.c.in. */
      {"CONDITION_IN", .parts = {{ROLE_CONDITION_IN, NULL}}},
      {"FIRST_STAGE", .parts = {{ROLE_D1, NULL}, {ROLE_FACTORS, NULL}, {ROLE_FACTORS + 1, NULL}}},
      {"CONDITION_OUT", .parts = {{ROLE_CONDITION_OUT, NULL}}},
      {"SECOND_STAGE", .parts = {{ROLE_D2, NULL},
                                 {ROLE_B2, NULL},
                                 {ROLE_FACTORS + 2, NULL},
                                 {ROLE_FACTORS + 3, NULL}}},
      {"THIRD_STAGE",
       .parts = {
           {ROLE_D3, NULL}, {ROLE_FACTORS + 4, NULL}, {ROLE_FACTORS + 5, NULL}, {ROLE_D4, NULL}}}};
  for (size_t i = 0; i < COUNT(recipes); i++)
    place_tensors(plan, &plan->layer[layer], plan->model->layer[layer].of, &recipes[i]);
}

static void place_table(struct plan *plan, const char *name, const void *table, size_t bytes) {
  place(plan, &plan->own, (struct piece){name, .bytes = bytes, .table = table});
}

static void place_tokenizer(struct plan *plan, const struct ng_tokenizer *tokenizer) {
  size_t count = tokenizer->count, starts = (count + 1) * sizeof(uint32_t);
  place_table(plan, "SPELLINGS", tokenizer->spellings, tokenizer->spelling_bytes);
  place_table(plan, "SPELLING_START", tokenizer->spelling_start, starts);
  place_table(plan, "BYTE_IDS", tokenizer->byte_ids, 256 * sizeof(int32_t));
  place_table(plan, "MERGES", tokenizer->merges,
              tokenizer->merge_start[count] * sizeof(struct ng_merge));
  place_table(plan, "CHARACTERS", tokenizer->characters,
              tokenizer->character_count * sizeof(struct ng_character_id));
  place_table(plan, "MERGE_START", tokenizer->merge_start, starts);
  place_table(plan, "ADDED", tokenizer->added, tokenizer->added_count * sizeof(struct ng_added));
  place_table(plan, "DECOMPOSITIONS", tokenizer->nfc.decompositions,
              tokenizer->nfc.decomposition_count * sizeof(struct ng_decomposition));
  place_table(plan, "COMPOSITIONS", tokenizer->nfc.compositions,
              tokenizer->nfc.composition_count * sizeof(struct ng_composition));
  place_table(plan, "MARKS", tokenizer->nfc.marks, tokenizer->nfc.mark_count * sizeof(uint32_t));
  const struct ng_trie_node *trie = make_trie(tokenizer, &plan->trie_nodes);
  place_table(plan, "TRIE", trie, plan->trie_nodes * sizeof *trie);
  place_table(plan, "CLASSES", tokenizer->classes, tokenizer->class_count * sizeof(uint32_t));
}

static void place_folds(struct plan *plan) {
  for (size_t i = 0; i < plan->kernel_count; i++) {
    const struct fold *fold = plan->kernels[i]->fold;
    const char *name = format("FOLD_FACTORS[%zu]", plan->kernels[i]->columns);
    if (fold && !find_piece(&plan->own, name))
      place_table(plan, name, fold->factors, fold->width * sizeof(float));
  }
}

/* Gives a draft layer the embedding and the LM head of its model, where they already lie. */
static void borrow_ends(struct plan *plan) {
  const struct pieces *lent = &plan->lender->own;
  for (size_t i = 0; i < lent->count; i++) {
    struct piece *piece = lent->items[i];
    if (!is_named(piece, " EMBEDDING HEAD HEAD_MEAN HEAD_SCALES "))
      continue;
    PUSH(plan->own.items, plan->own.count) = piece;
    if (piece->kernel)
      share(&plan->kernels, &plan->kernel_count, *piece->kernel);
  }
}

void lay_out_weights(struct plan *plan) {
  static const struct recipe starts[] = {
      {"PER_LAYER_PROJ", .parts = {{ROLE_PER_LAYER_PROJECTION, NULL}}},
      {"PER_LAYER_NORM", .parts = {{ROLE_PER_LAYER_NORM, NULL}}},
      {"DRAFT_EMBEDDING_NORM", .parts = {{ROLE_DRAFT_EMBEDDING_NORM, NULL}}},
      {"DRAFT_HIDDEN_NORM", .parts = {{ROLE_DRAFT_HIDDEN_NORM, NULL}}},
      {"DRAFT_PROJ", .parts = {{ROLE_DRAFT_PROJECTION, NULL}}}};
  static const struct recipe ends[] = {
      {"FINAL_NORM", .parts = {{ROLE_FINAL_NORM, NULL}}},
      {"HEAD", .parts = {{ROLE_HEAD, NULL}}},
      {"DENSE_0", .parts = {{ROLE_DENSE, NULL}}},
      {"DENSE_1", .parts = {{ROLE_DENSE + 1, NULL}}},
      {"EMBEDDING", .parts = {{ROLE_EMBEDDING, NULL}}},
      /* How Needle 3's structured MLP shuffles its values between two stages. */
      {"PERMUTATIONS", .parts = {{ROLE_PERMUTATION, NULL}, {ROLE_PERMUTATION + 1, NULL}}}};
  /* These belong to Needle's embedding and confidence heads, and not to the LM head. */
  static const char *const of_heads[HEAD_TENSORS] = {
      "HEAD_PROBES", "HEAD_GAIN", "HEAD_QUERY", "HEAD_ROW_BIAS", "HEAD_PROJECTION", "HEAD_BIAS"};
  static const struct recipe engram_rows = {"ENGRAM_TABLES", .parts = {{ROLE_ENGRAM_ROWS, NULL}}};
  static const struct recipe per_layer_rows = {"PER_LAYER_EMBEDDING",
                                               .parts = {{ROLE_PER_LAYER_EMBEDDING, NULL}}};
  const struct model *model = plan->model;
  struct ng_buffer frequencies = {0};
  if (plan->lender)
    borrow_ends(plan);
  for (size_t i = 0; i < model->rope_count; i++)
    append_bytes(&frequencies, model->ropes[i].frequencies,
                 model->ropes[i].size / 2 * sizeof(float));
  if (frequencies.size)
    place_table(plan, "FREQUENCIES", frequencies.data, frequencies.size);
  if (plan->dtype == DTYPE_ARCHIVE) {
    size_t bytes = 0;
    const void *books = fit_codebooks(model->codes, &bytes);
    place_table(plan, "CODEBOOKS", books, bytes);
  }
  for (size_t i = 0; i < COUNT(starts); i++)
    place_tensors(plan, &plan->own, model->own, &starts[i]);
  plan->layer = allocate(model->layers, sizeof *plan->layer);
  for (size_t layer = 0; layer < model->layers; layer++)
    place_layer(plan, layer);
  for (size_t i = 0; i < COUNT(ends); i++)
    place_tensors(plan, &plan->own, model->own, &ends[i]);
  for (enum ng_head head = NG_HEAD_EMBEDDING; head <= NG_HEAD_CONFIDENCE; head++)
    for (enum head_tensor part = HEAD_PROBES; part < HEAD_TENSORS; part++)
      place_tensors(plan, &plan->own, model->own,
                    &(struct recipe){format("%s[%d]", of_heads[part], head),
                                     .parts = {{head_role(head, part), NULL}}});
  /* Engram tables are only looked up, so they go after everything that is streamed. */
  for (size_t layer = 0; layer < model->layers; layer++)
    place_tensors(plan, &plan->layer[layer], model->layer[layer].of, &engram_rows);
  place_folds(plan);
  if (model->tokenizer)
    place_tokenizer(plan, model->tokenizer);
  /* Few of this table's pages are ever read. */
  place_tensors(plan, &plan->own, model->own, &per_layer_rows);
}

const struct piece *find_piece(const struct pieces *pieces, const char *name) {
  for (size_t i = 0; i < pieces->count; i++)
    if (equal(pieces->items[i]->name, name))
      return pieces->items[i];
  return NULL;
}

const struct piece *find_head(const struct plan *plan) {
  return find_piece(&plan->own, head_name(plan));
}
