/* POST /v1/choose: classification with ng_choose. OpenAI's API has no such endpoint. The question
 * is `input`, a text, or `messages` as for a chat completion; it starts a new conversation. */
#include "../support/names.h"
#include "openai.h"

/* Checks the request, and stores its choices. */
static int read_request(ng_session *session, const struct ng_json *request, const char **choices,
                        size_t *count) {
  const struct ng_json *list = ng_given(request, "choices"), *input = ng_given(request, "input");
  if (input ? !ng_is_text(input) || ng_given(request, "messages") : !ng_given(request, "messages"))
    return ng_fail(session, NG_BAD_ARGUMENT, "give either input, as a string, or messages");
  for (const struct ng_json *field = request->first; field; field = field->next)
    if (field->type != NG_JSON_NULL && !ng_is_listed(field->key, "input messages choices model"))
      return ng_fail(session, NG_UNSUPPORTED, "%.60s is not supported", field->key);
  bool valid = list && list->type == NG_JSON_ARRAY && list->size <= NG_MAX_CHOICES;
  for (const struct ng_json *item = valid ? list->first : NULL; item && valid; item = item->next)
    if ((valid = ng_is_text(item)))
      choices[(*count)++] = item->text;
  return valid ? NG_OK
               : ng_fail(session, NG_BAD_ARGUMENT, "choices must be a list of up to %d strings",
                         NG_MAX_CHOICES);
}

void ng_serve_choose(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  const struct ng_json *request = job->request.root;
  const char *choices[NG_MAX_CHOICES];
  size_t count = 0;
  struct ng_buffer messages = {0}, out = {0};
  ng_query query = server->query;
  query.kind = NG_ASK_MESSAGES;
  query.interrupt = ng_is_unwanted;
  query.user = job;
  int status = read_request(session, request, choices, &count);
  if (!status) {
    if (ng_given(request, "input"))
      ng_json_print(&messages, "[{\"role\":\"user\",\"content\":%j}]", ng_given(request, "input"));
    else
      ng_json_write(&messages, ng_given(request, "messages"));
    query.text = messages.data;
    /* The slot may still have the tools of an earlier request. */
    status = messages.failed ? ng_out_of_memory(session) : ng_set_tools(session, server->tools);
  }
  if (!status && !(status = ng_write_choice(&out, session, &query, choices, count)) && out.failed)
    status = ng_out_of_memory(session);
  if (status)
    ng_send_failure(job, session, status);
  else
    ng_send(job, 200, false, &out);
  NG_FREE(messages.data, out.data);
}
