/* Runs the steps that learn.h lists, and finds the template's switch for thinking. If the two
 * settings of a switch cannot both be learnt, the template is learnt as if it had no switch. */
#include "learn.h"

#include <string.h>

enum { MAX_TEMPLATE_BYTES = 64 << 10 };

static _Noreturn void refuse(const char *path, const char *cause) {
  fail("%s: the chat template is not recognised (%s); give the strings around each turn as 'chat' "
       "in a spec",
       path, cause);
}

/* Parses a template. On failure it returns NULL, with the cause in `*problem`. */
static struct template *read_template(const char *text, const char **problem) {
  struct template *template = allocate(1, sizeof *template);
  template->text = text;
  *problem = "it is longer than the limit of 64 KiB";
  if (strlen(text) <= MAX_TEMPLATE_BYTES)
    template->program.syntax = parse_jinja(text, problem);
  return template->program.syntax ? template : NULL;
}

static struct learner with_switch(struct learner learner, const char *name, bool on) {
  learner.variables = format("%s\"%s\":%s,", learner.variables, name, on ? "true" : "false");
  learner.thinks = on;
  return learner;
}

/* Renders a probe with every part that a switch for thinking may change: the preamble, an
 * earlier answer and the generation prompt. */
static const char *sample(const struct learner *learner, const char *system) {
  return text_of(learner, (struct probe){system, .turns = THREE_TURNS});
}

static bool is_alike(const struct learner *a, const struct learner *b) {
  return equal(sample(a, NULL), sample(b, NULL)) && equal(sample(a, SYSTEM), sample(b, SYSTEM));
}

/* Returns whether setting `enable_thinking` or `thinking`, to either value, changes the prompt.
 * If so, `*other` is a learner with that setting. */
static bool find_switch(const struct learner *usual, struct learner *other) {
  static const char *const names[] = {"enable_thinking", "thinking"};
  for (size_t i = 0; i < 2 * COUNT(names); i++) {
    *other = with_switch(*usual, names[i / 2], i % 2);
    if (!is_alike(usual, other))
      return true;
  }
  return false;
}

/* Returns a word, such as "/no_think", that makes `from` render as `to` does when it is in the
 * system message. Returns "" if there is none. */
static const char *find_switch_word(const struct learner *from, const struct learner *to) {
  const struct program *program = &from->template->program;
  for (size_t i = 0; i < program->searched_count; i++) {
    const char *switched = sample(from, format(SYSTEM "%s", program->searched[i]));
    if (equal(switched, sample(to, SYSTEM)) && !equal(switched, sample(from, SYSTEM)))
      return program->searched[i];
  }
  return "";
}

static void start_format(struct learner *learner) {
  learner->chat = learner->format = new_chat_format();
  find_turns(learner);
}

static bool learn_both(struct learner *usual, struct learner *other) {
  start_format(usual);
  start_format(other);
  struct ng_chat_format *chat = other->chat = usual->chat;
  const struct learner *on = other->thinks ? other : usual, *off = other->thinks ? usual : other;
  usual->thinks = !other->thinks;
  chat->flags |= other->thinks ? NG_CHAT_THINKING_OFF : 0;
  chat->switched = other->format;
  chat->words[NG_WORD_THINKING_OFF] = find_switch_word(on, off);
  chat->words[NG_WORD_THINKING_ON] = find_switch_word(off, on);
  return check_turns(usual) && check_turns(other);
}

/* Whether the model writes calls the same way in both formats. The runtime parses an answer by
 * the default format's strings, whichever way the switch is set. */
static bool call_alike(const struct ng_chat_format *a, const struct ng_chat_format *b) {
  for (size_t i = 0; i <= NG_TOOL_QUOTE_AFTER; i++)
    if ((i <= NG_TOOL_ARGUMENTS_KEY || i >= NG_TOOL_NAME_BEFORE) &&
        !equal(a->tool_strings[i], b->tool_strings[i]))
      return false;
  return true;
}

/* Learns the tools for both settings of the switch, or gives both the fallback prompt. `other`
 * is NULL if there is no switch. */
static enum tool_fit learn_tools(const struct learner *usual, const struct learner *other,
                                 const struct ng_tokenizer *tokenizer) {
  const struct ng_chat_format usual_before = *usual->format,
                              other_before = *(other ? other : usual)->format;
  enum tool_fit fit = usual->tool_template ? find_tools(usual, tokenizer) : TOOLS_FALLBACK;
  if (fit != TOOLS_FALLBACK &&
      (!other || (find_tools(other, tokenizer) == fit && call_alike(usual->format, other->format))))
    return fit;
  *usual->format = usual_before;
  use_fallback_tools(usual->format);
  if (other) {
    *other->format = other_before;
    use_fallback_tools(other->format);
  }
  return TOOLS_FALLBACK;
}

static void report_differences(const struct learner *learner, struct chat_source source,
                               enum tool_fit fit) {
  static const char *const notes[] = {
      [TOOLS_TIDIED] =
          "misplaces commas in some tools' schemas, but a prompt will have them tidied",
      [TOOLS_AS_JSON] = "rewords each tool, but a prompt will list them as plain JSON",
      [CALLS_AS_JSON] =
          "writes calls in a syntax that is not known, so the model will be constrained to JSON",
      [CALLS_AS_TEXT] =
          "drops or moves earlier tool calls, but a prompt will keep them in the answer's text",
      [TOOLS_FALLBACK] =
          "shows tools in a way that is not recognised; needlegen will use its own tool prompt"};
  const char *with_system = sample(learner, SYSTEM);
  if (*with_system && !strstr(with_system, SYSTEM))
    notify("%s: the chat template leaves out a system message, and so will the program",
           source.path);
  if (fit != TOOLS_EXACT && (source.for_tools || strstr(source.template, "tools")))
    notify("%s: the chat template %s", source.path, notes[fit]);
}

const struct ng_chat_format *learn_chat_format(struct chat_source source) {
  struct learner usual = {.variables = source.variables, .bos = source.bos, .thinks = true}, other;
  if (!(usual.template = read_template(source.template, &usual.problem)))
    refuse(source.path, usual.problem);
  usual.tool_template =
      source.for_tools ? read_template(source.for_tools, &usual.problem) : usual.template;
  bool switches = find_switch(&usual, &other) && learn_both(&usual, &other);
  if (!switches) {
    usual.thinks = true;
    start_format(&usual);
    if (!check_turns(&usual))
      refuse(source.path, usual.problem);
  }
  report_differences(&usual, source,
                     learn_tools(&usual, switches ? &other : NULL, source.tokenizer));
  usual.chat->flags |= format_writes(usual.chat, NG_PLACEHOLDER_DATE) ? NG_CHAT_DATED : 0;
  return usual.chat;
}
