/* The decoding loop: samples tokens, and turns their bytes into whole characters. */
#include "sample.h"
#include "text.h"
#include "utf8.h"

#include <math.h>

/* The start of a character whose other bytes are in tokens to come. */
struct partial {
  char bytes[4];
  size_t size;
};

static void append_byte(struct ng_buffer *text, struct partial *partial, char byte) {
  partial->bytes[partial->size++] = byte;
  struct ng_character character = ng_utf8_decode(partial->bytes, partial->size);
  if (character.code == NG_UTF8_CUT)
    return;
  bool unused = character.size < partial->size; /* the byte that showed the others to be bad */
  if (character.code == NG_UTF8_INVALID)
    ng_buffer_append(text, "\xEF\xBF\xBD", 3);
  else
    ng_buffer_append(text, partial->bytes, partial->size);
  partial->size = 0;
  if (unused)
    append_byte(text, partial, byte);
}

/* Adds a token to the answer. Returns whether the callback wants more. */
static bool deliver(struct ng_part *part, struct partial *partial, int32_t id,
                    const ng_options *options, bool raw) {
  ng_buffer_append(&part->answer, &id, sizeof id);
  if (!raw && ng_added_flags(ng_language.tokenizer, id) & NG_ADDED_CONTROL)
    return true;
  size_t size = 0, before = part->text.size;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  for (size_t i = 0; i < size; i++)
    append_byte(&part->text, partial, spelling[i]);
  if (!options->callback || part->text.size == before)
    return true;
  return !options->callback((char *)part->text.data + before, part->text.size - before,
                            options->user);
}

static bool is_stop(int32_t id) {
  for (const int32_t *stop = ng_language.stops; *stop >= 0; stop++)
    if (*stop == id)
      return true;
  return false;
}

static enum ng_ending decode(ng_session *session, const ng_options *options, bool raw,
                             size_t room) {
  struct ng_part *part = session->part;
  struct partial partial = {0}; /* dropped at the end: a cut answer stops at a whole character */
  for (size_t count = 1;; count++) {
    int32_t id = ng_sample(part->logits, ng_model.description.vocabulary, options,
                           ng_position(session), part->candidates);
    part->unfed = is_stop(id) ? -1 : id;
    if (part->unfed < 0)
      return NG_ENDED_BY_MODEL;
    if (!deliver(part, &partial, id, options, raw))
      return NG_ENDED_BY_CALLBACK;
    if (count == options->max_tokens)
      return NG_ENDED_BY_MAX_TOKENS;
    if (count > room)
      return NG_ENDED_BY_CONTEXT;
    ng_model_feed(&session->machine, &id, 1, part->logits, 1);
  }
}

/* Makes room for the longest possible answer, so that decoding neither allocates nor fails. Pages
 * that it does not reach are never touched. */
static bool reserve_answer(ng_session *session, const ng_options *options) {
  struct ng_part *part = session->part;
  size_t tokens = ng_room(session->machine.state);
  if (options->max_tokens && options->max_tokens < tokens)
    tokens = options->max_tokens;
  ng_buffer_clear(&part->answer);
  ng_buffer_clear(&part->text);
  return ng_buffer_reserve(&part->answer, tokens * sizeof(int32_t)) &&
         ng_buffer_reserve(&part->text, tokens * 3 * ng_language.tokenizer->longest);
}

/* A prompt that opens a sequence makes a sink of all up to the model's marker for that. */
static void find_sink(struct ng_cursor *cursor, const int32_t *ids, size_t count) {
  if (cursor->position || cursor->sink)
    return;
  for (size_t i = 0; i < count && i < ng_model.description.max_prefix && !cursor->sink; i++)
    if (ids[i] == ng_language.sink_end)
      cursor->sink = (uint32_t)i + 1;
}

int ng_generate(ng_session *session, const ng_options *options, bool raw, ng_answer *answer) {
  static const ng_options defaults;
  struct ng_part *part = session->part;
  size_t count = part->prompt.size / sizeof(int32_t);
  options = options ? options : &defaults;
  if (!isfinite(options->temperature) || options->temperature < 0)
    return ng_fail(session, NG_BAD_ARGUMENT, "the temperature must be 0 or more");
  if (!(options->top_p >= 0 && options->top_p <= 1))
    return ng_fail(session, NG_BAD_ARGUMENT, "top_p must be from 0 to 1");
  if (part->prompt.failed || !reserve_answer(session, options))
    return ng_fail(session, NG_OUT_OF_MEMORY, "out of memory");
  if (!count)
    return ng_fail(session, NG_BAD_ARGUMENT, "the prompt is empty");
  int status = ng_check_room(session, session->machine.state, count);
  if (status)
    return status;
  size_t room = ng_room(session->machine.state) - count;
  find_sink(session->machine.state, part->prompt.data, count);
  ng_model_feed(&session->machine, part->prompt.data, count, part->logits, 1);
  enum ng_ending ending = decode(session, options, raw, room);
  if (answer)
    *answer = (ng_answer){.text = part->text.data,
                          .size = part->text.size,
                          .prompt_ids = part->prompt.data,
                          .prompt_count = count,
                          .ids = part->answer.data,
                          .count = part->answer.size / sizeof(int32_t),
                          .ending = ending};
  return NG_OK;
}
