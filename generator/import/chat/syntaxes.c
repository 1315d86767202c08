/* Learns how a template prints calls that are not JSON. Each row of a table is tried, in every
 * style, until the runtime's writer (prompt/call_syntax.h) gives the template's own text for a call
 * with values of all kinds. Gemma's declarations and joints come only with such a syntax, and so
 * are learnt here too. */
#include "tool_probes.h"

#include <string.h>

enum { STRINGS = NG_TOOL_QUOTE_AFTER + 1 - NG_TOOL_NAME_BEFORE };

/* The strings from NG_TOOL_NAME_BEFORE to NG_TOOL_QUOTE_AFTER. */
static const char *const syntaxes[][STRINGS] = {
    /* LFM2 and LFM2.5 */
    {"", "(", "", "=", "", "", ")", "\"", "\""},
    {"", "(", "", "=", "", "", ")", "'", "'"},
    /* Qwen3.5, LFM3 and Granite 4.2 */
    {"<function=", ">\n", "<parameter=", ">", "\n", "</parameter>\n", "</function>", "", ""},
    /* MiniCPM5, whose calls open with the special token "<function" */
    {" name=\"", "\">", "<param name=\"", "\">", "", "</param>", "</function>", "<![CDATA[", "]]>"},
    /* Gemma 4 and FunctionGemma */
    {"call:", "{", "", ":", "", "", "}", "<|\"|>", "<|\"|>"},
    {"call:", "{", "", ":", "", "", "}", "<escape>", "<escape>"}};

/* Arguments that tell the styles of a syntax apart. */
#define EVERY_VALUE                                                                                \
  "{\"c\":\"'d' \\\"e\\\" \\\\\\r\\n<é>\",\"B\":true,\"f\":null,"                                 \
  "\"g\":\"h i\",\"j\":-2,\"k\":\"\","                                                             \
  "\"a\":[true,\"l'\\n\",null,{\"m\":[]}],\"n\":{\"p\":[false,null],\"o\":\"q\\\"\"}}"

/* A schema that tells the styles of declarations apart. */
#define EVERY_KEYWORD                                                                              \
  "{\"type\":\"object\",\"required\":[\"j\"],\"properties\":{"                                     \
  "\"j\":{\"type\":\"string\",\"enum\":[\"k\"]},"                                                  \
  "\"type\":{\"type\":[\"integer\",\"null\"]},"                                                    \
  "\"u\":{\"type\":\"integer\",\"nullable\":true},"                                                \
  "\"L\":{\"type\":\"array\",\"description\":\"m\",\"items\":{\"type\":\"object\","                \
  "\"default\":{\"n\":1},\"properties\":{\"o\":{\"type\":\"number\",\"maximum\":2}},"              \
  "\"required\":[\"o\"]}},"                                                                        \
  "\"p\":{\"type\":\"object\",\"description\":\"q\","                                              \
  "\"properties\":{\"r\":{\"type\":\"boolean\"}},\"required\":[\"r\"]},"                           \
  "\"s\":{\"type\":\"object\",\"description\":\"t\"}}}"

/* A schema without descriptions, in which Gemma 4's first template misplaces commas. */
#define UNDESCRIBED                                                                                \
  "{\"type\":\"object\",\"properties\":{"                                                          \
  "\"j\":{\"type\":\"string\",\"enum\":[\"k\"],\"nullable\":true},"                                \
  "\"l\":{\"type\":\"array\",\"items\":{\"type\":\"string\"}},"                                    \
  "\"m\":{\"type\":\"object\",\"properties\":{}}}}"

bool set_syntax(struct ng_chat_format *chat_format, size_t row, unsigned style) {
  if (row >= COUNT(syntaxes))
    return false;
  memcpy((void *)&chat_format->tool_strings[NG_TOOL_NAME_BEFORE], (const void *)syntaxes[row],
         sizeof syntaxes[row]);
  chat_format->modes[NG_MODE_SYNTAX] = (uint8_t)style;
  return true;
}

void use_python_syntax(struct ng_chat_format *chat_format) {
  set_syntax(chat_format, 0, NG_STYLE_PYTHON_BOOLEANS | NG_STYLE_PYTHON_NULL | NG_STYLE_ESCAPES);
}

/* Returns the first of these calls in the format's syntax, if the template prints it so. */
static const char *find_spelt(const struct learner *learner, const char *calls) {
  struct ng_json_document list = ng_json_parse(calls, strlen(calls));
  if (!list.root)
    fail("out of memory");
  const char *spelt = spell_call(learner->format, list.root->first);
  ng_json_free(&list);
  struct probe probe = WITH_TOOLS(FROM_USER(USER), CALLING("", calls));
  return strstr(text_of(learner, probe), spelt) ? spelt : NULL;
}

const char *find_syntax(const struct learner *learner) {
  const struct ng_chat_format without = *learner->format;
  for (size_t row = 0; set_syntax(learner->format, row, 0); row++) {
    const char *call = find_spelt(learner, ONE_CALL);
    for (unsigned style = 0; call && style < 2 * NG_STYLE_OWN_NOTATION; style++) {
      set_syntax(learner->format, row, style);
      if (find_spelt(learner, "[" CALL(FIRST, EVERY_VALUE, FIRST_ID) "]"))
        return call;
    }
  }
  *learner->format = without;
  return NULL;
}

bool find_declarations(const struct learner *learner) {
  const char *tools = "[" TOOL(FIRST, "i", EVERY_KEYWORD) "]";
  const char *text = text_of(learner, (struct probe){NULL, TURNS(FROM_USER(USER)), .tools = tools});
  for (unsigned style = 0; style < 2 * NG_DECLARES_ANY_KEY; style++) {
    learner->format->modes[NG_MODE_DECLARATIONS] = (uint8_t)(style | NG_DECLARES);
    if (strstr(text, shown_tool(learner->format, tools, 0)))
      return true;
  }
  learner->format->modes[NG_MODE_DECLARATIONS] = 0;
  return false;
}

bool declares_exactly(const struct learner *learner) {
  return agrees(learner, (struct probe){NULL, TURNS(FROM_USER(USER)),
                                        .tools = "[" TOOL(FIRST, "i", UNDESCRIBED) "]"});
}

/* Returns the template's text from an exchange's call, or from its result, to the next message or
 * to the end. `shown` is the result as the template shows it. */
static const char *text_of_joint(const struct learner *learner, const char *call, const char *shown,
                                 size_t index) {
  size_t next = index % NG_JOINTS, count = 2;
  bool has_text = index / NG_JOINTS & 1, has_results = index / NG_JOINTS & 2;
  const struct ng_message result = FROM_TOOL(RESULT, FIRST_ID),
                          ends[NG_JOINTS] = {[NG_TO_USER] = FROM_USER(LATER),
                                             [NG_TO_ANSWER] = FROM_ASSISTANT(LATER),
                                             [NG_TO_RESULT] = result};
  struct ng_message turns[5] = {FROM_USER(USER), CALLING(has_text ? ANSWER : "", ONE_CALL)};
  if (has_results)
    turns[count++] = result;
  turns[count] = ends[next];
  const char *text =
      without_start(after(reply_in(learner, (struct probe){NULL, turns, .tools = TOOLS}), call),
                    learner->format->tool_strings[NG_TOOL_CALL_AFTER]);
  text = has_results ? after(text, shown) : text;
  text = next == NG_TO_PROMPT ? text : before(text, next == NG_TO_RESULT ? shown : LATER);
  return replace_all(text, ANSWER, NG_PLACEHOLDER_TEXT);
}

void find_joints(const struct learner *learner, const char *call) {
  const char **strings = learner->format->tool_strings, *const *turns = learner->format->strings;
  const struct ng_message result = FROM_TOOL(RESULT, FIRST_ID),
                          thinking = {NG_BY_ASSISTANT, "", THOUGHT, .calls = ONE_CALL};
  const char *text = reply_in(learner, WITH_TOOLS(FROM_USER(USER), thinking, result));
  const char *opening = without_end(before(text, call), strings[NG_TOOL_CALL_BEFORE]);
  if (strstr(opening, THOUGHT))
    strings[NG_TOOL_THOUGHT_BEFORE] = replace_all(opening, THOUGHT, NG_PLACEHOLDER_THOUGHT);
  text = after(text, call);
  const char *shown =
      strstr(text, FIRST) ? format(FIRST "%s" RESULT, between(text, FIRST, RESULT)) : RESULT;
  strings[NG_TOOL_RESULT] =
      replace_all(replace_all(shown, FIRST, NG_PLACEHOLDER_NAME), RESULT, NG_PLACEHOLDER_TEXT);
  strings[NG_TOOL_CALL_AFTER] =
      without_end(strings[NG_TOOL_CALL_BETWEEN], strings[NG_TOOL_CALL_BEFORE]);
  for (size_t index = 0; NG_TOOL_JOINTS + index < NG_TOOL_STRINGS; index++) {
    const char *joint = text_of_joint(learner, call, shown, index);
    size_t next = index % NG_JOINTS;
    const char *header = turns[next == NG_TO_USER ? NG_CHAT_USER_BEFORE : NG_CHAT_ANSWER_BEFORE];
    if (next == NG_TO_USER || next == NG_TO_ANSWER)
      joint = ends_with(joint, header) ? without_end(joint, header)
                                       : format("%s" NG_PLACEHOLDER_IN_USER, joint);
    strings[NG_TOOL_JOINTS + index] = joint;
  }
  fit_trimming(
      learner, NG_MODE_RESULT,
      WITH_TOOLS(FROM_USER(USER), CALLING("", ONE_CALL), FROM_TOOL(PADDED(RESULT), FIRST_ID)));
}
