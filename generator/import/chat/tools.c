/* Learns the strings for tools. As for the turns, they are cut from the template's output for
 * probes with two made-up tools, and kept only if the runtime's renderer then reproduces longer
 * conversations exactly. */
#include "tool_probes.h"

#include "../../../runtime/prompt/tools.h"

#include <string.h>

const char *shown_tool(const struct ng_chat_format *chat_format, const char *tools, size_t index) {
  struct ng_toolset set = {0};
  struct ng_tail text = {0};
  if (!ng_read_tools(&set, tools, strlen(tools), (struct ng_call_style){0}))
    fail("%s", set.arena.error);
  ng_show_tool(&text, chat_format, &set.tools[index]);
  ng_arena_free(&set.arena);
  free(text.passages.data);
  return finish(&text.text);
}

static const char *list_of(const char *first, const char *separator, const char *second) {
  return format("%s%s%s", first, separator, second);
}

/* Tries each notation for tools until both definitions appear in `text`, and sets the format's
 * flags and indent to it. Returns the part of `text` that lists the tools, or NULL if no
 * notation fits. */
static const char *find_style(struct ng_chat_format *chat_format, const char *text) {
  static const struct {
    uint32_t flags;
    size_t indent;
  } styles[] = {{0, 0},
                {0, 2},
                {0, 4},
                {NG_CHAT_NESTED_TOOLS, 2},
                {NG_CHAT_NESTED_TOOLS, 4},
                {NG_CHAT_PYTHON_TOOLS, 0},
                {NG_CHAT_UNESCAPED_TOOLS, 0}};
  for (size_t i = 0; i < 2 * COUNT(styles); i++) {
    struct ng_chat_format trial = *chat_format;
    trial.flags |= styles[i % COUNT(styles)].flags | (i < COUNT(styles) ? 0 : NG_CHAT_BARE_TOOLS);
    trial.tool_indent = styles[i % COUNT(styles)].indent;
    const char *first = shown_tool(&trial, TOOLS, 0), *second = shown_tool(&trial, TOOLS, 1);
    if (!strstr(after(text, first), second))
      continue;
    *chat_format = trial;
    return list_of(first, chat_format->tool_strings[NG_TOOL_BETWEEN] = between(text, first, second),
                   second);
  }
  return NULL;
}

static const char *find_last(const char *text, const char *end, const char *word) {
  const char *last = NULL;
  for (const char *at = text; (at = strstr(at, word)) && at < end; at++)
    last = at;
  return last;
}

/* Returns the template's text for the named tool, if it builds JSON of its own around the tool's
 * parameters, as Hermes' does. Otherwise returns NULL. */
static const char *find_reworded(const char *text, const char *name) {
  const char *named = strstr(text, name), *end = named ? strstr(named, PARAMETERS) : NULL;
  const char *start = end ? find_last(text, named, "{\"type\"") : NULL;
  if (!start)
    return NULL;
  end += strlen(PARAMETERS);
  return copy(start, (size_t)(end - start) + strspn(end, "}"));
}

static bool find_list(struct learner *learner) {
  struct ng_chat_format *chat_format = learner->format;
  struct probe probe = WITH_TOOLS(FROM_USER(USER), FROM_ASSISTANT(ANSWER), FROM_USER(LATER));
  const char *text = text_of(learner, probe), *listed = find_style(chat_format, text);
  if (!listed) {
    const char *first = find_reworded(text, FIRST);
    const char *second = first ? find_reworded(after(text, first), SECOND) : NULL;
    if (!second)
      return false;
    const char *separator = chat_format->tool_strings[NG_TOOL_BETWEEN] =
        between(text, first, second);
    learner->listed = list_of(first, separator, second);
    learner->plain_list = listed =
        list_of(shown_tool(chat_format, TOOLS, 0), separator, shown_tool(chat_format, TOOLS, 1));
  }
  find_preambles(learner, NG_CHAT_TOOL_PREAMBLE, TOOLS, listed);
  text = without_start(between(text_of(learner, probe), ANSWER, LATER),
                       chat_format->strings[NG_CHAT_ASSISTANT_AFTER]);
  chat_format->strings[NG_CHAT_RECENT_TOOLS] = replace_all(
      without_end(text, chat_format->strings[NG_CHAT_USER_BEFORE]), listed, NG_PLACEHOLDER_TOOLS);
  return true;
}

const char *reply_in(const struct learner *learner, struct probe probe) {
  return without_start(after(text_of(learner, probe), USER),
                       learner->format->strings[NG_CHAT_USER_AFTER]);
}

/* Returns the template's text for the first call: a JSON object, or the tool's name followed by
 * JSON arguments. Returns NULL if it is neither. */
static const char *find_call(const char *text) {
  const char *name = strstr(text, FIRST), *arguments = strstr(text, ARGUMENTS);
  if (!name || !arguments)
    return NULL;
  const char *end = arguments + strlen(ARGUMENTS);
  if (!strstr(text, "\"" FIRST "\""))
    return name < arguments ? copy(name, (size_t)(end - name)) : NULL;
  const char *start = find_last(text, name < arguments ? name : arguments, "{");
  end = strchr(name < arguments ? end : name, '}');
  return start && end ? copy(start, (size_t)(end + 1 - start)) : NULL;
}

static void find_call_strings(const struct learner *learner, const char *text, const char *call) {
  struct ng_chat_format *chat_format = learner->format;
  const char **strings = chat_format->tool_strings, *opening = before(text, call);
  const char *usual = chat_format->strings[NG_CHAT_ANSWER_BEFORE + NG_RECENT];
  const char *two =
      reply_in(learner, WITH_TOOLS(FROM_USER(USER), CALLING("", TWO_CALLS),
                                   FROM_TOOL("a", FIRST_ID), FROM_TOOL("b", SECOND_ID)));
  const char *worded = reply_in(
      learner, WITH_TOOLS(FROM_USER(USER), CALLING(ANSWER, ONE_CALL), FROM_TOOL("a", FIRST_ID)));
  bool after_prompt = !starts_with(opening, usual);
  strings[NG_TOOL_CALL_BEFORE] = without_start(
      opening, after_prompt ? chat_format->strings[NG_CHAT_GENERATION_PROMPT] : usual);
  strings[NG_TOOL_CALL_BETWEEN] =
      between(two, call, replace_all(replace_all(call, FIRST, SECOND), FIRST_ID, SECOND_ID));
  strings[NG_TOOL_CALL_AFTER] = between(text, call, chat_format->strings[NG_CHAT_ASSISTANT_AFTER]);
  strings[NG_TOOL_AFTER_TEXT] =
      without_end(between(worded, ANSWER, call), strings[NG_TOOL_CALL_BEFORE]);
  strings[NG_TOOL_CALL] = replace_all(
      replace_all(replace_all(call, FIRST, NG_PLACEHOLDER_NAME), ARGUMENTS, NG_PLACEHOLDER_TEXT),
      FIRST_ID, NG_PLACEHOLDER_ID);
  strings[NG_TOOL_ARGUMENTS_KEY] = strstr(call, "\"parameters\"") ? "parameters" : "arguments";
  const char *written =
      format("{\"name\": \"" FIRST "\", \"%s\": " ARGUMENTS "}", strings[NG_TOOL_ARGUMENTS_KEY]);
  chat_format->flags |= after_prompt ? NG_CHAT_CALLS_AFTER_PROMPT : 0;
  chat_format->flags |= *two ? 0 : NG_CHAT_ONE_CALL;
  chat_format->flags |= strstr(worded, ANSWER) ? 0 : NG_CHAT_CALLS_ALONE;
  chat_format->flags |= equal(call, written) ? 0 : NG_CHAT_REWRITES_CALLS;
}

static void find_result_role(struct learner *learner) {
  static const char *const roles[] = {"tool", "tool_response", "ipython", "function"};
  for (size_t i = 0; i < COUNT(roles); i++) {
    learner->result_role = roles[i];
    if (strstr(text_of(learner, WITH_TOOLS(FROM_USER(USER), CALLING("", ONE_CALL),
                                           FROM_TOOL(RESULT, FIRST_ID))),
               RESULT))
      return;
  }
}

static void find_results(const struct learner *learner) {
  struct ng_chat_format *chat_format = learner->format;
  const char **strings = chat_format->tool_strings,
             *closing = chat_format->strings[NG_CHAT_ASSISTANT_AFTER];
  const struct ng_message call = CALLING("", ONE_CALL), result = FROM_TOOL(RESULT, FIRST_ID);
  const char *text = after(reply_in(learner, WITH_TOOLS(FROM_USER(USER), call, result)), closing);
  const char *shown = strstr(text, "\"" RESULT "\"") ? "\"" RESULT "\"" : RESULT, *whole = shown;
  if (strstr(after(text, shown), FIRST_ID))
    whole = list_of(shown, between(text, shown, FIRST_ID), FIRST_ID);
  else if (strstr(text, FIRST_ID))
    whole = list_of(FIRST_ID, between(text, FIRST_ID, shown), shown);
  /* LFM3 joins two results with one id. */
  const char *other_id = NG_HAS_SYNTAX(chat_format) ? SECOND_ID : FIRST_ID;
  const char *two =
      reply_in(learner, WITH_TOOLS(FROM_USER(USER), call, result, FROM_TOOL(RESULT, other_id)));
  const char *answered = reply_in(
      learner, WITH_TOOLS(FROM_USER(USER), call, result, FROM_ASSISTANT(ANSWER), FROM_USER(LATER)));
  strings[NG_TOOL_RESULT_BEFORE] = before(text, whole);
  strings[NG_TOOL_RESULT] =
      replace_all(replace_all(whole, shown, NG_PLACEHOLDER_TEXT), FIRST_ID, NG_PLACEHOLDER_ID);
  strings[NG_TOOL_RESULT_BETWEEN] = between(two, whole, whole);
  strings[NG_TOOL_RESULT_AFTER] =
      without_end(between(answered, whole, ANSWER), chat_format->strings[NG_CHAT_ANSWER_BEFORE]);
  strings[NG_TOOL_LAST_RESULT_AFTER] =
      without_end(after(text, whole), chat_format->strings[NG_CHAT_GENERATION_PROMPT]);
  chat_format->flags |= equal(shown, RESULT) ? 0 : NG_CHAT_QUOTES_RESULTS;
  if (run_template(learner, WITH_TOOLS(FROM_USER(USER), call, FROM_TOOL(RESULT, "call_" FIRST_ID)))
          .raised)
    chat_format->flags |= NG_CHAT_SHORT_IDS;
  fit_trimming(learner, NG_MODE_RESULT,
               WITH_TOOLS(FROM_USER(USER), call, FROM_TOOL(PADDED(RESULT), FIRST_ID)));
}

/* Returns a conversation in which answers with calls have a thought, with and without a text, both
 * before and after the last user message. */
static const struct ng_message *thoughtful_calls(struct ng_message result) {
  const struct ng_message given = {NG_BY_ASSISTANT, "", THOUGHT, .calls = ONE_CALL},
                          worded = {NG_BY_ASSISTANT, "c", THOUGHT, .calls = ONE_CALL};
  struct ng_message turns[] = {
      FROM_USER(USER),  given, result, worded, result, FROM_ASSISTANT(ANSWER),
      FROM_USER(LATER), given, result, worded, result, {0}};
  return KEEP(turns);
}

static void find_trimming_before_calls(const struct learner *learner) {
  fit_flag(learner, NG_CHAT_TRIMS_BEFORE_CALLS,
           (struct probe){NULL, thoughtful_calls(FROM_TOOL(RESULT, FIRST_ID)), .tools = TOOLS});
}

static bool renders(const struct learner *learner, struct probe probe) {
  return *text_of(learner, probe) && agrees(learner, probe);
}

/* Returns a tool's result that contains every string that the template searches for. LFM3 lets a
 * result bring its own tags, but in a program the text of a result stays text. */
static const char *hard_result(const struct learner *learner) {
  const struct program *program = &learner->tool_template->program;
  const char *words = join_words(program->searched, program->searched_count, ", ");
  if (NG_HAS_SYNTAX(learner->format))
    words = replace_all(words, NG_RESULT_START, "");
  return format("{\"a\": \"<%s>\"}", words);
}

static bool check_tools(const struct learner *learner, const char *system) {
  const char *calls = learner->format->flags & NG_CHAT_ONE_CALL ? ONE_CALL : TWO_CALLS;
  const char *thought = NG_THINK "\n" THOUGHT "\n" NG_END_THINK "\n\n";
  const struct ng_message first = FROM_TOOL(hard_result(learner), FIRST_ID),
                          second = FROM_TOOL(PADDED("b"), SECOND_ID);
  const struct ng_message given = {NG_BY_ASSISTANT, "", THOUGHT, .calls = ONE_CALL};
  /* FunctionGemma drops an empty result, and so leaves a call unanswered. A program shows it. */
  const char *least = NG_HAS_JOINTS(learner->format) ? "d" : "";
  const struct ng_message *plain =
      TURNS(FROM_USER(PADDED(USER)), CALLING("", calls), first, second,
            FROM_ASSISTANT(PADDED(ANSWER)), FROM_USER(PADDED(LATER)), CALLING("c", HARD_CALL),
            second, CALLING("", ONE_CALL), FROM_TOOL(least, FIRST_ID));
  const struct ng_message *thinking = TURNS(
      FROM_USER(USER), CALLING(format("%sc", thought), calls), first, second, given, first,
      FROM_ASSISTANT(ANSWER), FROM_USER(LATER), given, first, CALLING(thought, ONE_CALL), first);
  const char *other = learner->listed ? TOOLS : OTHER_TOOLS;
  return (system ? is_safe : renders)(learner, (struct probe){system, plain, .tools = TOOLS}) &&
         is_safe(learner, (struct probe){system, thinking, .tools = TOOLS}) &&
         (!NG_HAS_SYNTAX(learner->format) ||
          is_safe(learner, (struct probe){system, thoughtful_calls(first), .tools = TOOLS})) &&
         is_safe(learner, (struct probe){system, TURNS(FROM_USER(USER)), .tools = other}) &&
         is_safe(learner,
                 (struct probe){
                     system, TURNS(FROM_USER(USER), CALLING("", ONE_CALL), first, FROM_USER(LATER)),
                     .tools = TOOLS});
}

/* Whether the runtime can tell where a call starts in the model's output. It needs a delimiter
 * such as <tool_call> or [TOOL_CALLS], or else a JSON object with nothing before it. */
static bool can_be_read(const struct ng_chat_format *chat_format) {
  const char *opener = chat_format->tool_strings[NG_TOOL_CALL_BEFORE];
  if (*chat_format->tool_strings[NG_TOOL_CALL] == '{' && !*opener)
    return true;
  return strpbrk(opener, NG_HAS_SYNTAX(chat_format) ? "<" : ">]");
}

static bool lists_tools(const struct ng_chat_format *chat_format) {
  return strstr(chat_format->strings[NG_CHAT_TOOL_PREAMBLE], NG_PLACEHOLDER_TOOLS) ||
         strstr(chat_format->strings[NG_CHAT_RECENT_TOOLS], NG_PLACEHOLDER_TOOLS);
}

static bool check_all(const struct learner *learner) {
  return check_tools(learner, NULL) && check_tools(learner, PADDED(SYSTEM)) &&
         check_tools(learner, "");
}

/* Learns the rest for a template whose calls are in a known syntax, and returns whether it passes
 * the checks. */
static bool learn_with_syntax(struct learner *learner, const char *call) {
  struct ng_chat_format *chat_format = learner->format;
  learner->names_results = find_declarations(learner);
  if (!find_list(learner) || !lists_tools(chat_format))
    return false;
  find_call_strings(learner,
                    reply_in(learner, WITH_TOOLS(FROM_USER(USER), CALLING("", ONE_CALL),
                                                 FROM_TOOL(RESULT, FIRST_ID))),
                    call);
  if (chat_format->modes[NG_MODE_DECLARATIONS])
    find_joints(learner, call);
  else
    find_results(learner);
  find_trimming_before_calls(learner);
  const char *thought = chat_format->strings[NG_CHAT_THOUGHT_BEFORE + NG_RECENT];
  if (chat_format->flags & NG_CHAT_THINKS && strstr(thought, NG_PLACEHOLDER_THOUGHT))
    chat_format->strings[NG_CHAT_AFTER_THINKING] =
        after(thought, chat_format->strings[NG_CHAT_END_THINK]);
  return check_all(learner) && can_be_read(chat_format);
}

static enum tool_fit learn(struct learner *learner, const struct ng_tokenizer *tokenizer) {
  struct ng_chat_format *chat_format = learner->format;
  if (!find_list(learner) || !lists_tools(chat_format))
    return TOOLS_FALLBACK;
  const char *text = reply_in(
      learner, WITH_TOOLS(FROM_USER(USER), CALLING("", ONE_CALL), FROM_TOOL(RESULT, FIRST_ID)));
  const char *call = find_call(text);
  if (call)
    find_call_strings(learner, text, call);
  else if (!(learner->calls_in_text =
                 use_known_delimiters(chat_format, learner->tool_template->text, tokenizer)))
    return TOOLS_FALLBACK;
  find_result_role(learner);
  find_results(learner);
  find_trimming_before_calls(learner);
  if (!check_all(learner))
    chat_format->flags |= NG_CHAT_THOUGHT_IS_TEXT;
  if (!check_all(learner) || !can_be_read(chat_format))
    return TOOLS_FALLBACK;
  if (learner->listed)
    return TOOLS_AS_JSON;
  if (call)
    return TOOLS_EXACT;
  return strstr(text, FIRST) && !NG_HAS_SYNTAX(chat_format) ? CALLS_AS_JSON : CALLS_AS_TEXT;
}

enum tool_fit find_tools(const struct learner *learner, const struct ng_tokenizer *tokenizer) {
  struct learner trial = *learner;
  trial.result_role = "tool";
  struct ng_chat_format without = *learner->format;
  const char *call = find_syntax(&trial);
  if (call && learn_with_syntax(&trial, call))
    return declares_exactly(&trial) ? TOOLS_EXACT : TOOLS_TIDIED;
  *learner->format = without;
  trial = *learner;
  trial.result_role = "tool";
  enum tool_fit fit = learn(&trial, tokenizer);
  if (fit == TOOLS_FALLBACK)
    *learner->format = without;
  return fit;
}
