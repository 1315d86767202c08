/* The functions of api/embedding.h. There is no conversation to keep, so each text goes through the
 * session's own state, whose cursor is at 0 before and after. */
#include "embedding.h"

#include "../model/embedder.h"
#include "../support/hash.h"

int ng_find_prompt(ng_session *session, const char *name, const char **prompt) {
  const struct ng_named_prompt *known = ng_embedder.prompts;
  while (name && known->name && strcmp(known->name, name) != 0)
    known++;
  *prompt = name ? known->text : ng_embedder.default_prompt;
  if (*prompt)
    return NG_OK;
  struct ng_buffer names = {0};
  for (known = ng_embedder.prompts; known->name; known++)
    ng_json_print(&names, "%s%s", names.size ? ", " : "", known->name);
  ng_fail(session, NG_BAD_ARGUMENT, "there is no prompt named '%.40s'; this model has %s", name,
          ng_buffer_text(&names, "none, so put the prompt at the start of the text"));
  free(names.data);
  return NG_BAD_ARGUMENT;
}

void ng_encode_prompted(const char *prompt, const char *text, struct ng_buffer *ids) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  if (tokenizer->bos >= 0)
    ng_add_id(ids, tokenizer->bos);
  ng_encode(tokenizer, (struct ng_passage[]){ng_with_specials(prompt), ng_plain(text)}, 2, ids);
  if (tokenizer->eos >= 0)
    ng_add_id(ids, tokenizer->eos);
}

bool ng_cut_to_context(struct ng_buffer *ids) {
  size_t context = ng_model.description.context;
  if (ng_count(ids) <= context)
    return false;
  ids->size = context * sizeof(int32_t);
  if (ng_language.tokenizer->eos >= 0)
    ((int32_t *)ids->data)[context - 1] = ng_language.tokenizer->eos;
  return true;
}

/* Without a causal mask, a text cannot be cut into batches between which to ask for an interrupt.
 */
static int run_model(ng_session *session, const int32_t *ids, size_t count) {
  const struct ng_machine *machine = &session->machine;
  int status = NG_OK;
  machine->state->position = 0;
  if (ng_embedder.causal)
    status = ng_feed_batches(session, machine, ids, count, true);
  else if (session->interrupt && session->interrupt(session->interrupt_user))
    status = ng_fail(session, NG_INTERRUPTED, "interrupted");
  else
    machine->kernels->feed(machine, ids, count, NULL, 1);
  machine->state->position = 0;
  return status;
}

static const float *last_embedding(const ng_session *session) {
  return (const float *)((const char *)session->machine.state + ng_embedder.offset);
}

/* A vector of zeros stays as it is. */
static void normalise(float *vector, size_t size) {
  float squares = 0;
  for (size_t i = 0; i < size; i++)
    squares += vector[i] * vector[i];
  float length = __builtin_sqrtf(squares);
  for (size_t i = 0; length > 0 && i < size; i++)
    vector[i] /= length;
}

int ng_embed_encoded(ng_session *session, const int32_t *ids, size_t count, size_t dimensions,
                     float *embedding) {
  size_t size = ng_model.description.embedding_size;
  if (!count || !embedding)
    return ng_fail(session, NG_BAD_ARGUMENT, "an embedding needs a token, and a place to go");
  if (dimensions > size)
    return ng_fail(session, NG_BAD_ARGUMENT, "dimensions must be from 1 to %zu", size);
  int status = ng_check_room(session, &(struct ng_cursor){0}, count);
  if (status || (status = ng_check_ids(session, ids, count)) ||
      (status = run_model(session, ids, count)))
    return status;
  size = dimensions ? dimensions : size;
  memcpy(embedding, last_embedding(session), size * sizeof *embedding);
  if (ng_embedder.normalises)
    normalise(embedding, size);
  return NG_OK;
}

int ng_embed_ids(ng_session *session, const int32_t *ids, size_t count, size_t sink,
                 float *embedding) {
  return sink ? ng_fail(session, NG_BAD_ARGUMENT, "this model has no attention sink")
              : ng_embed_encoded(session, ids, count, 0, embedding);
}

bool ng_was_text_cut(const ng_session *session) {
  return session->conversation->state->was_cut;
}

int ng_embed_as(ng_session *session, const char *text, const char *prompt_name, size_t dimensions,
                float *embedding) {
  struct ng_buffer ids = {0};
  const char *prompt = NULL;
  int status = ng_check_string(session, text);
  if (status || (status = ng_find_prompt(session, prompt_name, &prompt)))
    return status;
  ng_encode_prompted(prompt, text, &ids);
  session->conversation->state->was_cut = ng_cut_to_context(&ids);
  status = ids.failed ? ng_out_of_memory(session)
                      : ng_embed_encoded(session, ids.data, ng_count(&ids), dimensions, embedding);
  free(ids.data);
  return status;
}

int ng_embed_text(ng_session *session, const char *text, float *embedding) {
  return ng_embed_as(session, text, NULL, 0, embedding);
}

uint64_t ng_hash_embedding(ng_session *session, const int32_t *ids, size_t count) {
  run_model(session, ids, count);
  return ng_hash(0, last_embedding(session), ng_model.description.embedding_size * sizeof(float));
}
