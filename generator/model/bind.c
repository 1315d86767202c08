/* Goes through the roles of the model and of each layer. Each tensor is looked up in the source by
 * its family's name for it, or without a source is made of random values. */
#include "shape.h"

/* The stride of a random permutation. It is odd and the permutation's size is a power of two, so it
 * visits every index. */
enum { PERMUTATION_STEP = 421 };

struct binder {
  const struct model *model;
  struct tensor_source *stored; /* NULL for random weights */
  uint64_t seed;
};

static const struct tensor *make_random(struct tensor *tensor, enum role role, size_t layer,
                                        uint64_t seed) {
  if (tensor->use == USE_INDICES) {
    float *order = allocate(tensor->columns, sizeof *order);
    for (size_t i = 0; i < tensor->columns; i++)
      order[i] = (float)((i * PERMUTATION_STEP + role) % tensor->columns);
    return with_values(tensor, 1, tensor->columns, order);
  }
  tensor->seed = seed_for(seed + (role >= ROLE_STREAM_SCALE ? layer : 0), tensor->name);
  return tensor;
}

/* Returns the stored tensor for a role that the family has, or NULL. `name` receives its name. */
static struct entry *find_stored(const struct binder *binder, enum role role, size_t layer,
                                 const char **name) {
  const struct family *family = binder->model->family;
  const char *const *names = binder->stored->names ? binder->stored->names : family->names;
  *name = replace_all(names[role], "#", format("%zu", layer));
  struct entry *entry = find_entry(binder->stored, format("%s%s", family->prefix, *name));
  return entry ? entry : find_entry(binder->stored, *name);
}

/* NULL if the family has no such tensor, or if an optional one is not stored. */
static const struct tensor *bind(const struct binder *binder, enum role role, size_t layer,
                                 bool optional) {
  const struct family *family = binder->model->family;
  struct tensor *tensor = describe_tensor(binder->model, role, layer);
  if (!tensor)
    return NULL;
  if (!binder->stored)
    return make_random(tensor, role, layer, binder->seed);
  struct entry *entry = find_stored(binder, role, layer, &tensor->name);
  if (!entry && optional)
    return NULL;
  if (!entry)
    fail("%s: tensor %s is missing%s", binder->stored->path, tensor->name,
         role == ROLE_HEAD ? ", and tie_word_embeddings is false" : "");
  tensor->transposed |= tensor->use == USE_MATRIX && family->transposed;
  take_entry(binder->stored, entry, tensor);
  return tensor;
}

/* A tied matrix may be stored under either name, or both. Where both are stored and differ,
 * transformers keeps them apart, and so do we. */
static void bind_ends(struct model *model, const struct binder *binder) {
  const struct tensor *head =
      binder->stored || !model->tied ? bind(binder, ROLE_HEAD, 0, model->tied) : NULL;
  const struct tensor *embedding = bind(binder, ROLE_EMBEDDING, 0, model->tied && head);
  model->tied =
      model->tied && !embeds(model) && (!head || !embedding || same_values(head, embedding));
  model->own[ROLE_EMBEDDING] = embedding ? embedding : head;
  model->own[ROLE_HEAD] = model->tied ? NULL : head;
  model->own[ROLE_FINAL_NORM] = bind(binder, ROLE_FINAL_NORM, 0, false);
}

static void bind_middle(struct model *model, const struct binder *binder) {
  for (enum role role = ROLE_PERMUTATION; role < ROLE_PROBE_HEADS; role++)
    model->own[role] = bind(binder, role, 0, false);
  for (size_t layer = 0; layer < model->layers; layer++)
    for (enum role role = ROLE_FIRST_OF_LAYER; role < ROLE_COUNT; role++)
      model->layer[layer].of[role] = bind(binder, role, layer, false);
}

static void bind_all(struct model *model, struct binder binder) {
  bind_ends(model, &binder);
  bind_middle(model, &binder);
}

/* Its one layer has the shape of the model's layers with full attention. */
struct model *bind_draft_layer(const struct model *model, struct tensor_source stored,
                               const char *const *names) {
  struct model *draft = KEEP(*model);
  struct binder binder = {draft, .stored = &stored};
  size_t like = 0;
  stored.names = names;
  while (like < model->layers && model->layer[like].mixer != MIXER_FULL_ATTENTION)
    like++;
  if (like == model->layers || !model->family->names[ROLE_DRAFT_PROJECTION] ||
      !find_stored(&binder, ROLE_DRAFT_PROJECTION, 0, &(const char *){NULL}))
    return NULL;
  draft->is_draft_layer = true;
  draft->layers = 1;
  draft->layer = KEEP(model->layer[like]);
  draft->own[ROLE_EMBEDDING] = draft->own[ROLE_HEAD] = NULL;
  draft->own[ROLE_FINAL_NORM] = bind(&binder, ROLE_FINAL_NORM, 0, false);
  bind_middle(draft, &binder);
  return draft;
}

void bind_random_tensors(struct model *model, uint64_t seed) {
  bind_all(model, (struct binder){model, .seed = seed});
}

/* Gemma 4 was released with key and value projections even in the layers that read another's keys
 * and values. transformers ignores them, as it does the LM head of an embedding model. */
static void pass_over_unread(const struct binder *binder) {
  const char *name = NULL;
  struct entry *head = embeds(binder->model) ? find_stored(binder, ROLE_HEAD, 0, &name) : NULL;
  if (head)
    head->taken = true;
  for (size_t layer = count_stateful(binder->model); layer < binder->model->layers; layer++)
    for (enum role role = ROLE_Q; role < ROLE_OUT; role++) {
      struct entry *entry = makes_kv_cache(role) ? find_stored(binder, role, layer, &name) : NULL;
      if (entry)
        entry->taken = true;
    }
}

void bind_tensors(struct model *model, struct tensor_source *stored) {
  struct binder binder = {model, .stored = stored};
  bind_all(model, binder);
  pass_over_unread(&binder);
  for (size_t i = 0; i < stored->count; i++) {
    const struct entry *entry = &stored->entries[i];
    /* Old checkpoints store RoPE's frequencies, which transformers ignores. */
    if (!entry->taken && !ends_with(entry->name, "rotary_emb.inv_freq"))
      fail("%s: tensor %s: this %s model has no use for it, so it would compute something else",
           entry->file->path, entry->name, family_name(model->family));
  }
}
