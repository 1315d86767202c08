/* POST /v1/chat/completions: the answer, whole or as a stream of events. */
#include "../conversation/conversation.h"
#include "serve.h"

#include <stdatomic.h>
#include <time.h>

enum { MAX_STOPS = 64, MAX_STOP_BYTES = 256 };

struct reply {
  struct ng_job *job;
  size_t number, created;
  bool streams, begun, stopped;
  const struct ng_json *stops[MAX_STOPS + 1];
  struct ng_buffer content, out;
  size_t shown; /* of the content, in a stream */
  size_t calls; /* that a stream has opened */
};

static void open_object(struct reply *reply) {
  ng_json_print(&reply->out,
                "%s{\"id\":\"chatcmpl-%u-%u\",\"object\":\"chat.completion%s\",\"created\":%u,"
                "\"model\":%q,\"choices\":[",
                reply->streams ? "data: " : "", reply->created, reply->number,
                reply->streams ? ".chunk" : "", reply->created, ng_describe()->name);
}

/* Opens a choice's message, or its delta. */
static void open_choice(struct reply *reply) {
  open_object(reply);
  ng_json_print(&reply->out, "{\"index\":0,%q:{%s", reply->streams ? "delta" : "message",
                reply->begun ? "" : "\"role\":\"assistant\",");
  reply->begun = true;
}

static void close_delta(struct reply *reply) {
  ng_buffer_add(&reply->out, "},\"finish_reason\":null}]}\n\n");
}

static void write_content(struct reply *reply, size_t end) {
  ng_json_print(&reply->out, "\"content\":%b", (char *)reply->content.data + reply->shown,
                end - reply->shown);
  reply->shown = end;
}

static void write_call(struct reply *reply, const char *name, size_t size, const char *arguments) {
  ng_json_print(&reply->out,
                "{\"index\":%u,\"id\":\"call_%u_%u_%u\",\"type\":\"function\",\"function\":{"
                "\"name\":%b,\"arguments\":%q}}",
                reply->calls, reply->created, reply->number, reply->calls, name, size, arguments);
  reply->calls++;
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

static void stream_content(struct reply *reply, size_t end) {
  if (!reply->streams || end <= reply->shown)
    return;
  open_choice(reply);
  write_content(reply, end);
  close_delta(reply);
}

static void stream_other(struct reply *reply, int event, const char *text, size_t size) {
  open_choice(reply);
  if (event == NG_EVENT_THOUGHT) {
    ng_json_print(&reply->out, "\"reasoning_content\":%b", text, size);
  } else {
    ng_buffer_add(&reply->out, "\"tool_calls\":[");
    if (event == NG_EVENT_CALL)
      write_call(reply, text, size, "");
    else
      ng_json_print(&reply->out, "{\"index\":%u,\"function\":{\"arguments\":%b}}", reply->calls - 1,
                    text, size);
    ng_buffer_add(&reply->out, "]");
  }
  close_delta(reply);
}

static int take_event(int event, const char *text, size_t size, void *user) {
  struct reply *reply = user;
  if (event == NG_EVENT_TEXT) {
    ng_buffer_append(&reply->content, text, size);
    stream_content(reply, reply->content.failed ? 0 : settled_content(reply));
  } else if (reply->streams) {
    stream_content(reply, reply->content.size);
    stream_other(reply, event, text, size);
  }
  return !flush(reply) || reply->stopped;
}

static int take_piece(const char *text, size_t size, void *reply) {
  return ng_is_unwanted(text, size, ((struct reply *)reply)->job);
}

static void write_calls(struct reply *reply, const struct ng_json *calls) {
  struct ng_buffer arguments = {0};
  for (const struct ng_json *call = calls->first; call; call = call->next) {
    ng_buffer_clear(&arguments);
    ng_json_write(&arguments, call->first->next);
    ng_buffer_add(&reply->out, reply->calls ? "," : ",\"tool_calls\":[");
    write_call(reply, call->first->text, call->first->size, ng_buffer_text(&arguments, ""));
    ng_buffer_add(&reply->out, call->next ? "" : "]");
    reply->out.failed |= arguments.failed;
  }
  free(arguments.data);
}

/* `report` is the answer's JSON, if it is that. */
static void finish_choice(struct reply *reply, const ng_session *session, const ng_answer *answer,
                          const struct ng_json *report) {
  const struct ng_json *calls = ng_json_get(report, "function_calls");
  bool called = calls && calls->size;
  open_choice(reply);
  if (called && !reply->content.size && !ng_describe()->reports)
    ng_buffer_add(&reply->out, "\"content\":null");
  else
    write_content(reply, reply->content.size);
  if (!reply->streams && *ng_reasoning(session))
    ng_json_print(&reply->out, ",\"reasoning_content\":%q", ng_reasoning(session));
  if (!reply->streams && called)
    write_calls(reply, calls);
  const char *reason = called ? "tool_calls" : "stop";
  bool whole = reply->stopped || answer->ending == NG_ENDED_BY_MODEL;
  ng_json_print(&reply->out, "},\"finish_reason\":%q}]", whole ? reason : "length");
  if (report && ng_describe()->reports)
    ng_json_print(&reply->out, ",\"needle\":%s", answer->text);
}

static void finish(struct reply *reply, const ng_session *session, const ng_answer *answer,
                   bool counts) {
  const struct ng_offer *offer = &session->conversation->offer;
  struct ng_buffer *out = &reply->out;
  struct ng_json_document report = {0};
  if (ng_describe()->reports && offer->schema.tools) { /* its value comes whole */
    ng_buffer_add(&reply->content, answer->text);
    settled_content(reply);
  } else if (ng_describe()->reports || offer->declared.count) {
    report = ng_json_parse(answer->text, answer->size);
  }
  finish_choice(reply, session, answer, report.root);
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
  out->failed |= reply->content.failed || report.error;
  flush(reply);
  ng_json_free(&report);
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

/* Checks each message's fields. A last one from the assistant is continued, unless the request asks
 * for a new one. */
static int check_messages(ng_session *session, const struct ng_json *request, bool *resumes) {
  const struct ng_json *resume = ng_given(request, "continue_final_message"),
                       *fresh = ng_given(request, "add_generation_prompt"),
                       *messages = ng_given(request, "messages"), *last = NULL;
  int status = NG_OK;
  for (const struct ng_json *message = messages ? messages->first : NULL; message && !status;
       message = message->next)
    status = ng_check_fields(session, last = message, NG_IN_MESSAGE);
  *resumes = ng_json_is(ng_json_get(last, "role"), "assistant") && !ng_json_is_false(resume) &&
             !ng_json_is_true(fresh);
  if (!status && !*resumes && (ng_json_is_true(resume) || ng_json_is_false(fresh)))
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "continue_final_message: true and add_generation_prompt: false need a last "
                   "message from the assistant, and may not disagree");
  return status;
}

void ng_serve_openai(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  static atomic_size_t count;
  const struct ng_json *request = job->request.root;
  struct reply reply = {job, ++count, (size_t)time(NULL),
                        .streams = ng_json_is_true(ng_given(request, "stream"))};
  ng_options options = server->settings.options;
  ng_answer answer = {0};
  bool resumes = false;
  options.callback = take_piece;
  options.user = &reply;
  ng_set_listener(session, take_event, &reply);
  ng_buffer_add(&reply.content, "");
  int status = read_stops(session, &reply, ng_given(request, "stop"));
  if (!status)
    status = ng_load_settings(session, server, request, &options);
  if (!status)
    status = check_messages(session, request, &resumes);
  if (!status)
    status = ng_answer_messages(session, ng_given(request, "messages"), server->system, resumes,
                                &options, &answer);
  if (status)
    ng_send_failure(job, session, status);
  else
    finish(&reply, session, &answer,
           ng_json_is_true(ng_given(ng_given(request, "stream_options"), "include_usage")));
  NG_FREE(reply.content.data, reply.out.data);
}
