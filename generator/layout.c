/* Places every tensor and table in the blob, in the order that a token reads them. */
#include "plan.h"

enum { ALIGNMENT = 64 };

/* What the templates call each piece, and the row where each part of it starts. */
struct recipe {
  const char *name;
  bool vector;
  struct {
    enum role role;
    const char *name;
  } parts[MAX_PARTS];
};

static struct piece *place(struct plan *plan, struct pieces *owner, const char *name,
                           size_t bytes) {
  struct piece *piece = allocate(1, sizeof *piece);
  piece->name = name;
  piece->offset = round_up(plan->blob_bytes, ALIGNMENT);
  piece->bytes = bytes;
  plan->blob_bytes = piece->offset + bytes;
  PUSH(plan->all.items, plan->all.count) = piece;
  return PUSH(owner->items, owner->count) = piece;
}

static const struct kernel *kernel_for(struct plan *plan, size_t rows, size_t columns) {
  for (size_t i = 0; i < plan->kernel_count; i++)
    if (plan->kernels[i]->rows == rows && plan->kernels[i]->columns == columns)
      return plan->kernels[i];
  struct kernel *kernel = allocate(1, sizeof *kernel);
  size_t groups = round_up(columns, QUANTUM) / QUANTUM;
  const size_t row_bytes[] = {[DTYPE_INT8] = groups * (QUANTUM + 2),
                              [DTYPE_BFLOAT16] = 2 * round_up(columns, 2),
                              [DTYPE_FLOAT32] = 4 * columns};
  *kernel = (struct kernel){format("matrix_%zux%zu", rows, columns), rows, columns,
                            plan->dtype == DTYPE_INT8 ? groups : round_up(columns, 16),
                            plan->tile_rows * row_bytes[plan->dtype]};
  return PUSH(plan->kernels, plan->kernel_count) = kernel;
}

/* Places those of the recipe's tensors that the model has. */
static void place_tensors(struct plan *plan, struct pieces *owner, const struct tensors *tensors,
                          const struct recipe *recipe) {
  struct piece made = {0};
  size_t rows = 0, columns = 0;
  for (size_t i = 0; i < MAX_PARTS; i++) {
    const struct tensor *tensor = tensors->of[recipe->parts[i].role];
    if (!tensor)
      continue;
    made.parts[made.part_count++] = (struct part){tensor, recipe->parts[i].name, rows};
    rows += round_up(tensor->rows, plan->tile_rows);
    columns = tensor->columns;
    plan->parameters += tensor->rows * columns;
  }
  if (!made.part_count)
    return;
  const struct kernel *kernel = recipe->vector ? NULL : kernel_for(plan, rows, columns);
  struct piece *piece = place(plan, owner, recipe->name,
                              kernel ? rows / plan->tile_rows * kernel->tile_bytes
                                     : round_up(columns, 16) * sizeof(float));
  piece->kernel = kernel;
  piece->addend = plan->model->norm_offset;
  for (; piece->part_count < made.part_count; piece->part_count++)
    piece->parts[piece->part_count] = made.parts[piece->part_count];
  plan->weight_bytes += piece->bytes;
}

static void place_layer(struct plan *plan, size_t layer) {
  /* Without a mask, all keys and values come before any query, so they are a matrix apart. */
  bool causal = plan->model->causal;
  const struct recipe recipes[] = {
      {"ATTENTION_NORM", true, {{ROLE_ATTENTION_NORM, NULL}}},
      {"KEYS_VALUES",
       false,
       {{causal ? ROLE_NONE : ROLE_K, "K_AT"}, {causal ? ROLE_NONE : ROLE_V, "V_AT"}}},
      {"PROJECTIONS",
       false,
       {{ROLE_Q, NULL},
        {causal ? ROLE_K : ROLE_NONE, "K_AT"},
        {causal ? ROLE_V : ROLE_NONE, "V_AT"},
        {ROLE_GATE, "GATE_AT"}}},
      {"K_NORM", true, {{ROLE_K_NORM, NULL}}},
      {"Q_NORM", true, {{ROLE_Q_NORM, NULL}}},
      {"OUTPUT", false, {{ROLE_OUT, NULL}}},
      {"MLP_NORM", true, {{ROLE_MLP_NORM, NULL}}},
      {"GATE_UP", false, {{ROLE_MLP_GATE, NULL}, {ROLE_MLP_UP, "UP_AT"}}},
      {"DOWN", false, {{ROLE_MLP_DOWN, NULL}}}};
  for (size_t i = 0; i < COUNT(recipes); i++)
    place_tensors(plan, &plan->layer[layer], &plan->model->layer[layer], &recipes[i]);
}

static void place_table(struct plan *plan, const char *name, const void *table, size_t bytes) {
  place(plan, &plan->own, name, bytes)->table = table;
}

static void place_tokenizer(struct plan *plan, const struct ng_tokenizer *tokenizer) {
  size_t count = tokenizer->count, starts = (count + 1) * sizeof(uint32_t);
  place_table(plan, "SPELLINGS", tokenizer->spellings, tokenizer->spelling_start[count]);
  place_table(plan, "SPELLING_START", tokenizer->spelling_start, starts);
  place_table(plan, "BYTE_IDS", tokenizer->byte_ids, 256 * sizeof(int32_t));
  place_table(plan, "MERGES", tokenizer->merges,
              tokenizer->merge_start[count] * sizeof(struct ng_merge));
  place_table(plan, "MERGE_START", tokenizer->merge_start, starts);
  place_table(plan, "ADDED", tokenizer->added, tokenizer->added_count * sizeof(struct ng_added));
  place_table(plan, "CLASSES", tokenizer->classes, tokenizer->class_count * sizeof(uint32_t));
}

void lay_out_weights(struct plan *plan) {
  static const struct recipe ends[] = {{"FINAL_NORM", true, {{ROLE_FINAL_NORM, NULL}}},
                                       {"HEAD", false, {{ROLE_HEAD, NULL}}},
                                       {"EMBEDDING", false, {{ROLE_EMBEDDING, NULL}}}};
  const struct model *model = plan->model;
  if (model->frequencies)
    place_table(plan, "FREQUENCIES", model->frequencies, model->head_dim / 2 * sizeof(float));
  plan->layer = allocate(model->layers, sizeof *plan->layer);
  for (size_t layer = 0; layer < model->layers; layer++)
    place_layer(plan, layer);
  for (size_t i = 0; i < COUNT(ends); i++)
    place_tensors(plan, &plan->own, &model->own, &ends[i]);
  if (model->tokenizer)
    place_tokenizer(plan, model->tokenizer);
}

const struct piece *find_piece(const struct pieces *pieces, const char *name) {
  for (size_t i = 0; i < pieces->count; i++)
    if (equal(pieces->items[i]->name, name))
      return pieces->items[i];
  return NULL;
}
