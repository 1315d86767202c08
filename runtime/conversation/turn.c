/* A turn, whatever its message: render it, feed it, keep it, and answer it. */
#include "conversation.h"

static const ng_options defaults;

int ng_start_turn(struct ng_conversation *conversation, const ng_options **options) {
  const struct ng_buffer *pending = &conversation->sequence.pending;
  *options = *options ? *options : &defaults;
  if (!__builtin_isfinite((*options)->temperature) || (*options)->temperature < 0)
    return ng_fail(conversation->session, NG_BAD_ARGUMENT, "the temperature must be 0 or more");
  if (!((*options)->top_p >= 0 && (*options)->top_p <= 1))
    return ng_fail(conversation->session, NG_BAD_ARGUMENT, "top_p must be from 0 to 1");
  ng_buffer_clear(&conversation->prompt);
  ng_buffer_append(&conversation->prompt, pending->data, pending->size);
  return NG_OK;
}

int ng_feed_prompt(struct ng_conversation *conversation, size_t position,
                   const ng_options *options) {
  struct ng_cursor cursor = *conversation->session->machine.state;
  cursor.position = (uint32_t)position;
  if (options) {
    ng_start_answer(&conversation->decoder, options);
    ng_start_telling(&conversation->told);
    if (!ng_reserve_answer(&conversation->decoder, ng_room(&cursor)))
      return ng_out_of_memory(conversation->session);
  }
  ng_seek(&conversation->sequence, position);
  return ng_prefill(&conversation->sequence, conversation->prompt.data,
                    ng_count(&conversation->prompt), options);
}

void ng_describe_answer(const struct ng_conversation *conversation, ng_answer *answer) {
  const struct ng_decoder *decoder = &conversation->decoder;
  if (answer)
    *answer = (ng_answer){.text = decoder->text.data,
                          .size = decoder->text.size,
                          .prompt_ids = conversation->prompt.data,
                          .prompt_count = ng_count(&conversation->prompt),
                          .ids = decoder->ids.data,
                          .count = ng_count(&decoder->ids),
                          .ending = decoder->ending};
}

/* Puts the turn in the prompt, and checks that it fits. */
static int plan(struct ng_conversation *conversation, struct ng_turn *turn) {
  ng_session *session = conversation->session;
  const ng_options *options = turn->options;
  int status = ng_check_string(session, turn->text);
  if (status || (status = ng_start_turn(conversation, &options)))
    return status;
  if (turn->role == NG_PREFIX)
    ng_buffer_clear(&conversation->prompt);
  else
    turn->cursor = *session->machine.state;
  if ((status = ng_turn_form.render(conversation, turn)))
    return status;
  if (conversation->prompt.failed)
    return ng_out_of_memory(session);
  return ng_check_room(session, &turn->cursor, ng_count(&conversation->prompt) + turn->closing);
}

static int add(ng_session *session, struct ng_turn turn) {
  struct ng_conversation *conversation = session->conversation;
  bool queues = conversation->checkpoints && ng_turn_form.queue;
  int status = queues ? ng_check_string(session, turn.text) : plan(conversation, &turn);
  if (status)
    return status;
  if (queues)
    return ng_turn_form.queue(conversation, &turn);
  ng_buffer_swap(&conversation->sequence.pending, &conversation->prompt);
  ng_turn_form.keep(conversation, &turn);
  return NG_OK;
}

static int feed_and_answer(struct ng_conversation *conversation, const struct ng_turn *turn) {
  size_t room = ng_room(&turn->cursor) - ng_count(&conversation->prompt) - turn->closing;
  if (!conversation->prompt.size)
    return ng_fail(conversation->session, NG_BAD_ARGUMENT, "the prompt is empty");
  int status = ng_turn_form.feed(conversation, turn);
  if (status)
    return status;
  ng_buffer_clear(&conversation->sequence.pending);
  ng_turn_form.keep(conversation, turn);
  if (!ng_turn_form.answer(conversation, turn, room) && !conversation->decoder.text.failed &&
      !conversation->decoder.ids.failed && !conversation->prompt.failed &&
      !conversation->sequence.pending.failed)
    return NG_OK;
  ng_reset(conversation->session);
  return ng_fail(conversation->session, NG_OUT_OF_MEMORY,
                 "out of memory, and the conversation is lost");
}

static int ask(ng_session *session, enum ng_role role, const char *text, const ng_options *options,
               ng_answer *answer) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_decoder *decoder = &conversation->decoder;
  struct ng_turn turn = {role, text, .options = options ? options : &defaults};
  int status = plan(conversation, &turn);
  if (status == NG_CONTEXT_OVERFLOW && ng_turn_form.refuse) {
    ng_start_answer(decoder, turn.options);
    ng_start_telling(&conversation->told);
    decoder->ending = NG_ENDED_BY_CONTEXT;
    ng_turn_form.refuse(conversation);
    if (decoder->text.failed)
      return ng_out_of_memory(session);
  } else if (status || (status = feed_and_answer(conversation, &turn))) {
    return status;
  }
  ng_describe_answer(conversation, answer);
  bool reports = !ng_model.description.writes_text || conversation->offer.declared.count;
  if (reports && decoder->ending != NG_ENDED_BY_CALLBACK)
    ng_deliver(decoder, decoder->text.data, decoder->text.size);
  return status;
}

int ng_prepare(ng_session *session) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_turn turn = {NG_PREFIX, .text = ""};
  int status = plan(conversation, &turn);
  if (!status && !ng_position(session)) {
    status = ng_turn_form.feed(conversation, &turn);
    ng_restart(&conversation->sequence, 0, NG_HEAD_NONE); /* the first turn finds it in the cache */
  }
  return status < 0 ? status : (int)ng_count(&conversation->prompt);
}

int ng_add_message(ng_session *session, int from_assistant, const char *text) {
  return add(session, (struct ng_turn){from_assistant ? NG_ASSISTANT : NG_USER, .text = text});
}

int ng_add_system(ng_session *session, const char *text) {
  return add(session, (struct ng_turn){NG_SYSTEM, .text = text});
}

static bool are_calls(const struct ng_json *list) {
  if (!list || list->type != NG_JSON_ARRAY)
    return false;
  for (const struct ng_json *call = list->first; call; call = call->next)
    if (!ng_is_text(ng_json_get(call, "name")) || !ng_json_get(call, "arguments"))
      return false;
  return list->size;
}

int ng_add_calls(ng_session *session, const char *text, const char *calls) {
  struct ng_json_document list = ng_json_parse(calls ? calls : "", calls ? strlen(calls) : 0);
  int status = are_calls(list.root)
                   ? add(session, (struct ng_turn){NG_CALLS, text ? text : "", .calls = list.root})
                   : ng_fail(session, NG_BAD_ARGUMENT,
                             "calls must be a JSON list, each with a name and arguments");
  ng_json_free(&list);
  return status;
}

int ng_add_result(ng_session *session, const char *text) {
  return add(session, (struct ng_turn){NG_RESULT, .text = text});
}

int ng_chat(ng_session *session, const char *text, const ng_options *options, ng_answer *answer) {
  return ask(session, NG_USER, text, options, answer);
}

int ng_reply(ng_session *session, const char *start, const ng_options *options, ng_answer *answer) {
  return ask(session, start ? NG_OPENING : NG_NO_MESSAGE, start ? start : "", options, answer);
}
