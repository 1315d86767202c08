/* A language model's session: checks what callers give, and renders it as token ids. */
#include "text.h"

#include "utf8.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT_BYTES = 16 << 20 };

bool ng_part_open(ng_session *session) {
  struct ng_part *part = session->part = calloc(1, sizeof *part);
  if (!part)
    return false;
  ng_part_reset(session);
  part->logits = malloc(ng_model.description.vocabulary * sizeof *part->logits);
  part->candidates = malloc(ng_model.description.vocabulary * sizeof *part->candidates);
  return part->logits && part->candidates;
}

void ng_part_reset(ng_session *session) {
  session->part->unfed = -1;
  session->part->answered = false;
}

void ng_part_close(ng_session *session) {
  struct ng_part *part = session->part;
  if (!part)
    return;
  free(part->system.data);
  free(part->prompt.data);
  free(part->answer.data);
  free(part->text.data);
  free(part->logits);
  free(part->candidates);
  free(part);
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

static int check_string(ng_session *session, const char *text) {
  return check_text(session, text, text ? strlen(text) : 0);
}

static int check_message(ng_session *session, const char *text) {
  int status = check_string(session, text);
  if (!status && !ng_language.chat)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model has no chat template: continue the text raw (--raw), or give "
                   "`chat` in the spec");
  return status;
}

int ng_set_system(ng_session *session, const char *text) {
  struct ng_buffer system = {0};
  if (text) {
    int status = check_message(session, text);
    if (status)
      return status;
    ng_buffer_append(&system, text, strlen(text));
    if (system.failed)
      return ng_fail(session, NG_OUT_OF_MEMORY, "out of memory");
  }
  free(session->part->system.data);
  session->part->system = system;
  ng_reset(session);
  return NG_OK;
}

static struct ng_passage fixed(enum ng_chat_string which) {
  return (struct ng_passage){ng_language.chat[which], strlen(ng_language.chat[which]), true};
}

/* A prompt opens with the token that a cut answer left unfed, if there is one. */
static void start_prompt(struct ng_part *part) {
  ng_buffer_clear(&part->prompt);
  if (part->unfed >= 0)
    ng_buffer_append(&part->prompt, &part->unfed, sizeof part->unfed);
}

int ng_chat(ng_session *session, const char *text, const ng_options *options, ng_answer *answer) {
  struct ng_part *part = session->part;
  int status = check_message(session, text);
  if (status)
    return status;
  struct ng_passage passages[8];
  size_t count = 0;
  if (part->answered)
    passages[count++] = fixed(NG_CHAT_ASSISTANT_AFTER);
  if (!ng_position(session)) {
    struct ng_passage system = fixed(NG_CHAT_DEFAULT_SYSTEM);
    if (part->system.data)
      system = (struct ng_passage){part->system.data, part->system.size, false};
    passages[count++] = fixed(NG_CHAT_BEGIN);
    if (part->system.data || system.size) {
      passages[count++] = fixed(NG_CHAT_SYSTEM_BEFORE);
      passages[count++] = system;
      passages[count++] = fixed(NG_CHAT_SYSTEM_AFTER);
    }
  }
  passages[count++] = fixed(NG_CHAT_USER_BEFORE);
  passages[count++] = (struct ng_passage){text, strlen(text), false};
  passages[count++] = fixed(NG_CHAT_USER_AFTER);
  passages[count++] = fixed(NG_CHAT_ASSISTANT_BEFORE);
  start_prompt(part);
  ng_encode(ng_language.tokenizer, passages, count, &part->prompt);
  status = ng_generate(session, options, false, answer);
  if (!status)
    part->answered = true;
  return status;
}

static void encode_raw(const char *text, size_t size, bool first, struct ng_buffer *ids) {
  const struct ng_passage passages[] = {
      {" ", first && size && ng_language.tokenizer->dummy_prefix, true}, {text, size, true}};
  ng_encode(ng_language.tokenizer, passages, 2, ids);
}

int ng_continue(ng_session *session, const char *text, const ng_options *options,
                ng_answer *answer) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  struct ng_part *part = session->part;
  int status = check_string(session, text);
  if (status)
    return status;
  start_prompt(part);
  if (!ng_position(session) && tokenizer->bos >= 0)
    ng_buffer_append(&part->prompt, &tokenizer->bos, sizeof tokenizer->bos);
  encode_raw(text, strlen(text), !ng_position(session), &part->prompt);
  return ng_generate(session, options, true, answer);
}

int ng_tokenize(ng_session *session, const char *text, size_t size, const int32_t **ids,
                size_t *count) {
  struct ng_buffer *prompt = &session->part->prompt;
  int status = check_text(session, text, size);
  if (status)
    return status;
  ng_buffer_clear(prompt);
  encode_raw(text, size, true, prompt);
  if (prompt->failed)
    return ng_fail(session, NG_OUT_OF_MEMORY, "out of memory");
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
  int status = ng_check_room(session, session->machine.state, count + (part->unfed >= 0));
  if (status || (status = ng_check_ids(session, ids, count)))
    return status;
  if (part->unfed >= 0)
    ng_model_feed(&session->machine, &part->unfed, 1, NULL, 0);
  part->unfed = -1;
  ng_model_feed(&session->machine, ids, count, logits, rows);
  return NG_OK;
}
