/* The text of the fallback prompt for tools, and the table of well-known delimiters of calls. */
#include "learn.h"

#include <string.h>

/* The syntax of a call here is the one that SmolLM2 was trained on. */
#define GUIDANCE                                                                                   \
  "You are skilled at using functions. You get a request and a set of functions, and make the "    \
  "calls that serve it. If none of the functions can serve the request, or the request lacks a "   \
  "parameter that is required, make no call: say so, or answer in plain words.\n\n"                \
  "These are the functions:\n<tools>[" NG_PLACEHOLDER_TOOLS "]</tools>\n\n"                        \
  "Calls must have exactly this form, with one call for each thing that is asked:\n"               \
  "<tool_call>[{\"name\": \"function_name\", \"arguments\": {\"parameter\": \"value\"}}]"          \
  "</tool_call>\n"                                                                                 \
  "If no function fits the request, point that out instead."
#define RESULT_BEFORE "The call has been made, and gave this result:\n"
#define RESULT_BETWEEN "\nThe next call gave:\n"
#define RESULT_AFTER "\n\nNow tell me the answer in plain words."

/* The strings around calls. `sign` is the token that shows that a model uses them. */
struct delimiters {
  const char *sign, *after_text, *before, *between, *after;
};

static void set_calls(struct ng_chat_format *chat_format, struct delimiters delimiters) {
  const char **strings = chat_format->tool_strings;
  strings[NG_TOOL_AFTER_TEXT] = delimiters.after_text;
  strings[NG_TOOL_CALL_BEFORE] = delimiters.before;
  strings[NG_TOOL_CALL_BETWEEN] = delimiters.between;
  strings[NG_TOOL_CALL_AFTER] = delimiters.after;
  strings[NG_TOOL_ARGUMENTS_KEY] = "arguments";
  strings[NG_TOOL_CALL] =
      "{\"name\": \"" NG_PLACEHOLDER_NAME "\", \"arguments\": " NG_PLACEHOLDER_TEXT "}";
}

bool use_known_delimiters(struct ng_chat_format *chat_format, const char *template,
                          const struct ng_tokenizer *tokenizer) {
  static const struct delimiters known[] = {
      {"<|tool_call_start|>", "", "<|tool_call_start|>[", ", ", "]<|tool_call_end|>"},
      {"<|tool_list_start|>", "", "<|tool_call_start|>[", ", ", "]<|tool_call_end|>"},
      {"<|tool_call|>", "", "<|tool_call|>[", ", ", "]"},
      {"[TOOL_CALLS]", "", "[TOOL_CALLS][", ", ", "]"},
      {"<tool_call>", "\n", "<tool_call>\n", "\n</tool_call>\n<tool_call>\n", "\n</tool_call>"}};
  for (size_t i = 0; i < 2 * COUNT(known); i++) {
    struct delimiters delimiters = known[i % COUNT(known)];
    if (i < COUNT(known) ? strstr(template, delimiters.sign) != NULL
                         : ng_find_added(tokenizer, delimiters.sign) >= 0) {
      set_calls(chat_format, delimiters);
      if (starts_with(delimiters.before, "<|tool_call_start|>")) /* every LFM2 writes Python */
        use_python_syntax(chat_format);
      return true;
    }
  }
  return false;
}

/* Returns a preamble with the instructions after the system message. If the format's preamble
 * has no system message, they start the first user turn. */
static const char *fallback_preamble(const struct ng_chat_format *chat_format, const char *system) {
  const char *const *preambles = chat_format->strings + NG_CHAT_PREAMBLE,
                    *plain = preambles[NG_NO_SYSTEM];
  if (strstr(preambles[NG_SOME_SYSTEM], NG_PLACEHOLDER_SYSTEM))
    return replace_all(preambles[NG_SOME_SYSTEM], NG_PLACEHOLDER_SYSTEM,
                       format("%s" GUIDANCE, system));
  return format(
      "%s%s" GUIDANCE "\n\n" NG_PLACEHOLDER_IN_USER, plain,
      ends_with(plain, NG_PLACEHOLDER_IN_USER) ? "" : chat_format->strings[NG_CHAT_USER_BEFORE]);
}

void use_fallback_tools(struct ng_chat_format *chat_format) {
  const char **chat = chat_format->strings, **strings = chat_format->tool_strings;
  for (size_t kind = 0; kind < NG_SYSTEM_KINDS; kind++)
    chat[NG_CHAT_TOOL_PREAMBLE + kind] =
        fallback_preamble(chat_format, kind ? NG_PLACEHOLDER_SYSTEM "\n\n" : "");
  set_calls(chat_format, (struct delimiters){NULL, "\n", "<tool_call>[", ", ", "]</tool_call>"});
  chat_format->flags |= NG_CHAT_CALLS_EAGERLY;
  strings[NG_TOOL_BETWEEN] = ", ";
  strings[NG_TOOL_RESULT_BEFORE] = format("%s" RESULT_BEFORE, chat[NG_CHAT_USER_BEFORE]);
  strings[NG_TOOL_RESULT] = NG_PLACEHOLDER_TEXT;
  strings[NG_TOOL_RESULT_BETWEEN] = RESULT_BETWEEN;
  strings[NG_TOOL_LAST_RESULT_AFTER] = strings[NG_TOOL_RESULT_AFTER] =
      format(RESULT_AFTER "%s", chat[NG_CHAT_USER_AFTER]);
}
