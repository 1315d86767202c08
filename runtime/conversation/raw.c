/* Text and ids as they stand, outside of any form. */
#include "conversation.h"

static bool read_token(void *context, int32_t id) {
  struct ng_decoder *decoder = context;
  size_t size = 0, before = decoder->text.size;
  const char *spelling = ng_spelling(ng_language.tokenizer, id, &size);
  if (ng_is_stop(id))
    return false;
  ng_emit(decoder, id);
  ng_write(decoder, &decoder->text, spelling, size);
  ng_show_token(decoder, id, before);
  size = decoder->text.size - before;
  return !size || ng_deliver(decoder, (char *)decoder->text.data + before, size);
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
static bool starts_anew(const struct ng_sequence *sequence) {
  const struct ng_buffer *ids = sequence->pending.size ? &sequence->pending : &sequence->log;
  size_t count = sequence->pending.size ? ng_count(ids) : ng_position(sequence->session);
  bool known = sequence->pending.size || !ng_model.description.endless;
  return ng_language.tokenizer->prepend != NG_PREPEND_FIRST_IF_LACKING && known &&
         ng_added_flags(ng_language.tokenizer, ((const int32_t *)ids->data)[count - 1]) &
             NG_ADDED_CONTROL;
}

void ng_find_sink(struct ng_sequence *sequence, const int32_t *ids, size_t count) {
  const struct ng_cursor *cursor = sequence->session->machine.state;
  for (size_t i = 0; i < count && i < ng_model.description.max_prefix; i++)
    if (!cursor->position && !cursor->sink && ids[i] == ng_language.sink_end)
      ng_restart(sequence, i + 1, NG_HEAD_NONE);
}

int ng_continue_prompt(ng_session *session, const ng_options *options, ng_answer *answer) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_buffer *prompt = &conversation->prompt;
  struct ng_cursor cursor = *session->machine.state;
  if (prompt->failed)
    return ng_out_of_memory(session);
  if (!prompt->size)
    return ng_fail(session, NG_BAD_ARGUMENT, "the prompt is empty");
  int status = ng_check_room(session, &cursor, ng_count(prompt));
  if (status)
    return status;
  size_t room = ng_room(&cursor) - ng_count(prompt);
  ng_find_sink(&conversation->sequence, prompt->data, ng_count(prompt));
  status = ng_feed_prompt(conversation, cursor.position, options);
  if (status == NG_INTERRUPTED && ng_model.description.endless)
    ng_reset(
        session); /* it may not be able to go back, and raw text has no history to read again */
  if (status)
    return status;
  ng_buffer_clear(&conversation->sequence.pending);
  ng_decode(&conversation->decoder, prompt, room + 1, read_token, &conversation->decoder);
  ng_describe_answer(conversation, answer);
  return NG_OK;
}

int ng_continue(ng_session *session, const char *text, const ng_options *options,
                ng_answer *answer) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_buffer *prompt = &conversation->prompt;
  int status = ng_check_string(session, text);
  if (status || (status = ng_start_turn(conversation, &options)))
    return status;
  bool first = !ng_position(session) && !prompt->size;
  if (first && ng_language.tokenizer->bos >= 0)
    ng_add_id(prompt, ng_language.tokenizer->bos);
  encode_raw(text, strlen(text), first, !first && !starts_anew(&conversation->sequence), prompt);
  return ng_continue_prompt(session, options, answer);
}

int ng_tokenize(ng_session *session, const char *text, size_t size, const int32_t **ids,
                size_t *count) {
  struct ng_buffer *prompt = &session->conversation->prompt;
  int status = ng_check_text(session, text, size);
  if (status)
    return status;
  ng_buffer_clear(prompt);
  encode_raw(text, size, true, false, prompt);
  if (prompt->failed)
    return ng_out_of_memory(session);
  *ids = prompt->data;
  *count = ng_count(prompt);
  return NG_OK;
}

int ng_feed(ng_session *session, const int32_t *ids, size_t count, float *logits, size_t rows) {
  struct ng_sequence *sequence = &session->conversation->sequence;
  if ((rows && !logits) || rows > count)
    return ng_fail(session, NG_BAD_ARGUMENT, "the logits are NULL, or have more rows than tokens");
  int status = ng_check_room(session, session->machine.state, count + ng_count(&sequence->pending));
  if (status || (status = ng_check_ids(session, ids, count)))
    return status;

  ng_advance(sequence, ids, count, logits, rows);
  return NG_OK;
}
