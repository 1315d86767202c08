/* The decoding loop: samples tokens, and turns their bytes into whole characters. */
#include "../support/utf8.h"
#include "text.h"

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
                    const ng_options *options, enum ng_manner manner) {
  ng_add_id(&part->answer, id);
  if (manner != NG_ANSWER_RAW && ng_added_flags(ng_language.tokenizer, id) & NG_ADDED_CONTROL)
    return true;
  size_t size = 0, before = part->text.size;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  bool prepended = manner == NG_ANSWER_NEW && ng_language.tokenizer->prepend &&
                   ng_count(&part->answer) == 1 && size && *spelling == ' ';
  for (size_t i = prepended; i < size; i++)
    append_byte(&part->text, partial, spelling[i]);
  if (!options->callback || part->text.size == before)
    return true;
  return !options->callback((char *)part->text.data + before, part->text.size - before,
                            options->user);
}

static enum ng_ending decode(ng_session *session, const ng_options *options, enum ng_manner manner,
                             bool constrained, size_t room) {
  struct ng_part *part = session->part;
  struct partial partial = {0}; /* dropped at the end: a cut answer stops at a whole character */
  for (size_t count = 1;; count++) {
    int32_t id = (constrained ? ng_choose_allowed : ng_choose)(session, options);
    ng_buffer_clear(&part->pending);
    if (id < 0 || ng_is_stop(id))
      return id < 0 && !ng_matcher_is_whole(&part->matcher) ? NG_ENDED_BY_GRAMMAR
                                                            : NG_ENDED_BY_MODEL;
    ng_add_id(&part->pending, id);
    if (!deliver(part, &partial, id, options, manner))
      return NG_ENDED_BY_CALLBACK;
    if (constrained && ng_matcher_is_closed(&part->matcher))
      return NG_ENDED_BY_MODEL;
    if (count == options->max_tokens)
      return NG_ENDED_BY_MAX_TOKENS;
    if (count > room)
      return NG_ENDED_BY_CONTEXT;
    ng_advance(session, &id, 1, part->logits, 1);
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
  return ng_buffer_reserve(&part->pending, sizeof(int32_t)) &&
         ng_buffer_reserve(&part->answer, tokens * sizeof(int32_t)) &&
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

void ng_describe_answer(const struct ng_part *part, enum ng_ending ending, ng_answer *answer) {
  if (answer)
    *answer = (ng_answer){.text = part->text.data,
                          .size = part->text.size,
                          .prompt_ids = part->prompt.data,
                          .prompt_count = ng_count(&part->prompt),
                          .ids = part->answer.data,
                          .count = ng_count(&part->answer),
                          .ending = ending};
}

int ng_generate(ng_session *session, const ng_options *options, enum ng_manner manner,
                const struct ng_rule *rule, ng_answer *answer) {
  struct ng_part *part = session->part;
  size_t count = ng_count(&part->prompt);
  int status = ng_check_options(session, &options);
  if (status || (status = ng_check_room(session, session->machine.state, count)))
    return status;
  if (!count)
    return ng_fail(session, NG_BAD_ARGUMENT, "the prompt is empty");
  if (part->prompt.failed || !reserve_answer(session, options))
    return ng_out_of_memory(session);
  size_t room = ng_room(session->machine.state) - count;
  struct ng_cursor before = *session->machine.state;
  find_sink(session->machine.state, part->prompt.data, count);
  if ((status = ng_advance_prompt(session, part->prompt.data, count))) {
    *session->machine.state = before;
    if (ng_model.description.window)
      ng_reset(session); /* a window cannot go back, and raw text has no history to read again */
    return status;
  }
  ng_start_grammar(part, rule, true);
  ng_describe_answer(part, decode(session, options, manner, rule, room), answer);
  if (part->intent.overruled.size) {
    struct ng_json_document value = ng_json_parse(part->matcher.text.data, part->matcher.now.text);
    ng_note_overruled(part, value.root, "");
    ng_json_free(&value);
  }
  return NG_OK;
}
