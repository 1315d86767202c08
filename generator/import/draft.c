/* Imports the draft model of speculative decoding, and fits it to the model that it drafts for. */
#include "import.h"

#include "../../runtime/json/json.h"
#include "../model/shape.h"
#include "gguf/gguf.h"
#include "huggingface/huggingface.h"

#include <string.h>

/* Returns a token's text in quotes, or NULL if the tokenizer does not use the id. */
static const char *quoted_token(const struct ng_tokenizer *tokenizer, size_t id) {
  struct ng_buffer quoted = {0};
  size_t size = 0;
  const char *text = id < tokenizer->count ? ng_spelling(tokenizer, (int32_t)id, &size) : NULL;
  if (!size)
    return NULL;
  ng_json_quote(&quoted, text, size);
  return finish(&quoted);
}

static bool is_added(const struct ng_tokenizer *tokenizer, size_t id) {
  for (size_t i = 0; i < tokenizer->added_count; i++)
    if ((size_t)tokenizer->added[i].id == id)
      return true;
  return false;
}

/* Whether two tokenizers read an id alike. The sizes of one family often differ in the special
 * tokens at the end of the vocabulary, so one may lack a token that the other has added. */
static bool agree_on(const struct ng_tokenizer *const pair[2], size_t id) {
  const char *texts[2] = {"", ""};
  size_t sizes[2] = {0};
  for (size_t i = 0; i < 2; i++)
    if (id < pair[i]->count)
      texts[i] = ng_spelling(pair[i], (int32_t)id, &sizes[i]);
  if (sizes[0] && sizes[1])
    return sizes[0] == sizes[1] && memcmp(texts[0], texts[1], sizes[0]) == 0;
  return sizes[0] == sizes[1] || is_added(pair[!sizes[0]], id);
}

static void compare_vocabularies(const struct model *model, const struct model *draft,
                                 const struct spec *spec) {
  const struct ng_tokenizer *const pair[] = {model->tokenizer, draft->tokenizer};
  size_t first = 0, differing = 0;
  for (size_t id = larger(pair[0]->count, pair[1]->count); id-- > 0;)
    if (!agree_on(pair, id)) {
      first = id;
      differing++;
    }
  if (!differing)
    return;
  const char *ours = quoted_token(pair[0], first), *theirs = quoted_token(pair[1], first);
  fail_on_key(spec, KEY_DRAFT,
              "the draft model has another vocabulary: %zu id%s, first at %zu, which is %s in the "
              "model and %s in the draft model",
              differing, differing == 1 ? " differs" : "s differ", first, ours ? ours : "unused",
              theirs ? theirs : "unused");
}

/* Returns the tensor with its last rows cut off, or with rows of zeros added. */
static const struct tensor *with_rows(const struct tensor *tensor, size_t rows) {
  uint32_t *sources = allocate(rows, sizeof *sources);
  for (size_t row = tensor->rows; row < rows; row++)
    sources[row] = 1;
  const struct tensor *zeros =
      with_values(tensor, 1, tensor->columns, allocate(tensor->columns, sizeof(float)));
  return merged((struct merge){tensor, zeros, .row_sources = sources}, rows);
}

/* Embeddings are padded to different sizes, and the two models must take the same ids. */
static void resize_vocabulary(struct model *draft, size_t size) {
  static const enum role by_token[] = {ROLE_EMBEDDING, ROLE_HEAD, ROLE_PER_LAYER_EMBEDDING};
  for (size_t i = 0; draft->vocabulary != size && i < COUNT(by_token); i++)
    if (draft->own[by_token[i]])
      draft->own[by_token[i]] = with_rows(draft->own[by_token[i]], size);
  draft->vocabulary = size;
}

static bool writes_text(const struct model *model) {
  return model->family->kind == FAMILY_CHAT && !embeds(model) && model->tokenizer;
}

const struct model *import_draft(const struct model *model, const struct spec *spec) {
  if (!writes_text(model))
    fail_on_key(spec, KEY_DRAFT, "draft is for a model that has a tokenizer and writes free text");
  struct model *draft = import_model(spec->draft);
  if (!writes_text(draft))
    fail_on_key(spec, KEY_DRAFT, "a draft model must have a tokenizer and write free text");
  compare_vocabularies(model, draft, spec);
  resize_vocabulary(draft, model->vocabulary);
  /* Past the context that it was trained for, it merely drafts badly. */
  draft->context = model->context;
  draft->tokenizer = NULL;
  draft->chat = NULL;
  return draft;
}

static struct model *bind_checkpoint_draft(const struct model *model,
                                           const struct tensor_source *stored) {
  const char *names[ROLE_COUNT] = {0};
  for (enum role role = 0; role < ROLE_COUNT; role++)
    names[role] = format(DRAFT_LAYER_PREFIX "%s", or_empty(model->family->names[role]));
  return bind_draft_layer(model, *stored, names);
}

const struct model *import_draft_layer(const struct model *model,
                                       const struct tensor_source *stored, bool in_gguf) {
  if (!writes_text(model))
    return NULL;
  struct model *draft = (in_gguf ? bind_gguf_draft : bind_checkpoint_draft)(model, stored);
  if (draft) {
    draft->tokenizer = NULL;
    draft->chat = NULL;
  }
  return draft;
}
