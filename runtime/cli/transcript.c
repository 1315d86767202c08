#include "transcript.h"

#include "cli.h"

#define SEPARATOR ",\n"

static struct ng_buffer *start_message(struct ng_transcript *transcript) {
  ng_buffer_add(&transcript->messages, SEPARATOR);
  transcript->last = transcript->messages.size;
  return &transcript->messages;
}

static void add_result(struct ng_transcript *transcript, const struct ng_json *call,
                       const char *text) {
  const struct ng_json *id = ng_json_get(call, "id");
  ng_json_print(start_message(transcript), "{\"role\":\"tool\",\"tool_call_id\":%q,\"content\":%q}",
                ng_is_text(id) ? id->text : "", text);
}

static void add_results(struct ng_transcript *transcript, const struct ng_json *call,
                        const struct ng_json *item) {
  for (; item; item = item->next, call = call->next) {
    struct ng_buffer text = {0};
    ng_json_write_spaced(&text, item, 0);
    add_result(transcript, call, ng_buffer_text(&text, ""));
    free(text.data);
  }
}

void ng_transcribe_system(struct ng_transcript *transcript, const char *text) {
  ng_buffer_clear(&transcript->system);
  if (text)
    ng_json_print(&transcript->system, "{\"role\":\"system\",\"content\":%q}", text);
}

void ng_transcribe_user(struct ng_transcript *transcript, const char *text) {
  const char *written = ng_buffer_text(&transcript->messages, "") + transcript->last;
  struct ng_json_document last = ng_json_parse(written, strlen(written));
  struct ng_json_document result = ng_json_parse(text, strlen(text));
  const struct ng_json *calls = ng_json_get(last.root, "tool_calls"), *json = result.root;
  if (!calls || !calls->first || !json)
    ng_json_print(start_message(transcript), "{\"role\":\"user\",\"content\":%q}", text);
  else if (json->type == NG_JSON_ARRAY && json->size == calls->size &&
           (json->size > 1 || ng_describe()->joins_results))
    add_results(transcript, calls->first, json->first);
  else
    add_result(transcript, calls->first, text);
  ng_json_free(&last);
  ng_json_free(&result);
}

/* A call's place in the transcript serves as its id. */
static void add_calls(struct ng_buffer *out, const struct ng_json *calls) {
  ng_buffer_add(out, ",\"tool_calls\":[");
  for (const struct ng_json *call = calls->first; call; call = call->next) {
    struct ng_buffer arguments = {0};
    ng_json_write(&arguments, ng_json_get(call, "arguments"));
    ng_json_print(out,
                  "{\"id\":\"call_%u\",\"type\":\"function\","
                  "\"function\":{\"name\":%j,\"arguments\":%q}}%s",
                  out->size, ng_json_get(call, "name"), ng_buffer_text(&arguments, "{}"),
                  call->next ? "," : "]");
    free(arguments.data);
  }
}

void ng_transcribe_answer(struct ng_transcript *transcript, const char *text, bool may_be_report) {
  struct ng_json_document report = ng_json_parse(text, may_be_report ? strlen(text) : 0);
  const struct ng_json *calls = ng_json_get(report.root, "function_calls"),
                       *said = ng_json_get(report.root, "text");
  struct ng_buffer *out = start_message(transcript);
  if (calls)
    text = said ? said->text : "";
  ng_json_print(out, "{\"role\":\"assistant\",\"content\":%q", text);
  if (calls && calls->first)
    add_calls(out, calls);
  ng_buffer_add(out, "}");
  ng_json_free(&report);
}

void ng_rewind_transcript(struct ng_transcript *transcript, const struct ng_transcript *earlier) {
  transcript->last = earlier->last;
  transcript->messages.size = earlier->messages.size;
  transcript->messages.failed = false;
  ng_buffer_add(&transcript->messages, "");
}

char *ng_write_transcript(const struct ng_transcript *transcript) {
  const char *system = ng_buffer_text(&transcript->system, NULL);
  const char *messages = ng_buffer_text(&transcript->messages, "");
  struct ng_buffer list = {0};
  ng_json_print(&list, system ? "[\n%s" : "[", system);
  ng_json_print(&list, "%s\n]\n", messages + (!system && *messages)); /* past the first comma */
  if (list.failed || transcript->system.failed || transcript->messages.failed)
    ng_cli_exit(1, "out of memory");
  return list.data;
}

bool ng_read_transcript(struct ng_transcript *transcript, const struct ng_json *list) {
  if (!list || list->type != NG_JSON_ARRAY)
    return false;
  const struct ng_json *first = list->first;
  for (const struct ng_json *message = first; message; message = message->next)
    if (!ng_is_text(ng_json_get(message, "role")))
      return false;
  const struct ng_json *role = ng_json_get(first, "role");
  if (first &&
      (ng_json_is_in_any_case(role, "system") || ng_json_is_in_any_case(role, "developer"))) {
    ng_json_write(&transcript->system, first);
    first = first->next;
  }
  for (const struct ng_json *message = first; message; message = message->next)
    ng_json_write(start_message(transcript), message);
  return true;
}
