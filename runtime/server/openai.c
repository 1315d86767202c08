/* POST /v1/chat/completions: the answer, whole or as a stream of events. */
#include "serve.h"

#include <time.h>

enum { MAX_STOPS = 64, MAX_STOP_BYTES = 256 };

struct reply {
  struct ng_job *job;
  size_t number, created;
  bool streams, is_text, begun, stopped;
  const struct ng_json *stops[MAX_STOPS + 1];
  struct ng_buffer content, out;
  size_t shown; /* of the content, in a stream */
};

static void open_object(struct reply *reply) {
  ng_json_print(&reply->out,
                "%s{\"id\":\"chatcmpl-%u-%u\",\"object\":\"chat.completion%s\",\"created\":%u,"
                "\"model\":%q,\"choices\":[",
                reply->streams ? "data: " : "", reply->created, reply->number,
                reply->streams ? ".chunk" : "", reply->created, ng_describe()->name);
}

/* Opens a choice with the content up to `end`. */
static void open_choice(struct reply *reply, size_t end) {
  open_object(reply);
  ng_json_print(&reply->out, "{\"index\":0,%q:{%s\"content\":%b",
                reply->streams ? "delta" : "message", reply->begun ? "" : "\"role\":\"assistant\",",
                (char *)reply->content.data + reply->shown, end - reply->shown);
  reply->shown = end;
  reply->begun = true;
}

static bool flush(struct reply *reply) {
  bool wanted = ng_send(reply->job, 200, reply->streams, reply->out.size ? &reply->out : NULL);
  ng_buffer_clear(&reply->out);
  return wanted;
}

/* How much of the content cannot be part of a stop string. Cuts the content at a whole one. */
static size_t settled_content(struct reply *reply) {
  const char *text = reply->content.data;
  size_t size = reply->content.size, settled = size;
  for (size_t at = reply->shown; at < size; at++)
    for (const struct ng_json *const *stop = reply->stops; *stop; stop++) {
      bool whole = (*stop)->size <= size - at;
      if (memcmp(text + at, (*stop)->text, whole ? (*stop)->size : size - at) != 0)
        continue;
      if ((reply->stopped = whole))
        return reply->content.size = at;
      settled = at < settled ? at : settled;
    }
  return settled;
}

static int take_piece(const char *text, size_t size, void *user) {
  struct reply *reply = user;
  ng_buffer_append(&reply->content, text, reply->is_text ? size : 0);
  size_t settled = reply->content.failed ? 0 : settled_content(reply);
  if (reply->streams && settled > reply->shown) {
    open_choice(reply, settled);
    ng_buffer_add(&reply->out, "},\"finish_reason\":null}]}\n\n");
  }
  return !flush(reply) || reply->stopped;
}

static void write_calls(struct reply *reply, const struct ng_json *calls) {
  struct ng_buffer *out = &reply->out, arguments = {0};
  size_t index = 0;
  for (const struct ng_json *call = calls->first; call; call = call->next, index++) {
    ng_buffer_clear(&arguments);
    ng_json_write(&arguments, call->first->next);
    ng_json_print(out,
                  "%s{\"index\":%u,\"id\":\"call_%u_%u_%u\",\"type\":\"function\",\"function\":{"
                  "\"name\":%j,\"arguments\":%b}}%s",
                  index ? "," : ",\"tool_calls\":[", index, reply->created, reply->number, index,
                  call->first, (char *)arguments.data, arguments.size, call->next ? "" : "]");
    out->failed |= arguments.failed;
  }
  free(arguments.data);
}

static void finish(struct reply *reply, const ng_session *session, const ng_answer *answer,
                   bool counts) {
  struct ng_buffer *out = &reply->out;
  struct ng_json_document needle =
      reply->is_text ? (struct ng_json_document){0} : ng_json_parse(answer->text, answer->size);
  const struct ng_json *calls = ng_json_get(needle.root, "function_calls");
  open_choice(reply, reply->content.size);
  if (calls)
    write_calls(reply, calls);
  const char *reason = reply->stopped || answer->ending == NG_ENDED_BY_MODEL ? "stop" : "length";
  ng_json_print(out, "},\"finish_reason\":%q}]", calls && calls->size ? "tool_calls" : reason);
  if (calls)
    ng_json_print(out, ",\"needle\":%s", answer->text);
  if (reply->streams && counts) {
    ng_buffer_add(out, "}\n\n");
    open_object(reply);
    ng_buffer_add(out, "]");
  }
  if (ng_was_overruled(session))
    ng_json_print(out, ",\"overruled\":%s", ng_overruled(session));
  if (!reply->streams || counts)
    ng_json_print(out,
                  ",\"usage\":{\"prompt_tokens\":%u,\"completion_tokens\":%u,\"total_tokens\":%u}",
                  answer->prompt_count, answer->count, answer->prompt_count + answer->count);
  ng_buffer_add(out, reply->streams ? "}\n\ndata: [DONE]\n\n" : "}");
  out->failed |= reply->content.failed || needle.error;
  flush(reply);
  ng_json_free(&needle);
}

static int read_stops(ng_session *session, struct reply *reply, const struct ng_json *stop) {
  bool list = stop && stop->type == NG_JSON_ARRAY;
  size_t count = 0;
  for (stop = list ? stop->first : stop; stop; stop = list ? stop->next : NULL) {
    if (count == MAX_STOPS || !ng_is_text(stop) || stop->size > MAX_STOP_BYTES)
      return ng_fail(session, NG_BAD_ARGUMENT, "stop must be up to %d strings, of up to %d bytes",
                     MAX_STOPS, MAX_STOP_BYTES);
    if (stop->size)
      reply->stops[count++] = stop;
  }
  return NG_OK;
}

void ng_serve_openai(struct ng_job *job, const struct ng_server *server) {
  static size_t count;
  const struct ng_json *request = job->request.root;
  struct reply reply = {job, ++count, (size_t)time(NULL),
                        .streams = ng_json_is_true(ng_given(request, "stream"))};
  ng_options options = server->options;
  ng_answer answer = {0};
  options.callback = take_piece;
  options.user = &reply;
  int status = read_stops(server->stateless, &reply, ng_given(request, "stop"));
  if (!status)
    status = ng_load_settings(server, request, &options, &reply.is_text);
  reply.is_text |= !ng_describe()->reports;
  ng_buffer_add(&reply.content, "");
  if (status || (status = ng_answer_messages(server, request, &options, &answer)))
    ng_send_failure(job, server->stateless, status);
  else
    finish(&reply, server->stateless, &answer,
           ng_json_is_true(ng_given(ng_given(request, "stream_options"), "include_usage")));
  NG_FREE(reply.content.data, reply.out.data);
}
