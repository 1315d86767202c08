/* Makes room for a query with `truncate`, by dropping the oldest messages of its conversation.
 *
 * Messages go in whole groups. A group is a turn: a user's message and all that follows it before
 * the next one. The last turn may be the one that is being answered, as in a loop of tool calls.
 * Then its question stays, and its groups are each round of calls with their results. System
 * messages always stay.
 *
 * Only the chat template knows how many tokens a message takes. So the query is tried as a dry run,
 * which writes the prompt but computes nothing, and a binary search finds how many groups to drop.
 */
#include "conversation.h"

enum { USUAL_ANSWER = 512 };

struct truncation {
  ng_session *session;
  const ng_query *query;
  ng_turn_taker *take_turn;
  const struct ng_json *first;    /* message */
  const struct ng_json *question; /* the user's message that is being answered, if it is listed */
  int status;                     /* of the last dry run */
};

/* Writes the list without its first `groups` groups, and returns how many messages that drops.
 * With `groups` SIZE_MAX, it returns instead how many groups may be dropped. */
static size_t write_rest(const struct truncation *truncation, size_t groups,
                         struct ng_buffer *out) {
  size_t group = 0, dropped = 0;
  bool begun = false, in_last_turn = false, after_result = false;
  for (const struct ng_json *message = truncation->first; message; message = message->next) {
    bool stays = ng_is_system(message);
    if (!stays) {
      group += (begun && ng_has_role(message, "user")) ||
               (in_last_turn && after_result && ng_has_role(message, "assistant"));
      begun = true;
      after_result = ng_has_role(message, "tool");
    }
    in_last_turn |= message == truncation->question;
    if (stays || message == truncation->question || group >= groups)
      ng_json_print(out, out->size ? ",%j" : "[%j", message);
    else
      dropped++;
  }
  ng_buffer_add(out, out->size ? "]" : "[]");
  return groups == SIZE_MAX
             ? group + (begun && truncation->query->kind == NG_ASK_TEXT && !truncation->question)
             : dropped;
}

/* Takes the turn without the first `groups` groups. */
static int take_without(const struct truncation *truncation, size_t groups) {
  ng_session *session = truncation->session;
  ng_query query = *truncation->query;
  struct ng_buffer rest = {0};
  size_t dropped = groups ? write_rest(truncation, groups, &rest) : 0;
  int status = rest.failed ? ng_out_of_memory(session) : NG_OK;
  if (!status && groups && query.kind == NG_ASK_MESSAGES)
    query.text = rest.data;
  else if (!status && groups)
    status = ng_load_state(session, rest.data, rest.size);
  if (!status && !(status = truncation->take_turn(session, &query)))
    session->conversation->decoder.result.dropped_messages = dropped;
  free(rest.data);
  return status;
}

/* Returns the tokens that would be left for the answer, or 0 if the turn would fail. */
static size_t room_without(struct truncation *truncation, size_t groups) {
  ng_session *session = truncation->session;
  struct ng_checkpoint checkpoint;
  size_t room = 0;
  session->conversation->dry_run = &room;
  if (!(truncation->status = ng_start_checkpoint(session, &checkpoint)))
    truncation->status = take_without(truncation, groups);
  session->conversation->dry_run = NULL;
  ng_end_checkpoint(session, &checkpoint, NG_INTERRUPTED); /* Any failing status rolls back. */
  return room;
}

/* Returns how many groups to drop, so that `wanted` tokens are left, or half of what dropping
 * every group would leave if that is less. */
static size_t choose_groups(struct truncation *truncation, size_t room, size_t wanted) {
  struct ng_buffer unused = {.failed = true}; /* A failed buffer discards what is written. */
  size_t too_few = 0, enough = write_rest(truncation, SIZE_MAX, &unused);
  size_t most_room = room_without(truncation, enough);
  wanted = smaller(wanted, (most_room + 1) / 2);
  if (!most_room)
    return enough; /* for the error to be about what cannot be dropped */
  if (room >= wanted)
    return 0;
  /* All that stays must be computed again, so a session drops enough for several more turns. */
  if (truncation->query->kind != NG_ASK_MESSAGES)
    wanted += most_room / 4;
  while (too_few + 1 < enough) {
    size_t middle = (too_few + enough) / 2;
    *(room_without(truncation, middle) >= wanted ? &enough : &too_few) = middle;
  }
  return enough;
}

int ng_take_truncated(ng_session *session, const ng_query *query, ng_turn_taker *take_turn) {
  struct truncation truncation = {session, query, .take_turn = take_turn};
  size_t limit = query->options.max_tokens, context = ng_model.description.context;
  size_t wanted = limit && limit != NG_DEFAULT_LIMIT ? smaller(limit, context / 2)
                                                     : smaller(USUAL_ANSWER, context / 4);
  size_t room = room_without(&truncation, 0);
  /* Any other error than an overflow is for the caller to see, even in a message that would go. */
  if (room >= wanted || (!room && truncation.status != NG_CONTEXT_OVERFLOW))
    return take_turn(session, query);
  const char *text = query->kind == NG_ASK_MESSAGES ? query->text : ng_messages(session);
  if (!text)
    return NG_OUT_OF_MEMORY;
  struct ng_json_document list = ng_json_parse(text, strlen(text));
  truncation.first = list.root ? list.root->first : NULL;
  if (query->kind != NG_ASK_TEXT || session->conversation->history.call_ids.size)
    for (const struct ng_json *message = truncation.first; message; message = message->next)
      truncation.question = ng_has_role(message, "user") ? message : truncation.question;
  int status = take_without(&truncation, choose_groups(&truncation, room, wanted));
  ng_json_free(&list);
  return status;
}
