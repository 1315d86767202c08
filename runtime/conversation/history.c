/* Records a conversation's messages as JSON text; see history.h. */
#include "history.h"

#include "../model/interface.h"

#define SEPARATOR ",\n"
#define USER SEPARATOR "{\"role\":\"user\""

static void add_system(struct ng_buffer *out, const char *text) {
  ng_json_print(out, "{\"role\":\"system\",\"content\":%q}", text);
}

/* An endless conversation keeps at least this many bytes of messages, and at most twice as many. */
#ifdef NG_BARE
enum { KEPT_BYTES = 1 << 10 };
#else
enum { KEPT_BYTES = 128 << 10 };
#endif

void ng_start_history(struct ng_history *history, const char *system) {
  ng_buffer_clear(&history->system);
  ng_buffer_clear(&history->messages);
  ng_buffer_clear(&history->call_ids);
  if (system)
    add_system(&history->system, system);
}

/* Starts a message other than a result, after which the earlier calls stay unanswered for good.
 * An endless conversation's oldest turns are dropped here. */
static struct ng_buffer *start_message(struct ng_history *history) {
  struct ng_buffer *messages = &history->messages;
  if (ng_model.description.endless && !history->keeps_all &&
      messages->size > 2 * (size_t)KEPT_BYTES) {
    const char *end = (char *)messages->data + messages->size,
               *turn = strstr(end - KEPT_BYTES, USER);
    ng_buffer_keep_last(messages, turn ? (size_t)(end - turn) : 0);
  }
  ng_buffer_clear(&history->call_ids);
  ng_buffer_add(messages, SEPARATOR);
  return messages;
}

static void record_message(struct ng_history *history, const struct ng_json *message, bool first) {
  const struct ng_json *calls = ng_given(message, "tool_calls");
  if (first && ng_is_system(message)) {
    ng_buffer_clear(&history->system);
    ng_json_write(&history->system, message);
    return;
  }
  ng_json_write(start_message(history), message);
  for (const struct ng_json *call = calls ? calls->first : NULL; call; call = call->next) {
    const struct ng_json *id = ng_json_get(call, "id");
    ng_buffer_add_string(&history->call_ids, ng_is_text(id) ? id->text : "");
  }
}

void ng_record_list(struct ng_history *history, const struct ng_json *first,
                    const struct ng_json *left_out) {
  for (const struct ng_json *message = first; message; message = message->next)
    if (message != left_out)
      record_message(history, message, message == first);
}

void ng_record_system(struct ng_history *history, const char *text) {
  add_system(start_message(history), text);
}

void ng_record_result(struct ng_history *history, const char *text) {
  struct ng_buffer *ids = &history->call_ids;
  const char *id = ng_buffer_text(ids, "");
  ng_json_print(&history->messages,
                SEPARATOR "{\"role\":\"tool\",\"tool_call_id\":%q,\"content\":%q}", id, text);
  ng_buffer_keep_last(ids, ids->size - smaller(strlen(id) + 1, ids->size));
}

void ng_record_user(struct ng_history *history, const char *text) {
  size_t calls = ng_count_strings(&history->call_ids);
  struct ng_json_document result = ng_json_parse(text, calls ? strlen(text) : 0);
  const struct ng_json *json = result.root;
  if (!json) {
    ng_json_print(start_message(history), "{\"role\":\"user\",\"content\":%q}", text);
  } else if (json->type == NG_JSON_ARRAY && json->size == calls &&
             (calls > 1 || ng_model.description.joins_results)) {
    for (const struct ng_json *item = json->first; item; item = item->next) {
      struct ng_buffer written = {0};
      ng_json_write_spaced(&written, item, 0);
      ng_record_result(history, ng_buffer_text(&written, ""));
      history->messages.failed |= written.failed;
      free(written.data);
    }
  } else {
    ng_record_result(history, text);
  }
  ng_json_free(&result);
}

static void open_answer(struct ng_history *history, const char *start, const char *text) {
  struct ng_buffer whole = {0};
  ng_json_print(&whole, "%s%s", start, text);
  ng_json_print(start_message(history), "{\"role\":\"assistant\",\"content\":%q",
                ng_buffer_text(&whole, ""));
  history->messages.failed |= whole.failed;
  free(whole.data);
}

/* Appends a call to the open message. Its offset in the history serves as its id. */
static void add_call(struct ng_history *history, ng_call call) {
  struct ng_buffer *out = &history->messages;
  char id[32];
  ng_buffer_add(out, history->call_ids.size ? "," : ",\"tool_calls\":[");
  snprintf(id, sizeof id, "call_%zu", out->size);
  ng_json_print(out,
                "{\"id\":%q,\"type\":\"function\",\"function\":{\"name\":%q,\"arguments\":%q}}", id,
                call.name, call.arguments);
  ng_buffer_add_string(&history->call_ids, id);
}

static void close_answer(struct ng_history *history) {
  ng_buffer_add(&history->messages, history->call_ids.size ? "]}" : "}");
  history->messages.failed |= history->call_ids.failed;
}

void ng_record_answer(struct ng_history *history, const char *start, const ng_result *result) {
  open_answer(history, start, result->text);
  for (size_t i = 0; i < result->call_count; i++)
    add_call(history, result->calls[i]);
  for (size_t i = 0; i < result->suppressed_count && !ng_model.description.writes_text; i++)
    ng_json_print(&history->messages, "%s{\"name\":%q,\"arguments\":%s}%s",
                  i ? "," : ",\"suppressed_calls\":[", result->suppressed_calls[i].name,
                  result->suppressed_calls[i].arguments,
                  i + 1 < result->suppressed_count ? "" : "]");
  close_answer(history);
}

void ng_record_calls(struct ng_history *history, const char *text, const struct ng_json *calls) {
  struct ng_buffer arguments = {0};
  open_answer(history, "", text);
  for (const struct ng_json *call = calls ? calls->first : NULL; call; call = call->next) {
    const struct ng_json *name = ng_json_get(call, "name");
    ng_buffer_clear(&arguments);
    if (ng_json_get(call, "arguments"))
      ng_json_write(&arguments, ng_json_get(call, "arguments"));
    add_call(history,
             (ng_call){ng_is_text(name) ? name->text : "", ng_buffer_text(&arguments, "{}")});
    history->messages.failed |= arguments.failed;
  }
  close_answer(history);
  free(arguments.data);
}

void ng_write_history(const struct ng_history *history, const char *system, struct ng_buffer *out) {
  const char *messages = ng_buffer_text(&history->messages, "");
  bool opened = system || history->system.size;
  ng_buffer_add(out, opened ? "[\n" : "[");
  if (system)
    add_system(out, system);
  else
    ng_buffer_add(out, ng_buffer_text(&history->system, ""));
  ng_json_print(out, "%s\n]\n", messages + (!opened && *messages)); /* past the first comma */
  out->failed |= history->system.failed || history->messages.failed;
}
