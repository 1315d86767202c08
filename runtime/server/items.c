/* Rewrites a request of /v1/responses as one of /v1/chat/completions, so that both endpoints
 * build the same prompt. In the former, the assistant's reasoning, text and calls are separate
 * items of `input`. Here neighbouring ones are joined into one message. */
#include "../support/names.h"
#include "openai.h"

#define NO_STATE "this server stores nothing, so send the whole conversation as input"

struct list {
  ng_session *session;
  struct ng_buffer *out;
  size_t count, item; /* the messages written, and the index in `input` */
  /* How far the open message of the assistant has got. Its parts come in this order. */
  enum stage { NO_TURN_OPEN, AFTER_THOUGHT, AFTER_TEXT, AMONG_CALLS } stage;
};

static void copy_member(struct ng_buffer *out, const char *key, const struct ng_json *value) {
  if (value)
    ng_json_print(out, ",%q:%j", key, value);
}

static void close_turn(struct list *list) {
  if (list->stage != NO_TURN_OPEN)
    ng_buffer_add(list->out, list->stage == AMONG_CALLS ? "]}" : "}");
  list->stage = NO_TURN_OPEN;
}

static void open_message(struct list *list, const char *role) {
  close_turn(list);
  ng_json_print(list->out, "%s{\"role\":%q", list->count++ ? "," : "", role);
}

static void add_message(struct list *list, const char *role, const struct ng_json *content) {
  open_message(list, role);
  ng_json_print(list->out, ",\"content\":%j}", content);
}

/* Prepares to add a part to the assistant's message. If that message already has this part or a
 * later one, a new message starts. */
static void enter(struct list *list, enum stage stage) {
  if (list->stage == NO_TURN_OPEN || list->stage >= stage)
    open_message(list, "assistant");
  list->stage = stage;
}

static void add_thought(struct list *list, const struct ng_json *item) {
  const struct ng_json *parts = ng_given(item, "content");
  struct ng_buffer thought = {0};
  for (const struct ng_json *part = parts ? parts->first : NULL; part; part = part->next)
    if (ng_is_text(ng_json_get(part, "text")))
      ng_json_print(&thought, thought.size ? "\n%s" : "%s", ng_json_get(part, "text")->text);
  if (thought.size) {
    enter(list, AFTER_THOUGHT);
    ng_json_print(list->out, ",\"reasoning_content\":%q", (char *)thought.data);
  }
  list->out->failed |= thought.failed;
  free(thought.data);
}

static int add_call(struct list *list, const struct ng_json *item) {
  const struct ng_json *name = ng_given(item, "name"), *arguments = ng_given(item, "arguments");
  if (!ng_is_text(name) || !arguments)
    return ng_fail(list->session, NG_BAD_ARGUMENT,
                   "input: a function_call must have a name and arguments");
  if (list->stage == AMONG_CALLS) {
    ng_buffer_add(list->out, ",");
  } else {
    enter(list, AMONG_CALLS);
    ng_buffer_add(list->out, ",\"tool_calls\":[");
  }
  ng_json_print(list->out, "{\"function\":{\"name\":%j,\"arguments\":%j}", name, arguments);
  copy_member(list->out, "id", ng_given(item, "call_id"));
  ng_buffer_add(list->out, "}");
  return NG_OK;
}

/* The error gives the index in `input`, which may differ from the index among the messages. */
static int check_message(const struct list *list, const struct ng_json *role,
                         const struct ng_json *content) {
  const char *fault = ng_message_fault(role, content);
  return fault ? ng_fail(list->session, NG_BAD_ARGUMENT, "input[%zu]: %s", list->item, fault)
               : NG_OK;
}

static int add_result(struct list *list, const struct ng_json *item) {
  static const struct ng_json tool = {.type = NG_JSON_STRING, .text = "tool", .size = 4};
  if (!ng_json_get(item, "output"))
    return ng_fail(list->session, NG_BAD_ARGUMENT,
                   "input: a function_call_output must have an output");
  open_message(list, "tool");
  copy_member(list->out, "tool_call_id", ng_given(item, "call_id"));
  ng_json_print(list->out, ",\"content\":%j}", ng_json_get(item, "output"));
  return check_message(list, &tool, ng_given(item, "output"));
}

static int add_message_item(struct list *list, const struct ng_json *item) {
  const struct ng_json *role = ng_given(item, "role"), *content = ng_given(item, "content");
  if (!ng_is_text(role) || !content)
    return ng_fail(list->session, NG_BAD_ARGUMENT,
                   "input[%zu]: a message must have a role and content", list->item);
  if (ng_json_is(role, "assistant")) {
    enter(list, AFTER_TEXT);
    ng_json_print(list->out, ",\"content\":%j", content);
  } else {
    add_message(list, role->text, content);
  }
  return check_message(list, role, content);
}

static int add_item(struct list *list, const struct ng_json *item) {
  const struct ng_json *type = ng_given(item, "type");
  if (ng_json_is(type, "item_reference") ||
      (!type && !ng_given(item, "role") && ng_given(item, "id")))
    return ng_fail(list->session, NG_UNSUPPORTED, "an item_reference is not supported: " NO_STATE);
  if (!type || ng_json_is(type, "message"))
    return add_message_item(list, item);
  if (ng_json_is(type, "function_call"))
    return add_call(list, item);
  if (ng_json_is(type, "function_call_output"))
    return add_result(list, item);
  if (!ng_json_is(type, "reasoning"))
    return ng_fail(list->session, NG_UNSUPPORTED, "input: an item of type '%.60s' is not supported",
                   ng_is_text(type) ? type->text : "");
  add_thought(list, item);
  return NG_OK;
}

static int write_messages(ng_session *session, const struct ng_json *request,
                          struct ng_buffer *out) {
  const struct ng_json *input = ng_given(request, "input");
  const struct ng_json *instructions = ng_given(request, "instructions");
  struct list list = {session, .out = out};
  if (instructions && !ng_is_text(instructions))
    return ng_fail(session, NG_BAD_ARGUMENT, "instructions must be a text, with no NUL");
  if (!ng_is_text(input) && !(input && input->type == NG_JSON_ARRAY && input->size))
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "input must be a text with no NUL, or a list of items");
  ng_buffer_add(out, "\"messages\":[");
  if (instructions && instructions->size)
    add_message(&list, "system", instructions);
  if (ng_is_text(input))
    add_message(&list, "user", input);
  int status = NG_OK;
  for (const struct ng_json *item = input->first; item && !status; item = item->next, list.item++)
    status = add_item(&list, item);
  close_turn(&list);
  ng_buffer_add(out, "]");
  return status;
}

static int write_tools(ng_session *session, const struct ng_json *tools, struct ng_buffer *out) {
  if (tools->type != NG_JSON_ARRAY)
    return ng_fail(session, NG_BAD_ARGUMENT, "tools must be a list");
  ng_buffer_add(out, ",\"tools\":[");
  for (const struct ng_json *tool = tools->first; tool; tool = tool->next) {
    const struct ng_json *type = ng_given(tool, "type"), *name = ng_given(tool, "name");
    if (ng_is_text(type) && !ng_json_is(type, "function"))
      return ng_fail(session, NG_UNSUPPORTED,
                     "tools: only the type 'function' is supported, and not '%.60s'", type->text);
    if (!ng_is_text(type) || !name)
      return ng_fail(session, NG_BAD_ARGUMENT,
                     "tools: each must have a type, and a name beside it");
    ng_json_print(out, "{\"type\":\"function\",\"function\":{\"name\":%j", name);
    copy_member(out, "description", ng_given(tool, "description"));
    copy_member(out, "parameters", ng_given(tool, "parameters"));
    ng_buffer_add(out, tool->next ? "}}," : "}}");
  }
  ng_buffer_add(out, "]");
  return NG_OK;
}

static int check_stateless(ng_session *session, const struct ng_json *request) {
  static const char *const stored[] = {"previous_response_id", "conversation", "prompt"};
  for (size_t i = 0; i < sizeof stored / sizeof *stored; i++)
    if (ng_given(request, stored[i]))
      return ng_fail(session, NG_UNSUPPORTED, "%s is not supported: " NO_STATE, stored[i]);
  if (ng_json_is_true(ng_given(request, "background")))
    return ng_fail(session, NG_UNSUPPORTED,
                   "background is not supported: this server stores no response to fetch later");
  return NG_OK;
}

int ng_translate_request(ng_session *session, const struct ng_json *request,
                         struct ng_buffer *out) {
  const struct ng_json *tools = ng_given(request, "tools");
  ng_buffer_add(out, "{");
  int status = check_stateless(session, request);
  if (status || (status = write_messages(session, request, out)) ||
      (tools && (status = write_tools(session, tools, out))))
    return status;
  for (const struct ng_json *member = request->first; member; member = member->next)
    if (!ng_is_listed(member->key, "input instructions messages tools"))
      ng_json_print(out, ",%b:%j", member->key, member->key_size, member);
  ng_buffer_add(out, "}");
  return out->failed ? ng_out_of_memory(session) : NG_OK;
}
