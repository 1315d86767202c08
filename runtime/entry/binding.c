#include "binding.h"

#include "../api/query.h"
#include "../json/json.h"
#include "../session/session.h"

struct teller {
  const struct ng_question *question;
  struct ng_buffer part;
};

int ng_binding_is_set(void *flag) {
  return __atomic_load_n((int *)flag, __ATOMIC_RELAXED);
}

static struct ng_buffer *start_part(struct teller *teller, const char *name) {
  teller->part.size = 0; /* a failure stays, for the end of the answer to report */
  ng_json_print(&teller->part, "%s ", name);
  return &teller->part;
}

static void send_part(const struct teller *teller) {
  if (!teller->part.failed)
    teller->question->tell(teller->part.data, teller->part.size, teller->question->user);
}

static void tell_bytes(struct teller *teller, const char *name, const char *text, size_t size) {
  ng_buffer_append(start_part(teller, name), text, size);
  send_part(teller);
}

static void tell_text(struct teller *teller, const char *name, const char *text) {
  tell_bytes(teller, name, text, strlen(text));
}

static void tell_number(struct teller *teller, const char *name, double value, int decimals) {
  ng_json_number(start_part(teller, name), value, decimals);
  send_part(teller);
}

static void tell_calls(struct teller *teller, const char *name, const ng_call *calls,
                       size_t count) {
  for (size_t i = 0; i < count; i++) {
    tell_text(teller, name, calls[i].name);
    tell_text(teller, "arguments", calls[i].arguments);
  }
}

static void tell_result(struct teller *teller, const ng_result *result) {
  tell_bytes(teller, "text", result->text, result->size);
  tell_text(teller, "reasoning", result->reasoning);
  if (result->report)
    tell_text(teller, "report", result->report);
  tell_number(teller, "confidence", result->confidence, 4);
  tell_number(teller, "argument_confidence", result->argument_confidence, 4);
  tell_number(teller, "prompt_tokens", (double)result->prompt_count, 0);
  tell_number(teller, "tokens", (double)result->count, 0);
  tell_calls(teller, "call", result->calls, result->call_count);
  tell_calls(teller, "suppressed", result->suppressed_calls, result->suppressed_count);
  for (size_t i = 0; i < result->overruled_count; i++)
    tell_text(teller, "overruled", result->overruled[i]);
  if (result->truncated)
    tell_text(teller, "truncated", "");
  if (result->cut_call)
    tell_text(teller, "cut_call", "");
}

static int tell_piece(const char *text, size_t size, void *teller) {
  if (size)
    tell_bytes(teller, "piece", text, size);
  return 0;
}

static int hear(int event, const char *text, size_t size, void *teller) {
  return event == NG_EVENT_TEXT ? tell_piece(text, size, teller) : 0;
}

static int is_stopped(void *teller) {
  const struct ng_question *question = ((struct teller *)teller)->question;
  return question->stopped(question->user);
}

static uint64_t read_decimal(const char *digits) {
  uint64_t value = 0;
  for (; *digits; digits++)
    value = value * 10 + (uint64_t)(*digits - '0');
  return value;
}

static int read_field(ng_session *session, ng_query *query, const char *name, const char *text,
                      double number) {
  static const char *const kinds[] = {"text", "messages", "results"};
  for (int kind = NG_ASK_TEXT; kind <= NG_ASK_RESULTS; kind++)
    if (strcmp(name, kinds[kind]) == 0) {
      query->kind = kind;
      query->text = text;
      return NG_OK;
    }
  if (strcmp(name, "tools") == 0)
    query->tools = text;
  else if (strcmp(name, "schema") == 0)
    query->schema = text;
  else if (strcmp(name, "only") == 0)
    query->options.tools = text;
  else if (strcmp(name, "tool_choice") == 0)
    ng_set_tool_choice(query, text);
  else if (strcmp(name, "seed") == 0)
    query->options.seed = read_decimal(text);
  else if (strcmp(name, "stream") == 0 && strcmp(text, "text") == 0)
    query->listener = hear;
  else if (strcmp(name, "stream") == 0)
    query->options.callback = tell_piece;
  else
    return ng_set_number(session, query, name, number);
  return NG_OK;
}

int ng_binding_ask(ng_session *session, const struct ng_question *question) {
  struct teller teller = {.question = question};
  ng_query query = ng_default_query(session);
  const char *name = question->fields;
  int status = NG_OK;
  query.interrupt = is_stopped;
  query.user = query.options.user = &teller;
  for (size_t i = 0; i < question->count && !status; i++) {
    const char *text = name + strlen(name) + 1;
    status = read_field(session, &query, name, text, question->numbers[i]);
    name = text + strlen(text) + 1;
  }
  if (!status && !(status = ng_ask(session, &query)))
    tell_result(&teller, ng_last_result(session));
  free(teller.part.data);
  return !status && teller.part.failed ? ng_out_of_memory(session) : status;
}
