/* Takes one turn through the model's protocol. A turn is planned first, which renders its tokens
 * and checks that they fit, and which the conversation survives if it fails. A message that is
 * only added then waits as pending tokens. One that is to be answered is prefilled, kept and
 * answered. */
#include "conversation.h"

static const ng_options defaults;

int ng_start_turn(struct ng_conversation *conversation, const ng_options **options) {
  const struct ng_buffer *pending = &conversation->sequence.pending;
  *options = *options ? *options : &defaults;
  if (!__builtin_isfinite((*options)->temperature) || (*options)->temperature < 0)
    return ng_fail(conversation->session, NG_BAD_ARGUMENT, "the temperature must be 0 or more");
  if (!((*options)->top_p >= 0 && (*options)->top_p <= 1))
    return ng_fail(conversation->session, NG_BAD_ARGUMENT, "top_p must be from 0 to 1");
  conversation->prefilled_before = conversation->sequence.prefilled;
  ng_buffer_clear(&conversation->prompt);
  ng_buffer_append(&conversation->prompt, pending->data, pending->size);
  return NG_OK;
}

int ng_begin_answer(struct ng_conversation *conversation, size_t position,
                    const ng_options *options) {
  struct ng_cursor cursor = *conversation->session->machine.state;
  cursor.position = (uint32_t)position;
  ng_start_answer(&conversation->decoder, options);
  ng_start_parts(&conversation->parts);
  return ng_reserve_answer(&conversation->decoder, ng_room(&cursor))
             ? NG_OK
             : ng_out_of_memory(conversation->session);
}

void ng_describe_answer(const struct ng_conversation *conversation, ng_answer *answer) {
  const ng_result *result = &conversation->decoder.result;
  if (answer)
    *answer = (ng_answer){result->report ? result->report : result->text,
                          result->report ? strlen(result->report) : result->size,
                          result->prompt_ids,
                          result->prompt_count,
                          result->ids,
                          result->count,
                          result->ending};
}

/* Adds the turn's message to the history, unless it is one of a list, which is there already. */
static void record(struct ng_conversation *conversation, const struct ng_turn *turn) {
  struct ng_history *history = &conversation->history;
  if (conversation->message)
    return;
  if (turn->role == NG_SYSTEM) {
    ng_record_system(history, turn->text);
  } else if (turn->role == NG_USER) {
    ng_record_user(history, turn->text);
  } else if (turn->role == NG_RESULT) {
    ng_record_result(history, turn->text);
  } else if (turn->role == NG_ASSISTANT && !ng_model.description.writes_text) {
    struct ng_json_document calls = ng_json_parse(turn->text, strlen(turn->text));
    ng_record_calls(history, "", calls.root);
    ng_json_free(&calls);
  } else if (turn->role == NG_ASSISTANT || turn->role == NG_CALLS) {
    ng_record_calls(history, turn->text, turn->calls);
  }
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
  if ((status = ng_protocol.render(conversation, turn)))
    return status;
  if (conversation->prompt.failed)
    return ng_out_of_memory(session);
  return ng_check_room(session, &turn->cursor, ng_count(&conversation->prompt) + turn->closing);
}

int ng_check_turn(ng_session *session, const char *text) {
  return plan(session->conversation, &(struct ng_turn){NG_USER, text, .options = &defaults});
}

/* Makes a planned turn part of the conversation, with its prompt as the pending tokens. */
static void keep_pending(struct ng_conversation *conversation, const struct ng_turn *turn) {
  ng_buffer_swap(&conversation->sequence.pending, &conversation->prompt);
  ng_protocol.keep(conversation, turn);
  conversation->queued = 0;
}

int ng_render_queued(ng_session *session) {
  struct ng_turn turn = {NG_NO_MESSAGE, .text = ""};
  if (!session->conversation->queued)
    return NG_OK;
  int status = plan(session->conversation, &turn);
  if (!status)
    keep_pending(session->conversation, &turn);
  return status;
}

/* Rendering a message checks at once that it fits, but may take time in proportion to all that is
 * pending. So a message is only queued within a checkpoint, which ends with a turn that does the
 * check, and in a long series of messages for as long as a generous estimate of them fits. */
static int add(ng_session *session, const struct ng_turn given) {
  enum { LONG_SERIES = 1024, TOKENS_PER_BYTE = 6, TEMPLATE_TOKENS = 256 };
  struct ng_turn turn = given;
  struct ng_conversation *conversation = session->conversation;
  size_t pending = ng_count(&conversation->sequence.pending);
  int status = ng_check_string(session, turn.text);
  if (status)
    return status;
  size_t queued =
      smaller(conversation->queued + TOKENS_PER_BYTE * strlen(turn.text) + TEMPLATE_TOKENS,
              ng_model.description.context);
  bool fits =
      pending > LONG_SERIES && !turn.calls && pending + queued < ng_room(session->machine.state);
  bool queues = ng_protocol.queue && (conversation->checkpoints || fits);
  if ((status = queues ? ng_protocol.queue(conversation, &turn) : plan(conversation, &turn)))
    return status;
  record(conversation, &given);
  conversation->has_turns = true;
  conversation->queued = queued;
  if (!queues)
    keep_pending(conversation, &turn);
  return NG_OK;
}

static int feed_and_answer(struct ng_conversation *conversation, const struct ng_turn *turn) {
  size_t room = ng_room(&turn->cursor) - ng_count(&conversation->prompt) - turn->closing;
  if (!conversation->prompt.size)
    return ng_fail(conversation->session, NG_BAD_ARGUMENT, "the prompt is empty");
  if (conversation->dry_run) {
    *conversation->dry_run = room;
    return NG_CONTEXT_OVERFLOW;
  }
  int status = ng_protocol.feed(conversation, turn);
  if (status)
    return status;
  ng_buffer_clear(&conversation->sequence.pending);
  ng_protocol.keep(conversation, turn);
  conversation->has_turns = true;
  conversation->queued = 0;
  if (!ng_protocol.answer(conversation, turn, room) && !conversation->decoder.text.failed &&
      !conversation->decoder.ids.failed && !conversation->prompt.failed &&
      !conversation->parts.report.failed && !conversation->sequence.pending.failed)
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
  const struct ng_offer *offer = &conversation->offer;
  int status = plan(conversation, &turn);
  decoder->reports =
      ng_model.description.writes_text ? offer->declared.count : !offer->schema.tools;
  if (status == NG_CONTEXT_OVERFLOW && ng_protocol.refuse) {
    ng_start_answer(decoder, turn.options);
    ng_start_parts(&conversation->parts);
    decoder->ending = NG_ENDED_BY_CONTEXT;
    ng_protocol.refuse(conversation);
    if (decoder->text.failed || conversation->parts.report.failed)
      return ng_out_of_memory(session);
  } else if (status || (status = feed_and_answer(conversation, &turn))) {
    return status;
  } else {
    record(conversation, &(struct ng_turn){role, .text = text});
    ng_record_answer(&conversation->history, role == NG_OPENING ? text : "", &decoder->result);
  }
  decoder->result.report = ng_buffer_text(&conversation->parts.report, NULL);
  ng_describe_answer(conversation, answer);
  if (decoder->reports && decoder->ending != NG_ENDED_BY_CALLBACK)
    ng_call_back(decoder, conversation->parts.report.data, conversation->parts.report.size);
  /* A continued message that a stop string ended has that string among its tokens. It cannot be
   * rendered anew by itself, so the conversation is rebuilt from its messages. */
  return role == NG_OPENING && decoder->ending == NG_ENDED_BY_STOP
             ? ng_reread_history(session, NULL)
             : status;
}

int ng_prepare(ng_session *session) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_turn turn = {NG_PREFIX, .text = ""};
  int status = plan(conversation, &turn);
  if (!status && !ng_position(session)) {
    status = ng_protocol.feed(conversation, &turn);
    /* The first turn will find the prefix in the KV cache. */
    ng_restart(&conversation->sequence, 0, NG_HEAD_NONE);
  }
  return status < 0 ? status : (int)ng_count(&conversation->prompt);
}

int ng_add_message(ng_session *session, int from_assistant, const char *text) {
  return add(session, (struct ng_turn){from_assistant ? NG_ASSISTANT : NG_USER, .text = text});
}

int ng_add_system(ng_session *session, const char *text) {
  return add(session, (struct ng_turn){NG_SYSTEM, .text = text});
}

bool ng_are_calls(const struct ng_json *list) {
  if (!list || list->type != NG_JSON_ARRAY)
    return false;
  for (const struct ng_json *call = list->first; call; call = call->next)
    if (!ng_is_text(ng_json_get(call, "name")) || !ng_json_get(call, "arguments"))
      return false;
  return list->size;
}

int ng_add_calls(ng_session *session, const char *text, const char *calls) {
  struct ng_json_document list = ng_json_parse(calls ? calls : "", calls ? strlen(calls) : 0);
  int status = ng_are_calls(list.root)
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
