/* OpenAI's list of messages, as a session's conversation. */
#include "serve.h"

static bool has_role(const struct ng_json *message, const char *role) {
  return ng_json_is(ng_json_get(message, "role"), role);
}

/* A string, or a list of text parts. */
static const char *read_content(const struct ng_json *message, struct ng_buffer *out) {
  static const char problem[] =
      "a message's content must be text, with no NUL; images and audio are not supported";
  const struct ng_json *content = ng_given(message, "content");
  ng_buffer_add(out, ng_is_text(content) ? content->text : "");
  if (ng_is_text(content) || (!content && has_role(message, "assistant")))
    return NULL;
  if (!content || content->type != NG_JSON_ARRAY)
    return problem;
  for (const struct ng_json *part = content->first; part; part = part->next) {
    if (!ng_is_text(ng_json_get(part, "text")))
      return problem;
    ng_buffer_add(out, ng_json_get(part, "text")->text);
  }
  return NULL;
}

/* As JSON if it is that, and else as a string. */
static void write_loosely(struct ng_buffer *out, const char *text) {
  struct ng_json_document document = ng_json_parse(text, strlen(text));
  if (document.root)
    ng_json_write(out, document.root);
  else
    ng_json_quote(out, text, strlen(text));
  ng_json_free(&document);
}

static const char *read_calls(const struct ng_json *message, struct ng_buffer *out) {
  const struct ng_json *calls = ng_given(message, "tool_calls");
  ng_buffer_add(out, "[");
  for (const struct ng_json *call = calls ? calls->first : NULL; call; call = call->next) {
    const struct ng_json *function = ng_json_get(call, "function");
    const struct ng_json *name = ng_json_get(function, "name"),
                         *arguments = ng_json_get(function, "arguments");
    if (!ng_is_text(name) || !ng_is_text(arguments))
      return "a tool call must have a function with a name and arguments";
    ng_buffer_add(out, "{\"name\":");
    ng_json_write(out, name);
    ng_buffer_add(out, ",\"arguments\":");
    write_loosely(out, arguments->text);
    ng_buffer_add(out, call->next ? "}," : "}");
  }
  ng_buffer_add(out, "]");
  return NULL;
}

/* Needle reads the results of all its calls as one list. Moves `*at` to the last of them. */
static const char *read_results(const struct ng_json **at, struct ng_buffer *out) {
  const char *problem = NULL;
  for (const struct ng_json *message = *at; !problem && has_role(message, "tool");
       message = message->next) {
    struct ng_buffer content = {0};
    ng_buffer_add(out, out->size ? "," : "[");
    if (!(problem = read_content(*at = message, &content)) && !(out->failed |= content.failed))
      write_loosely(out, content.data);
    free(content.data);
  }
  ng_buffer_add(out, "]");
  return problem;
}

static const char *read_turn(const struct ng_json **at, struct ng_buffer *out) {
  bool needle = ng_describe()->window;
  ng_buffer_clear(out);
  if (!needle && (has_role(*at, "tool") || ng_given(*at, "tool_calls")))
    return "only Needle models call tools";
  if (has_role(*at, "tool"))
    return read_results(at, out);
  if (has_role(*at, "assistant"))
    return needle ? read_calls(*at, out) : read_content(*at, out);
  return has_role(*at, "user")
             ? read_content(*at, out)
             : "after the system messages, each role must be user, assistant or tool";
}

const char *ng_load_messages(const struct ng_server *server, const struct ng_json *messages,
                             struct ng_buffer *last) {
  const struct ng_json *message =
      messages && messages->type == NG_JSON_ARRAY ? messages->first : NULL;
  const char *problem = NULL;
  for (; message && !problem && (has_role(message, "system") || has_role(message, "developer"));
       message = message->next) {
    ng_buffer_add(last, last->size ? "\n" : "");
    problem = read_content(message, last);
  }
  if (!problem && ng_set_system(server->stateless, last->data ? last->data : server->system))
    problem = ng_error(server->stateless);
  for (; !problem && message; message = message->next) {
    if ((problem = read_turn(&message, last)) || last->failed)
      break;
    if (!message->next && !has_role(message, "assistant"))
      return NULL;
    if (ng_add_message(server->stateless, has_role(message, "assistant"), last->data))
      problem = ng_error(server->stateless);
  }
  return problem        ? problem
         : last->failed ? "out of memory"
                        : "messages must be a list that ends with the user's or a tool's";
}
