/* As with the turns, the strings are cut from the template's output, and kept only if the runtime
 * then renders a longer conversation exactly as the template does. */
#include "tools.h"

#include "../../../runtime/prompt/tool_prompt.h"

#include <string.h>

#define RESULT "Zr4q"
#define TOOL(name)                                                                                 \
  "{\"type\":\"function\",\"function\":{\"name\":\"" name                                          \
  "\",\"description\":\"é\",\"parameters\":"                                                      \
  "{\"type\":\"object\",\"properties\":{\"a\":{\"enum\":[1,\"b\"]},\"c\":{}},\"required\":[]}}}"
#define FIRST_TOOL TOOL("Zt5q")
#define SECOND_TOOL TOOL("Zt6q")
#define TOOLS "[" FIRST_TOOL "," SECOND_TOOL "]"
#define FIRST_CALL "{\"name\":\"Zt5q\",\"arguments\":{\"a\":1}}"
#define SECOND_CALL "{\"name\":\"Zt6q\",\"arguments\":{\"a\":\"b\",\"c\":[1,{}]}}"
#define ONE_CALL "[" FIRST_CALL "]"
#define TWO_CALLS "[" FIRST_CALL "," SECOND_CALL "]"

/* For a template without tools. The form of a call is the one that SmolLM2 was trained on. */
#define GUIDANCE                                                                                   \
  "You can call functions to serve the user's request. These are the functions:\n"                 \
  "<tools>[" NG_TOOL_LIST "]</tools>\n\n"                                                          \
  "To call one or more of them, reply with nothing but a list of calls, in exactly this form:\n"   \
  "<tool_call>[{\"name\": \"function_name\", \"arguments\": {\"parameter\": \"value\"}}]"          \
  "</tool_call>\n"                                                                                 \
  "Make one call for each thing that is asked. If no function fits the request, or a required "    \
  "parameter is not given, leave the list empty."
#define RESULT_BEFORE "The call has been made, and gave this result:\n"
#define RESULT_BETWEEN "\nThe next call gave:\n"
#define RESULT_AFTER "\n\nNow tell me the answer in plain words."

struct turn {
  const char *role, *content, *calls;
};

#define TALK(...) ((const struct turn[]){__VA_ARGS__, {0}})

static struct datum datum_of(const struct ng_json *json) {
  if (json->type == NG_JSON_STRING)
    return string_datum(copy(json->text, json->size));
  if (json->type == NG_JSON_NUMBER)
    return (struct datum){INTEGER, .number = strtol(json->text, NULL, 10)};
  struct datum container = new_container(json->type == NG_JSON_ARRAY ? LIST : MAPPING);
  for (const struct ng_json *child = json->first; child; child = child->next)
    put_member(container, child->key ? copy(child->key, child->key_size) : NULL, datum_of(child));
  return container;
}

static struct datum parsed(const char *text) {
  struct ng_json_document document = ng_json_parse(text, strlen(text));
  struct datum datum = datum_of(document.root);
  ng_json_free(&document);
  return datum;
}

static const char *spaced(const char *text, size_t indent) {
  struct ng_json_document document = ng_json_parse(text, strlen(text));
  struct ng_buffer out = {0};
  ng_json_write_spaced(&out, document.root, indent);
  ng_json_free(&document);
  return finish(&out);
}

/* Gives "" where the template fails. */
static const char *run(const struct template *template, const char *system,
                       const struct turn *turns, bool asks) {
  struct template with_tools = *template;
  struct datum messages = new_container(LIST);
  with_tools.variables = bind_name("tools", parsed(TOOLS), template->variables);
  if (system)
    add_message(messages, "system", system);
  for (const struct turn *turn = turns; turn->role; turn++) {
    struct datum message = add_message(messages, turn->role, turn->content);
    if (!turn->calls)
      continue;
    struct datum calls = new_container(LIST);
    struct ng_json_document list = ng_json_parse(turn->calls, strlen(turn->calls));
    for (const struct ng_json *call = list.root->first; call; call = call->next) {
      struct datum wrapper = parsed("{\"id\":\"123456789\",\"type\":\"function\"}");
      put_member(wrapper, "function", datum_of(call));
      put_member(calls, NULL, wrapper);
    }
    ng_json_free(&list);
    put_member(message, "tool_calls", calls);
  }
  const char *text = run_template(&with_tools, messages, asks).text;
  return text ? text : "";
}

static void add_turn(const struct ng_chat_form *form, const struct turn *turns, size_t index,
                     struct ng_passages *passages) {
  const struct turn *turn = &turns[index];
  bool recent = true;
  for (const struct turn *later = turn; later->role; later++)
    recent &= !equal(later->role, "user");
  if (turn->calls) {
    struct ng_json_document calls = ng_json_parse(turn->calls, strlen(turn->calls));
    ng_add_calling_turn(form, turn->content, calls.root, recent, passages);
    ng_json_free(&calls);
  } else if (equal(turn->role, "tool")) {
    ng_add_tool_result(form, turn->content, !equal(turn[-1].role, "tool"), passages);
    if (!turn[1].role || !equal(turn[1].role, "tool"))
      ng_add_passage(passages, ng_marked(form->tool_strings[NG_TOOL_RESULT_AFTER]));
  } else {
    ng_add_turn(form, equal(turn->role, "assistant"), turn->content, passages);
  }
}

static bool agrees(const struct template *template, struct ng_chat_form form, const char *system,
                   const struct turn *turns) {
  struct ng_passages passages = {0};
  struct ng_toolset set = {0};
  form.habits &= ~(unsigned)NG_CHAT_DATED;
  ng_read_tools(&set, TOOLS, strlen(TOOLS), (struct ng_call_style){0});
  ng_open_with_tools(&form, system, &set, &passages);
  for (size_t i = 0; turns[i].role; i++)
    add_turn(&form, turns, i, &passages);
  ng_add_string(&form, NG_CHAT_ASSISTANT_BEFORE, &passages);
  ng_arena_free(&set.arena);
  return equal(text_of(&passages), run(template, system, turns, true));
}

static void find_openings(const struct template *template, struct ng_chat_form *form) {
  const char **strings = form->tool_strings, *user_before = form->strings[NG_CHAT_USER_BEFORE];
  for (int has_system = 0; has_system < 2; has_system++) {
    const char *text = run(template, has_system ? SYSTEM : NULL, TALK({"user", USER, NULL}), false);
    form->tool_indent = 0;
    while (form->tool_indent < 4 && !strstr(text, spaced(FIRST_TOOL, form->tool_indent)))
      form->tool_indent += 2;
    const char *first = spaced(FIRST_TOOL, form->tool_indent);
    const char *second = spaced(SECOND_TOOL, form->tool_indent);
    strings[NG_TOOL_BETWEEN] = before(after(text, first), second);
    text = format("%s" NG_TOOL_LIST "%s", before(text, first), before(after(text, second), USER));
    if (!ends_with(text, user_before))
      form->habits |= NG_CHAT_TOOLS_IN_USER;
    else
      text = without_end(text, user_before);
    strings[NG_TOOL_OPENING + has_system] = replace_all(text, SYSTEM, NG_TOOL_SYSTEM);
  }
}

/* What the template gives for these turns after the user's, from the assistant's opening on. */
static const char *run_answer(const struct template *template, const struct ng_chat_form *form,
                              const struct turn *turns) {
  return after(after(run(template, NULL, turns, true), USER),
               form->strings[NG_CHAT_ASSISTANT_BEFORE]);
}

static void find_calls(const struct template *template, struct ng_chat_form *form) {
  const char **strings = form->tool_strings, *closing = form->strings[NG_CHAT_ASSISTANT_AFTER],
             *asking = form->strings[NG_CHAT_ASSISTANT_BEFORE];
  const char *one =
      run_answer(template, form,
                 TALK({"user", USER, NULL}, {"assistant", "", ONE_CALL}, {"tool", RESULT, NULL}));
  const char *worded = run_answer(
      template, form,
      TALK({"user", USER, NULL}, {"assistant", ANSWER, ONE_CALL}, {"tool", RESULT, NULL}));
  const char *two = run_answer(template, form,
                               TALK({"user", USER, NULL}, {"assistant", "", TWO_CALLS},
                                    {"tool", RESULT, NULL}, {"tool", RESULT, NULL}));
  const char *start = "{\"name\": \"Zt5q\", \"", *end = "\": {\"a\": 1}}";
  strings[NG_TOOL_CALL_BEFORE] = before(one, start);
  strings[NG_TOOL_ARGUMENTS_KEY] = before(after(one, start), end);
  strings[NG_TOOL_CALL_AFTER] = before(after(one, end), closing);
  strings[NG_TOOL_CALL_BETWEEN] = before(after(two, end), "{\"name\"");
  strings[NG_TOOL_AFTER_TEXT] =
      without_end(before(after(worded, ANSWER), start), strings[NG_TOOL_CALL_BEFORE]);
  const char *result = strstr(one, "\"" RESULT "\"") ? "\"" RESULT "\"" : RESULT;
  strings[NG_TOOL_RESULT_BEFORE] = before(after(after(one, end), closing), result);
  strings[NG_TOOL_RESULT_AFTER] = without_end(after(one, result), asking);
  strings[NG_TOOL_RESULT_BETWEEN] =
      *two ? before(after(two, result), result)
           : format("%s%s", strings[NG_TOOL_RESULT_AFTER], strings[NG_TOOL_RESULT_BEFORE]);
  form->habits |= *two ? 0 : NG_CHAT_ONE_CALL;
  form->habits |= strstr(worded, ANSWER) ? 0 : NG_CHAT_CALLS_ALONE;
  form->habits |= equal(result, RESULT) ? 0 : NG_CHAT_QUOTES_RESULTS;
}

static bool learn(const struct template *template, struct ng_chat_form *form) {
  find_openings(template, form);
  find_calls(template, form);
  const char *calls = form->habits & NG_CHAT_ONE_CALL ? ONE_CALL : TWO_CALLS;
  const char *thought = NG_THINK "\nb\n" NG_END_THINK "\n\n";
  const struct turn *talk =
      TALK({"user", " " USER "\n", NULL}, {"assistant", format("%sc", thought), calls},
           {"tool", "{\"d\": 1}", NULL}, {"tool", " e\n", NULL}, {"assistant", "f", NULL},
           {"user", "g", NULL}, {"assistant", "", ONE_CALL}, {"tool", "h", NULL},
           {"assistant", thought, calls}, {"tool", "", NULL});
  return agrees(template, *form, NULL, talk) && agrees(template, *form, " " SYSTEM "\n", talk);
}

/* The tools go after the system message, or in a template without one, before the user's. */
static const char *own_opening(struct ng_chat_form form, const char *system) {
  struct ng_passages passages = {0};
  bool in_user = form.habits & NG_CHAT_NO_SYSTEM;
  form.habits &= ~(unsigned)NG_CHAT_DATED;
  ng_open_chat(&form, in_user ? NULL : system, &passages);
  const char *opening = text_of(&passages);
  return in_user ? format("%s%s%s\n\n", opening, form.strings[NG_CHAT_USER_BEFORE], system)
                 : opening;
}

static void use_own_words(struct ng_chat_form *form) {
  const char *const *chat = form->strings;
  const char *strings[NG_TOOL_STRINGS] = {
      [NG_TOOL_OPENING] = own_opening(*form, GUIDANCE),
      [NG_TOOL_OPENING_SYSTEM] = own_opening(*form, NG_TOOL_SYSTEM "\n\n" GUIDANCE),
      [NG_TOOL_BETWEEN] = ", ",
      [NG_TOOL_AFTER_TEXT] = "\n",
      [NG_TOOL_CALL_BEFORE] = "<tool_call>[",
      [NG_TOOL_CALL_BETWEEN] = ", ",
      [NG_TOOL_CALL_AFTER] = "]</tool_call>",
      [NG_TOOL_ARGUMENTS_KEY] = "arguments",
      [NG_TOOL_RESULT_BEFORE] = format("%s" RESULT_BEFORE, chat[NG_CHAT_USER_BEFORE]),
      [NG_TOOL_RESULT_BETWEEN] = RESULT_BETWEEN,
      [NG_TOOL_RESULT_AFTER] = format(RESULT_AFTER "%s", chat[NG_CHAT_USER_AFTER])};
  memcpy((void *)form->tool_strings, (const void *)strings, sizeof strings);
  if (form->habits & (NG_CHAT_NO_SYSTEM | NG_CHAT_SYSTEM_IN_USER))
    form->habits |= NG_CHAT_TOOLS_IN_USER;
}

void find_tool_strings(const struct template *template, struct ng_chat_form *form) {
  struct ng_chat_form learnt = *form;
  if (template && learn(template, &learnt)) {
    *form = learnt;
    return;
  }
  if (template && strstr(template->text, "tools"))
    notify("%s: the chat template's way with tools is not recognised, so a prompt with tools will "
           "be in needlegen's own words",
           template->path);
  use_own_words(form);
}
