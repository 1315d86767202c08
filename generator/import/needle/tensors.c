/* Binds an archive's tensors. They have no names, so this file defines their order: the embedding,
 * the layers, the mixing of the residual streams, the permutations between the stages of
 * Needle 3's Kronecker MLP, the engrams, the final norm, and then any heads and the tokenizer. */
#include "needle.h"

#include "../../model/shape.h"
#include "../tokenizer/tokenizer.h"

enum { MAX_PROBES = 64, MAX_EMBEDDING_WIDTH = 4096 };
enum { HEAD_ROUTER = 3, ROUTER_RECORDS = HEAD_TENSORS + 1 };

static const struct tensor *take(struct cact *cact, struct model *model, enum role role,
                                 size_t layer) {
  struct tensor *tensor = describe_tensor(model, role, layer);
  if (tensor)
    take_record(cact, tensor, 1);
  if (role < ROLE_FIRST_OF_LAYER)
    model->own[role] = tensor;
  else
    model->layer[layer].of[role] = tensor;
  return tensor;
}

/* Fetches a tensor's values even when only headers are being read from the hub. The import itself
 * needs those of a few tensors. */
static void need_values(const struct tensor *tensor) {
  need_bytes(tensor->file, (size_t)((const char *)tensor->data - tensor->file->data),
             tensor->columns * sizeof(float));
}

static void check_permutation(const struct tensor *tensor) {
  float *order = allocate(tensor->columns, sizeof *order);
  bool *taken = allocate(tensor->columns, sizeof *taken);
  need_values(tensor);
  read_row(tensor, 0, order);
  for (size_t i = 0; i < tensor->columns; taken[(size_t)order[i++]] = true)
    if (order[i] < 0 || order[i] >= (float)tensor->columns || order[i] != (float)(size_t)order[i] ||
        taken[(size_t)order[i]])
      fail("%s: tensor %s: at value %zu it is no permutation", tensor->file->path, tensor->name, i);
}

/* The header does not give a head's sizes, so each is the next record's rows divided by `sets`,
 * clamped to `most`. take_record() then rejects a record that does not fit. */
static size_t next_rows(const struct cact *cact, size_t sets, size_t most) {
  return larger(1, smaller(peek_record(cact, "of a head").shape[0] / sets, most));
}

/* A head pools the hidden states with learnt vectors, its probes. Needle 3 has a set of probes for
 * each layer and for the embedding, and pools their results again with learnt queries. */
static void take_head(struct cact *cact, struct model *model, enum ng_head which) {
  struct head *head = &model->head[which];
  bool has_queries = model->family->generation == 3;
  head->queries = has_queries; /* The count is not known until their record comes. */
  head->probes = next_rows(cact, has_queries ? model->layers + 1 : 1, MAX_PROBES);
  for (enum head_tensor tensor = HEAD_PROBES; tensor < HEAD_TENSORS; tensor++) {
    if (tensor == HEAD_QUERY && has_queries)
      head->queries = next_rows(cact, 1, MAX_PROBES);
    if (tensor == HEAD_PROJECTION)
      head->outputs = next_rows(cact, 1, which == NG_HEAD_EMBEDDING ? MAX_EMBEDDING_WIDTH : 1);
    take(cact, model, head_role(which, tensor), 0);
  }
}

/* Reads the optional heads, which a manifest lists by code. Needle 3's router head picks a depth at
 * run time, which a compiled model cannot do, so it is skipped. */
static void take_heads(struct cact *cact, struct model *model) {
  struct cact_record record = peek_record(cact, "heads.manifest");
  if (record.type != RECORD_HALF || record.rank != 1 || record.shape[0] < 1 ||
      record.shape[0] > (size_t)model->family->generation)
    return;
  struct tensor manifest = {"heads.manifest", 1, record.shape[0], .use = USE_VALUES};
  float codes[3];
  size_t size = 0;
  take_record(cact, &manifest, 1);
  need_values(&manifest);
  read_row(&manifest, 0, codes);
  for (size_t i = 0; i < manifest.columns; i++) {
    if (codes[i] == HEAD_ROUTER && model->family->generation == 3)
      for (size_t k = 0; k < ROUTER_RECORDS; k++)
        take_bytes(cact, "router_head", &size);
    else if ((codes[i] == NG_HEAD_EMBEDDING || codes[i] == NG_HEAD_CONFIDENCE) &&
             !model->head[(size_t)codes[i]].probes)
      take_head(cact, model, (enum ng_head)codes[i]);
    else
      fail("%s: tensor heads.manifest: the head %g is unknown or repeated", cact->file->path,
           (double)codes[i]);
  }
}

static void take_layers(struct cact *cact, struct model *model) {
  static const enum role first[] = {
      ROLE_ATTENTION_NORM,  ROLE_Q,       ROLE_K,      ROLE_V,    ROLE_TAPS, ROLE_TAPS + 1,
      ROLE_TAPS + 2,        ROLE_Q_NORM,  ROLE_K_NORM, ROLE_GATE, ROLE_OUT,  ROLE_POST_NORM,
      ROLE_ATTENTION_SHARE, ROLE_MLP_NORM};
  for (size_t layer = 0; layer < model->layers; layer++) {
    for (size_t i = 0; i < COUNT(first); i++)
      take(cact, model, first[i], layer);
    for (enum role role = ROLE_D1; role <= ROLE_CONDITION_OUT; role++)
      take(cact, model, role, layer);
  }
  for (enum role role = ROLE_STREAM_SCALE; role < ROLE_ENGRAM_ROWS; role++) {
    struct tensor *all = describe_tensor(model, role, 0); /* one record has every layer's */
    take_record(cact, all, model->layers);
    for (size_t layer = 0; layer < model->layers; layer++)
      model->layer[layer].of[role] = nth_copy(all, layer);
  }
}

void take_tensors(struct cact *cact, struct model *model, const struct sites *sites,
                  size_t outputs) {
  struct tensor *embedding = nth_copy(take(cact, model, ROLE_EMBEDDING, 0), 0);
  model->vocabulary = embedding->rows = outputs;
  model->own[ROLE_EMBEDDING] = embedding;
  take_layers(cact, model);
  for (enum role role = ROLE_PERMUTATION; model->factor && role < ROLE_PERMUTATION + 2; role++)
    check_permutation(take(cact, model, role, 0));
  for (size_t i = 0; i < sites->count; i++)
    for (enum role role = ROLE_ENGRAM_ROWS; role <= ROLE_ENGRAM_FILTER; role++)
      take(cact, model, role, sites->layers[i]);
  take(cact, model, ROLE_FINAL_NORM, 0);
  if (cact->next < cact->count)
    take_heads(cact, model);
  if (cact->next < cact->count && peek_record(cact, "").type == RECORD_RAW) {
    size_t size = 0;
    const uint8_t *bytes = take_bytes(cact, "tokenizer", &size);
    need_bytes(cact->file, cact->end - size, size);
    model->tokenizer = import_pieces(format("%s: tensor tokenizer", cact->file->path), bytes, size,
                                     model->vocabulary);
  }
  if (cact->next < cact->count)
    fail("%s: tensor %zu: it and %zu more are left over, so this is not a plain Needle model; "
         "audio input and the speech model, Whistle, are not supported",
         cact->file->path, cact->next, cact->count - cact->next - 1);
}
