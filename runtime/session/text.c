/* A language model's session: its buffers, checks of what callers give, and raw text. */
#include "text.h"

#include "../model/baked.h"
#include "../support/hash.h"
#include "../support/utf8.h"

enum { MAX_TEXT_BYTES = 16 << 20, TEST_TOKENS = 72 };

bool ng_part_open(ng_session *session) {
  struct ng_part *part = session->part = calloc(1, sizeof *part);
  size_t vocabulary = ng_model.description.vocabulary;
  if (!part)
    return false;
  part->logits = malloc(vocabulary * sizeof *part->logits);
  part->weights = malloc(vocabulary * sizeof *part->weights);
  part->candidates = malloc(vocabulary * sizeof *part->candidates);
  size_t size = 0;
  const char *system = ng_baked(NG_BAKED_SYSTEM, &size);
  if (size)
    ng_buffer_append(&part->system, system, size);
  return part->logits && part->weights && part->candidates && !part->system.failed &&
         ng_dialogue_open(session);
}

void ng_part_reset(ng_session *session) {
  ng_buffer_clear(&session->part->pending);
  ng_dialogue_reset(session->part->dialogue);
}

void ng_part_close(ng_session *session) {
  struct ng_part *part = session->part;
  if (!part)
    return;
  void *blocks[] = {part->system.data, part->pending.data, part->cached.data,
                    part->prompt.data, part->answer.data,  part->text.data,
                    part->logits,      part->weights,      part->candidates};
  for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
    free(blocks[i]);
  ng_matcher_free(&part->matcher);
  ng_intent_free(&part->intent);
  free(part->overruled.data);
  if (part->dialogue)
    ng_dialogue_close(part->dialogue);
  free(part);
}

/* A batch that passes the end of a block, and then single tokens. */
uint64_t ng_part_hash(ng_session *session) {
  const ng_description *model = &ng_model.description;
  int32_t ids[TEST_TOKENS];
  size_t count = model->context < TEST_TOKENS ? model->context : TEST_TOKENS;
  uint64_t hash = 0;
  for (size_t i = 0; i < count; i++)
    ids[i] = (int32_t)((i + 1) * 7919 % model->vocabulary);
  ng_reset(session);
  for (size_t at = 0, batch = count > 4 ? count - 3 : 1; at < count; at += batch, batch = 1) {
    ng_advance(session, ids + at, batch, session->part->logits, 1);
    hash = ng_hash(hash, session->part->logits, model->vocabulary * sizeof(float));
  }
  return hash;
}

int ng_part_bake(ng_session *session, struct ng_buffer *parts) {
  return ng_dialogue_bake(session, parts);
}

int ng_out_of_memory(ng_session *session) {
  return ng_fail(session, NG_OUT_OF_MEMORY, "out of memory");
}

int ng_fail_in(ng_session *session, struct ng_arena *arena, const char *text) {
  size_t line = 1, column = 1;
  for (size_t at = ng_utf8_bom(text, strlen(text)); at < arena->place && text[at]; at++) {
    line += text[at] == '\n';
    column = text[at] == '\n' ? 1 : column + ((text[at] & 0xC0) != 0x80);
  }
  ng_fail(session, NG_BAD_ARGUMENT, "line %zu, column %zu: %s", line, column, arena->error);
  ng_arena_free(arena);
  return NG_BAD_ARGUMENT;
}

static int check_text(ng_session *session, const char *text, size_t size) {
  if (!ng_language.tokenizer)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model was built without a tokenizer, so it takes only token ids");
  if (!text)
    return ng_fail(session, NG_BAD_ARGUMENT, "the text is NULL");
  if (size > MAX_TEXT_BYTES)
    return ng_fail(session, NG_BAD_ARGUMENT, "the text is longer than the limit of 16 MiB");
  size_t valid = ng_utf8_valid(text, size);
  if (valid < size)
    return ng_fail(session, NG_BAD_ARGUMENT, "the text is not UTF-8, at byte %zu", valid + 1);
  return NG_OK;
}

int ng_check_text(ng_session *session, const char *text) {
  return check_text(session, text, text ? strlen(text) : 0);
}

int ng_check_options(ng_session *session, const ng_options **options) {
  static const ng_options defaults;
  *options = *options ? *options : &defaults;
  if (!__builtin_isfinite((*options)->temperature) || (*options)->temperature < 0)
    return ng_fail(session, NG_BAD_ARGUMENT, "the temperature must be 0 or more");
  if (!((*options)->top_p >= 0 && (*options)->top_p <= 1))
    return ng_fail(session, NG_BAD_ARGUMENT, "top_p must be from 0 to 1");
  return NG_OK;
}

int ng_set_system(ng_session *session, const char *text) {
  struct ng_buffer system = {0};
  size_t size = 0;
  const char *baked = ng_baked(NG_BAKED_SYSTEM, &size);
  int status = text ? ng_check_text(session, text) : NG_OK;
  if (status)
    return status;
  if (text || size)
    ng_buffer_add(&system, text ? text : baked);
  if (system.failed)
    return ng_out_of_memory(session);
  free(session->part->system.data);
  session->part->system = system;
  ng_reset(session);
  return NG_OK;
}

void ng_start_prompt(struct ng_part *part) {
  ng_buffer_clear(&part->prompt);
  ng_buffer_append(&part->prompt, part->pending.data, part->pending.size);
}

static void encode_raw(const char *text, size_t size, bool first, bool inside,
                       struct ng_buffer *ids) {
  const struct ng_passage passages[] = {
      {" ", first && size && ng_language.tokenizer->dummy_prefix, true}, {text, size, true}};
  struct ng_tail tail = {.inside = inside};
  ng_extend_tail(&tail, passages, 2);
  ng_encode_tail(ng_language.tokenizer, &tail, ids);
  ng_free_tail(&tail);
}

/* Whether the sequence ends with a marker, after which the tokenizer starts a text anew. */
static bool starts_anew(const ng_session *session) {
  const struct ng_part *part = session->part;
  const struct ng_buffer *ids = part->pending.size ? &part->pending : &part->cached;
  size_t count = part->pending.size ? ng_count(ids) : ng_position(session);
  return ng_language.tokenizer->prepend != NG_PREPEND_FIRST_IF_LACKING && count <= ng_count(ids) &&
         ng_added_flags(ng_language.tokenizer, ((const int32_t *)ids->data)[count - 1]) &
             NG_ADDED_CONTROL;
}

int ng_continue(ng_session *session, const char *text, const ng_options *options,
                ng_answer *answer) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  struct ng_part *part = session->part;
  int status = ng_check_text(session, text);
  if (status)
    return status;
  ng_start_prompt(part);
  bool first = !ng_position(session) && !part->pending.size;
  if (first && tokenizer->bos >= 0)
    ng_add_id(&part->prompt, tokenizer->bos);
  encode_raw(text, strlen(text), first, !first && !starts_anew(session), &part->prompt);
  return ng_generate(session, options, NG_ANSWER_RAW, NULL, answer);
}

int ng_tokenize(ng_session *session, const char *text, size_t size, const int32_t **ids,
                size_t *count) {
  struct ng_buffer *prompt = &session->part->prompt;
  int status = check_text(session, text, size);
  if (status)
    return status;
  ng_buffer_clear(prompt);
  encode_raw(text, size, true, false, prompt);
  if (prompt->failed)
    return ng_out_of_memory(session);
  *ids = prompt->data;
  *count = prompt->size / sizeof **ids;
  return NG_OK;
}

int ng_check_ids(ng_session *session, const int32_t *ids, size_t count) {
  size_t vocabulary = ng_model.description.vocabulary;
  if (count && !ids)
    return ng_fail(session, NG_BAD_ARGUMENT, "the ids are NULL");
  for (size_t i = 0; i < count; i++)
    if ((size_t)ids[i] >= vocabulary)
      return ng_fail(session, NG_BAD_ARGUMENT, "id %ld is outside the vocabulary of %zu",
                     (long)ids[i], vocabulary);
  return NG_OK;
}

int ng_feed(ng_session *session, const int32_t *ids, size_t count, float *logits, size_t rows) {
  struct ng_part *part = session->part;
  if ((rows && !logits) || rows > count)
    return ng_fail(session, NG_BAD_ARGUMENT, "the logits are NULL, or have more rows than tokens");
  int status = ng_check_room(session, session->machine.state, count + ng_count(&part->pending));
  if (status || (status = ng_check_ids(session, ids, count)))
    return status;
  ng_advance(session, part->pending.data, ng_count(&part->pending), NULL, 0);
  ng_buffer_clear(&part->pending);
  ng_advance(session, ids, count, logits, rows);
  return NG_OK;
}
