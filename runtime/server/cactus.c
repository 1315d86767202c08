/* POST /complete and /reset, the protocol of Cactus Compute's own server for Needle. All clients
 * share one lasting conversation, whose settings are the server's flags. */
#include "../support/names.h"
#include "openai.h"

/* Refuses the fields that would change an answer at the other endpoints. Those of sampling change
 * nothing where both the server and the request are greedy. */
static int check_fields(ng_session *session, const struct ng_json *request, float temperature) {
  const struct ng_json *asked = ng_given(request, "temperature");
  size_t zero = 0;
  bool greedy = temperature == 0 && (!asked || ng_read_whole(asked, 0, 0, &zero));
  for (const struct ng_json *field = request->first; field && !greedy; field = field->next)
    if (field->type != NG_JSON_NULL &&
        ng_is_listed(field->key, "temperature top_k top_p min_p seed"))
      return ng_fail(session, NG_UNSUPPORTED, "%s is not supported" NG_TURN_ADVICE, field->key);
  return ng_check_fields(session, request, NG_IN_TURN);
}

void ng_serve_complete(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  const struct ng_json *input = ng_json_get(job->request.root, "input");
  if (!ng_is_text(input)) {
    ng_send_failure(
        job, session,
        ng_fail(session, NG_BAD_ARGUMENT, "the body must be {\"input\":\"...\"}, with no NUL"));
    return;
  }
  ng_query query = server->query;
  const ng_result *result = ng_last_result(session);
  struct ng_buffer body = {0};
  query.text = input->text;
  query.interrupt = ng_is_unwanted;
  query.user = job;
  int status = check_fields(session, job->request.root, query.options.temperature);
  bool asked = !status && !(status = ng_load_turn_settings(session, job->request.root, &query));
  if (asked && !(status = ng_ask(session, &query)) && server->schema && result->truncated)
    status = ng_fail(session, NG_BAD_ARGUMENT, "the answer was cut before its value was whole");
  if (status &&
      !(asked && result->report)) { /* Needle's own JSON answer reports an overflow itself. */
    ng_send_failure(job, session, status);
    return;
  }
  if (server->schema && result->overruled_count)
    ng_buffer_add(&job->overruled, ng_overruled(session));
  if (result->dropped_messages)
    ng_json_print(&job->dropped_messages, "%u", result->dropped_messages);
  if (server->schema && !result->report)
    ng_buffer_add(&body, result->text);
  else
    ng_write_answer(&body, result, &query);
  ng_send(job, ng_http_status(status), false, &body);
  free(body.data);
}

void ng_serve_reset(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  static char done[] = "{\"success\":true}";
  (void)server;
  ng_reset(session);
  ng_send(job, 200, false, &(struct ng_buffer){done, .size = sizeof done - 1});
}
