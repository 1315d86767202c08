/* A plan, as the variables of the templates. */
#include "expression.h"
#include "project.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* How far ahead of itself a single token's kernel fetches weights. */
enum { PREFETCH_BYTES = 4096 };

static void set_size(struct scope *scope, const char *name, size_t size) {
  set_number(scope, name, (int64_t)size);
}

/* Nine digits give back any float exactly. */
static void set_float(struct scope *scope, const char *name, float value) {
  set_text(scope, name, format("%.8ef", (double)value));
}

static void set_pieces(struct scope *scope, const struct pieces *pieces) {
  for (size_t i = 0; i < pieces->count; i++) {
    const struct piece *piece = pieces->items[i];
    set_size(scope, piece->name, piece->offset);
    if (!piece->kernel)
      continue;
    set_text(scope, format("%s_KERNEL", piece->name), piece->kernel->name);
    set_size(scope, format("%s_TILE_BYTES", piece->name), piece->kernel->tile_bytes);
    for (size_t part = 0; part < piece->part_count; part++)
      if (piece->parts[part].name)
        set_size(scope, piece->parts[part].name, piece->parts[part].first_row);
  }
}

static void set_kernels(struct scope *scope, const struct plan *plan) {
  size_t widths = 0;
  for (size_t i = 0; i < plan->kernel_count; i++) {
    const struct kernel *kernel = plan->kernels[i];
    size_t first = 0;
    while (plan->kernels[first]->columns != kernel->columns)
      first++;
    if (first == i)
      set_size(scope, element("OPERAND_WIDTH", widths++), kernel->columns);
    set_text(scope, element("KERNEL_NAME", i), kernel->name);
    set_size(scope, element("KERNEL_ROWS", i), kernel->rows);
    set_size(scope, element("KERNEL_COLUMNS", i), kernel->columns);
    set_size(scope, element("KERNEL_STRIDE", i), kernel->stride);
    set_size(scope, element("KERNEL_TILE_BYTES", i), kernel->tile_bytes);
  }
  set_size(scope, "OPERANDS", widths);
  set_size(scope, "KERNELS", plan->kernel_count);
}

static void set_buffers(struct scope *scope, const struct plan *plan) {
  for (size_t i = 0; i < plan->buffer_count; i++) {
    const struct buffer *buffer = &plan->buffers[i];
    set_text(scope, element("BUFFER_TYPE", i), buffer->type);
    set_text(scope, element("BUFFER_NAME", i), buffer->name);
    set_text(scope, element("BUFFER_NOTE", i), buffer->note);
    set_size(scope, element("BUFFER_COLUMNS", i), buffer->columns);
  }
  set_size(scope, "BUFFERS", plan->buffer_count);
}

static void set_language(struct scope *scope, const struct model *model) {
  static const char *const digits[] = {"KEPT", "RUNS", "SINGLE"};
  const struct ng_tokenizer *tokenizer = model->tokenizer;
  set_size(scope, "TOKENS", tokenizer ? tokenizer->count : 0);
  if (tokenizer) {
    set_size(scope, "LONGEST_SPELLING", tokenizer->longest);
    set_size(scope, "ADDED_COUNT", tokenizer->added_count);
    set_size(scope, "CLASS_COUNT", tokenizer->class_count);
    set_text(scope, "DIGITS", digits[tokenizer->digits]);
    set_number(scope, "BOS", tokenizer->bos);
  }
  set_size(scope, "CHAT_STRINGS", model->chat ? NG_CHAT_STRINGS : 0);
  for (size_t i = 0; model->chat && i < NG_CHAT_STRINGS; i++)
    set_text(scope, element("CHAT", i), model->chat[i]);
  set_size(scope, "STOPS", model->stop_count);
  for (size_t i = 0; i < model->stop_count; i++)
    set_number(scope, element("STOP", i), model->stops[i]);
}

static void set_isa(struct scope *scope, const struct isa *isa) {
  struct command features = {0};
  add_words(&features, isa->features);
  for (size_t i = 0; i < features.count; i++)
    set_text(scope, element("FEATURE", i), features.words[i]);
  set_size(scope, "FEATURES", features.count);
  set_text(scope, "ISA", isa->name);
  set_size(scope, "LANES", isa->lanes);
}

struct scope *model_variables(const struct plan *plan) {
  const struct model *model = plan->model;
  const struct {
    const char *name;
    size_t value;
  } sizes[] = {{"WIDTH", model->width},
               {"NUM_LAYERS", model->layers},
               {"HEADS", model->heads},
               {"KV_HEADS", model->kv_heads},
               {"GROUP", model->heads / model->kv_heads},
               {"HEAD_DIM", model->head_dim},
               {"VALUE_DIM", model->value_dim},
               {"HIDDEN", model->hidden},
               {"VOCABULARY", model->vocabulary},
               {"CONTEXT", model->context},
               {"CAUSAL", model->causal},
               {"ROPE", model->frequencies != NULL},
               {"QK_NORM", model->layer[0].of[ROLE_Q_NORM] != NULL},
               {"OUTPUT_GATE", model->layer[0].of[ROLE_GATE] != NULL},
               {"FLASH", plan->flash},
               {"KV_BITS", plan->kv_bits},
               {"BLOCK", BLOCK},
               {"BLOCKS", plan->blocks},
               {"BLOCK_BYTES", plan->block_bytes},
               {"STATE_BYTES", plan->state_bytes},
               {"QUANTUM", QUANTUM},
               {"BATCH", BATCH},
               {"BATCHES", BATCHES},
               {"ROUND", ROUND},
               {"LOGIT_BATCH", LOGIT_BATCH},
               {"TILE_ROWS", plan->tile_rows},
               {"TILE_TOKENS", plan->tile_tokens},
               {"TILE_KEYS", plan->tile_keys},
               {"VALUE_SLICE", plan->value_slice},
               {"PREFETCH_BYTES", PREFETCH_BYTES}};
  struct scope *scope = allocate(1, sizeof *scope);
  set_kernels(scope, plan);
  set_buffers(scope, plan);
  set_language(scope, model);
  set_pieces(scope, &plan->own);
  const struct piece *embedding = find_piece(&plan->own, "EMBEDDING");
  if (embedding && model->tied) {
    set_size(scope, "HEAD", embedding->offset);
    set_text(scope, "HEAD_KERNEL", embedding->kernel->name);
  }
  set_text(scope, "NAME", plan->name);
  set_text(scope, "DESCRIPTION", plan_json(plan));
  set_text(scope, "FORMAT", key_rules[KEY_DTYPE].choices[plan->dtype]);
  set_float(scope, "NORM_EPSILON", model->norm_epsilon);
  set_float(scope, "SCORE_SCALE", 1 / sqrtf((float)model->head_dim));
  for (size_t i = 0; i < COUNT(sizes); i++)
    set_size(scope, sizes[i].name, sizes[i].value);
  set_isa(scope, plan->isa);
  return scope;
}

struct scope layer_variables(const struct plan *plan, size_t layer, const struct scope *parent) {
  struct scope scope = {.parent = parent};
  set_size(&scope, "LAYER", layer);
  set_pieces(&scope, &plan->layer[layer]);
  return scope;
}
