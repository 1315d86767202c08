/* Makes a list of messages, in the format of OpenAI's API, the session's conversation. Each
 * message is checked, turned into plain text, and added as a turn. The sequence then finds how
 * much of the result is in the KV cache already. */
#include "../support/names.h"
#include "conversation.h"

static bool is_among(const struct ng_json *value, const char *words) {
  return ng_is_text(value) && ng_is_listed(value->text, words);
}

/* An image, a sound or a file, as OpenAI, Anthropic or MCP writes one. A tool's own data may have
 * a type such as "file" too, so those types count only beside the member that holds the media. */
static bool is_media(const struct ng_json *part) {
  const struct ng_json *type = ng_json_get(part, "type");
  if (is_among(type, "image_url audio_url video_url input_image input_audio input_file"))
    return true;
  if (ng_json_is(type, "file"))
    return ng_given(ng_given(part, "file"), "file_data") ||
           ng_given(ng_given(part, "file"), "file_id");
  return is_among(type, "image audio video document") &&
         (ng_given(part, type->text) || ng_given(ng_given(part, "source"), "type") ||
          (ng_given(part, "data") && ng_given(part, "mimeType")));
}

/* A tool's own data may have a member named text too, and must not lose the others. */
static bool is_text_part(const struct ng_json *part) {
  const struct ng_json *text = ng_json_get(part, "text");
  return text && text->type == NG_JSON_STRING &&
         (part->size == 1 || is_among(ng_json_get(part, "type"), "text input_text output_text"));
}

/* A tool may give nothing, or a value that its caller did not turn into text. That is any value but
 * a string, media, or a list of content parts. */
static bool is_plain_result(const struct ng_json *role, const struct ng_json *content) {
  if (!ng_json_is_in_any_case(role, "tool"))
    return false;
  if (!content || content->type != NG_JSON_ARRAY)
    return !content || (content->type != NG_JSON_STRING && !is_media(content));
  bool plain = !content->first;
  for (const struct ng_json *part = content->first; part; part = part->next) {
    if (is_media(part))
      return false;
    plain |= !is_text_part(part);
  }
  return plain;
}

static bool is_list_of_texts(const struct ng_json *content) {
  if (!content || content->type != NG_JSON_ARRAY)
    return false;
  for (const struct ng_json *part = content->first; part; part = part->next)
    if (!ng_is_text(ng_json_get(part, "text")))
      return false;
  return true;
}

const char *ng_message_fault(const struct ng_json *role, const struct ng_json *content) {
  static const char *const roles[] = {"system", "developer", "user", "assistant", "tool"};
  bool known = false;
  for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
    known |= ng_json_is_in_any_case(role, roles[i]);
  if (!known)
    return "each role must be system, developer, user, assistant or tool";
  /* Of an assistant's message, Needle reads only the calls. */
  if (ng_json_is_in_any_case(role, "assistant") && (!content || !ng_model.description.writes_text))
    return NULL;
  if (ng_is_text(content) || is_list_of_texts(content) || is_plain_result(role, content))
    return NULL;
  return "a message's content must be text, with no NUL; images, audio and files are not supported";
}

static int check_messages(ng_session *session, const struct ng_json *first) {
  size_t index = 0;
  for (const struct ng_json *message = first; message; message = message->next, index++) {
    const char *fault =
        ng_message_fault(ng_json_get(message, "role"), ng_given(message, "content"));
    if (fault)
      return ng_fail(session, NG_BAD_ARGUMENT, "messages[%zu]: %s", index, fault);
  }
  return NG_OK;
}

/* Appends a checked message's content as text. The content is a string, a list of text parts, or
 * a tool's plain result. */
static int read_content(ng_session *session, const struct ng_json *message, struct ng_buffer *out) {
  const struct ng_json *content = ng_given(message, "content");
  if (!content || ng_is_text(content))
    ng_buffer_add(out, content ? content->text : "");
  else if (is_plain_result(ng_json_get(message, "role"), content))
    ng_json_write(out, content);
  else
    for (const struct ng_json *part = content->first; part; part = part->next)
      ng_json_print(out, part->next ? "%s\n" : "%s", ng_json_get(part, "text")->text);
  ng_buffer_add(out, ""); /* so that an empty list gives a string too */
  return out->failed ? ng_out_of_memory(session) : NG_OK;
}

/* Appends a text as compact JSON if it is JSON, and otherwise as a JSON string. */
static void write_loosely(struct ng_buffer *out, const char *text) {
  struct ng_json_document document = ng_json_parse(text, strlen(text));
  if (document.root)
    ng_json_write(out, document.root);
  else
    ng_json_quote(out, text, strlen(text));
  ng_json_free(&document);
}

/* Appends a message's `tool_calls` as the list that ng_add_calls takes. */
static int read_calls(ng_session *session, const struct ng_json *message, struct ng_buffer *out) {
  const struct ng_json *calls = ng_given(message, "tool_calls");
  ng_buffer_add(out, "[");
  for (const struct ng_json *call = calls ? calls->first : NULL; call; call = call->next) {
    const struct ng_json *function = ng_json_get(call, "function");
    const struct ng_json *name = ng_json_get(function, "name"),
                         *arguments = ng_json_get(function, "arguments");
    if (!ng_is_text(name) || !arguments)
      return ng_fail(session, NG_BAD_ARGUMENT,
                     "each of tool_calls must have a function with a name and arguments");
    ng_json_print(out, "{\"name\":%j,", name);
    if (!ng_model.description.joins_results && ng_is_text(ng_json_get(call, "id")))
      ng_json_print(out, "\"tool_call_id\":%j,", ng_json_get(call, "id"));
    ng_buffer_add(out, "\"arguments\":");
    if (ng_is_text(arguments))
      write_loosely(out, arguments->text);
    else
      ng_json_write(out, arguments);
    ng_buffer_add(out, call->next ? "}," : "}");
  }
  ng_buffer_add(out, "]");
  return NG_OK;
}

/* Needle reads the results of all its calls as one list. Moves `*at` to the last of them. */
static int read_results(ng_session *session, const struct ng_json **at, struct ng_buffer *out) {
  int status = NG_OK;
  for (const struct ng_json *message = *at; !status && message && ng_has_role(message, "tool");
       message = message->next) {
    struct ng_buffer content = {0};
    ng_buffer_add(out, out->size ? "," : "[");
    if (!(status = read_content(session, *at = message, &content)))
      write_loosely(out, content.data);
    free(content.data);
  }
  ng_buffer_add(out, "]");
  return status;
}

static int read_turn(ng_session *session, const struct ng_json **at, struct ng_buffer *out) {
  if (ng_model.description.joins_results && ng_has_role(*at, "tool"))
    return read_results(session, at, out);
  if (ng_model.description.writes_text || !ng_has_role(*at, "assistant"))
    return read_content(session, *at, out);
  if (!ng_held_back_calls(*at))
    return read_calls(session, *at, out);
  ng_json_write(out, ng_held_back_calls(*at));
  return NG_OK;
}

/* Returns the first message that is a turn. The system messages before it make up the
 * conversation's system message. That is all of those at the start if the template has no place
 * for a later one, and otherwise only the first. */
static const struct ng_json *find_first_turn(const struct ng_json *first) {
  bool joins = !ng_language.chat || ng_language.chat->refused >> NG_EDGE_LATER_SYSTEM & 1;
  const struct ng_json *message = first;
  while (message && ng_is_system(message) && (joins || message == first))
    message = message->next;
  return message;
}

/* Whether this is a system message that joins the first one wherever it stands, as all of
 * Needle's do. Cactus calls them facts. */
static bool is_fact(const struct ng_json *message) {
  return ng_model.description.joins_system && ng_is_system(message);
}

/* Starts the conversation. Its system message lasts only as long as it does, and leaves the
 * session's own as it is. Stores the last message that is a turn. */
static int start(ng_session *session, const struct ng_json *first, const struct ng_json **last) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_buffer *system = &conversation->listed_system;
  const struct ng_json *first_turn = find_first_turn(first);
  bool opening = true, given = false;
  int status = NG_OK;
  ng_reset(session);
  ng_start_history(&conversation->history, NULL);
  ng_buffer_clear(system);
  for (const struct ng_json *message = first; message && !status; message = message->next) {
    opening &= message != first_turn;
    if (opening || is_fact(message)) {
      ng_buffer_add(system, system->size ? "\n" : "");
      status = read_content(session, message, system);
      given = true;
    } else {
      *last = message;
    }
  }
  if (status || !given)
    return status;

  if (system->failed)
    return ng_out_of_memory(session);
  conversation->system = *system;
  return ng_check_string(session, system->data);
}

static bool has_calls(const struct ng_json *message) {
  return ng_given(message, "tool_calls") && ng_given(message, "tool_calls")->first;
}

static int add_turn(ng_session *session, const struct ng_json *message, const char *text) {
  if (ng_is_system(message))
    return ng_add_system(session, text);
  if (!ng_model.description.joins_results && ng_has_role(message, "tool"))
    return ng_add_result(session, text);
  if (!ng_model.description.writes_text || !has_calls(message))
    return ng_add_message(session, ng_has_role(message, "assistant"), text);
  struct ng_buffer calls = {0};
  int status = read_calls(session, message, &calls);
  if (!status)
    status = calls.failed ? ng_out_of_memory(session) : ng_add_calls(session, text, calls.data);
  free(calls.data);
  return status;
}

/* Adds the turns before `last`, and reads that one into `text`. With `last` NULL, adds all. */
static int add_turns(ng_session *session, const struct ng_json *first, const struct ng_json *last,
                     struct ng_buffer *text) {
  int status = NG_OK;
  for (const struct ng_json *message = find_first_turn(first); message && !status;
       message = message->next) {
    if (is_fact(message))
      continue;
    ng_buffer_clear(text);
    status = read_turn(session, &message, text);
    session->conversation->message = message;
    if (!status && text->failed)
      status = ng_out_of_memory(session);
    if (status || message == last)
      break;
    status = add_turn(session, message, text->data);
  }
  return status;
}

static int answer_list(ng_session *session, const struct ng_json *messages,
                       const ng_options *options, ng_answer *answer) {
  const struct ng_json *first =
      messages && messages->type == NG_JSON_ARRAY ? messages->first : NULL;
  const struct ng_json *last = NULL;
  struct ng_buffer text = {0};
  int status = check_messages(session, first);
  if (status || (status = start(session, first, &last)))
    return status;
  if (!last)
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "messages must be a list with more than a system message");
  bool resumes = !ng_query_of(session->conversation)->new_answer &&
                 ng_has_role(last, "assistant") && !has_calls(last);
  /* A message that is continued is recorded later, with its continuation. */
  ng_record_list(&session->conversation->history, first, resumes ? last : NULL);
  if (!(status = add_turns(session, first, last, &text))) {
    if (resumes)
      status = ng_reply(session, text.data, options, answer);
    else if (ng_has_role(last, "user") ||
             (ng_has_role(last, "tool") && ng_model.description.joins_results))
      status = ng_chat(session, text.data, options, answer);
    else if (!(status = add_turn(session, last, text.data)))
      status = ng_reply(session, NULL, options, answer);
  }
  session->conversation->message = NULL;
  free(text.data);
  return status;
}

int ng_replace_messages(ng_session *session, const struct ng_json *messages, bool must_fit) {
  const struct ng_json *last = NULL;
  struct ng_buffer text = {0};
  struct ng_checkpoint checkpoint;
  int status = ng_start_checkpoint(session, &checkpoint);
  if (!status && !(status = check_messages(session, messages->first)) &&
      !(status = start(session, messages->first, &last))) {
    ng_record_list(&session->conversation->history, messages->first, NULL);
    status = add_turns(session, messages->first, NULL, &text);
  }
  session->conversation->message = NULL;
  if (!status && must_fit)
    status = ng_check_turn(session, "?");
  free(text.data);
  return ng_end_checkpoint(session, &checkpoint, status);
}

int ng_reread_history(ng_session *session, const char *system) {
  struct ng_conversation *conversation = session->conversation;
  struct ng_buffer text = {0}, earlier = {0};
  struct ng_checkpoint checkpoint;
  ng_write_history(&conversation->history, system, &text);
  if (conversation->has_own_system)
    ng_buffer_add(&earlier, conversation->own_system.data);
  struct ng_json_document list = ng_json_parse(ng_buffer_text(&text, ""), text.size);
  int status = ng_start_checkpoint(session, &checkpoint);
  if (!list.root || earlier.failed)
    status = ng_out_of_memory(session);
  bool changed = !status && system && !(status = ng_set_system(session, system));
  if (changed)
    status = ng_prepare(session);
  if (list.root && status >= 0)
    status = ng_replace_messages(session, list.root, false);
  if (status && changed)
    ng_set_system(session, earlier.data);
  ng_json_free(&list);
  NG_FREE(text.data, earlier.data);
  return ng_end_checkpoint(session, &checkpoint, status);
}

int ng_chat_messages(ng_session *session, const char *messages, const ng_options *options,
                     ng_answer *answer) {
  int status = ng_check_string(session, messages);
  if (status)
    return status;
  struct ng_json_document list = ng_json_parse(messages, strlen(messages));
  struct ng_checkpoint checkpoint;
  if (!(status = ng_start_checkpoint(session, &checkpoint)))
    status = list.root ? answer_list(session, list.root, options, answer)
                       : ng_fail(session, NG_BAD_ARGUMENT, "the messages are not valid JSON: %s",
                                 list.error);
  ng_json_free(&list);
  return ng_end_checkpoint(session, &checkpoint, status);
}
