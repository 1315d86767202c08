/* Finds the strings that a template puts around messages, by rendering probes (learn.h) and cutting
 * the output at their messages.
 *
 * SYSTEM, USER, ANSWER, THOUGHT and LATER are markers: nonsense words, such as "Zu1q", that serve
 * as the texts of a probe's system message, first user message, answer, thought and next message.
 * Since no template contains them, whatever lies between two markers is the template's own text.
 * ChatML, for example, renders a user message and its answer as
 *
 *     <|im_start|>user\nZu1q<|im_end|>\n<|im_start|>assistant\nZa2q<|im_end|>\n
 *
 * so the text between USER and ANSWER is NG_CHAT_USER_AFTER followed by NG_CHAT_ANSWER_BEFORE.
 * PADDED puts white space around a marker, to show what the template trims. Modes and flags are
 * found by trying each value until the runtime's renderer agrees with the template.
 *
 * An answer's "age" (enum ng_age) is its place in the conversation: the final message (NG_LAST),
 * after the last user message (NG_RECENT), or before that (NG_EARLIER). A template may render the
 * same answer differently in each place, as Qwen3's drops the thought of an earlier one. So the
 * strings and modes of answers are learnt once for each age. */
#include "learn.h"

#include <string.h>

/* Returns the common prefix of two texts, shortened so that it does not end inside a <...> tag
 * or a UTF-8 character. */
static const char *common_start(const char *a, const char *b) {
  size_t size = 0, whole = 0;
  bool in_tag = false;
  for (; a[size] && a[size] == b[size]; size++) {
    in_tag = a[size] == '<' || (in_tag && a[size] != '>');
    whole = in_tag || (a[size + 1] & 0xC0) == 0x80 ? whole : size + 1;
  }
  return copy(a, a[size] && b[size] ? whole : size);
}

/* The text between two messages must be split into the end of one turn and the start of the
 * next. The end of a user turn is what follows the message in every case: before an answer,
 * before the generation prompt, and at the end of the conversation. The start of a user turn is
 * then found from two user messages in a row, or failing that from a conversation that ends in
 * an answer. */
static void find_strings(const struct learner *learner) {
  const char **strings = learner->format->strings;
  const char *three = text_of(learner, (struct probe){.turns = THREE_TURNS});
  const char *to_answer = between(three, USER, ANSWER), *to_user = between(three, ANSWER, LATER);
  const char *asked = after(three, LATER);
  const char *one = text_of(
      learner, (struct probe){.turns = TURNS(FROM_USER(USER)), .no_generation_prompt = true});
  const char *user_after = common_start(common_start(after(one, USER), to_answer), asked);
  const char *twice =
      text_of(learner, (struct probe){.turns = TURNS(FROM_USER(USER), FROM_USER(LATER))});
  const char *user_before = without_start(between(twice, USER, LATER), user_after);
  if (!*user_before || !ends_with(to_user, user_before)) {
    const char *two =
        text_of(learner, (struct probe){.turns = TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER)),
                                        .no_generation_prompt = true});
    user_before = to_user + strlen(common_start(after(two, ANSWER), to_user));
  }
  strings[NG_CHAT_USER_BEFORE] = user_before;
  strings[NG_CHAT_USER_AFTER] = user_after;
  strings[NG_CHAT_GENERATION_PROMPT] = without_start(asked, user_after);
  strings[NG_CHAT_LAST_AFTER] = strings[NG_CHAT_ASSISTANT_AFTER] =
      without_end(to_user, user_before);
  for (size_t age = 0; age < NG_AGES; age++)
    strings[NG_CHAT_THOUGHT_BEFORE + age] = strings[NG_CHAT_ANSWER_BEFORE + age] =
        without_start(to_answer, user_after);
}

void find_preambles(const struct learner *learner, size_t first, const char *tools,
                    const char *listed) {
  static const char *const systems[NG_SYSTEM_KINDS] = {NULL, SYSTEM, ""};
  const char **strings = learner->format->strings, *user_before = strings[NG_CHAT_USER_BEFORE];
  for (size_t kind = 0; kind < NG_SYSTEM_KINDS; kind++) {
    const char *text =
        before(text_of(learner, (struct probe){systems[kind], THREE_TURNS, .tools = tools}), USER);
    text = replace_all(text, SYSTEM, NG_PLACEHOLDER_SYSTEM);
    text = tools ? replace_all(text, listed, NG_PLACEHOLDER_TOOLS) : text;
    strings[first + kind] = ends_with(text, user_before)
                                ? without_end(text, user_before)
                                : format("%s" NG_PLACEHOLDER_IN_USER, text);
  }
}

static void find_system(const struct learner *learner) {
  struct ng_chat_format *chat_format = learner->format;
  const char *last =
      between(text_of(learner, (struct probe){SYSTEM, .turns = THREE_TURNS}), ANSWER, LATER);
  last = without_start(without_start(last, chat_format->strings[NG_CHAT_ASSISTANT_AFTER]),
                       chat_format->strings[NG_CHAT_USER_BEFORE]);
  chat_format->strings[NG_CHAT_LAST_SYSTEM] = replace_all(last, SYSTEM, NG_PLACEHOLDER_SYSTEM);
  find_preambles(learner, NG_CHAT_PREAMBLE, NULL, NULL);
  fit_trimming(learner, NG_MODE_SYSTEM, (struct probe){PADDED(SYSTEM), .turns = THREE_TURNS});
  fit_flag(learner, NG_CHAT_BLANK_IS_EMPTY, (struct probe){PADDED(""), .turns = THREE_TURNS});
}

static void find_users(const struct learner *learner) {
  const struct ng_message *first = TURNS(FROM_USER(PADDED(USER)));
  fit_trimming(learner, NG_MODE_FIRST_USER, (struct probe){.turns = first});
  fit_trimming(learner, NG_MODE_FIRST_USER + 1, (struct probe){SYSTEM, .turns = first});
  fit_trimming(learner, NG_MODE_USER,
               (struct probe){.turns = TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER),
                                             FROM_USER(PADDED(LATER)))});
}

static void find_later_system(const struct learner *learner) {
  const char **strings = learner->format->strings;
  struct ng_message turns[] = {FROM_USER(USER), {NG_BY_SYSTEM, .text = SYSTEM}, {0}};
  const char *text = after(text_of(learner, (struct probe){.turns = turns}), USER);
  strings[NG_CHAT_LATER_SYSTEM_BEFORE] =
      without_start(before(text, SYSTEM), strings[NG_CHAT_USER_AFTER]);
  strings[NG_CHAT_LATER_SYSTEM_AFTER] =
      without_end(after(text, SYSTEM), strings[NG_CHAT_GENERATION_PROMPT]);
  turns[1].text = PADDED(SYSTEM);
  fit_trimming(learner, NG_MODE_LATER_SYSTEM, (struct probe){.turns = turns});
}

/* The answer is the probe's second message. Its age depends on how many of the others follow. */
struct probe probe_with_answer(const struct ng_chat_format *chat_format, enum ng_age age,
                               struct ng_message answer) {
  struct ng_message all[] = {FROM_USER(USER),     answer,         FROM_USER(LATER),
                             FROM_ASSISTANT("a"), FROM_USER("b"), {0}};
  struct ng_message *turns = KEEP(all);
  if (age == NG_LAST)
    turns[1].speaker = NG_ASSISTANT_PREFILL;
  if (age == NG_RECENT && !(chat_format->flags & NG_CHAT_LAST_ANSWER))
    turns[2] = FROM_ASSISTANT(LATER);
  if (age != NG_EARLIER)
    turns[age == NG_LAST ? 2 : 3].speaker = NG_BY_NOBODY;
  return (struct probe){.turns = turns};
}

static struct ng_message with_thought(const char *thought, const char *text) {
  return (struct ng_message){NG_BY_ASSISTANT, text, .thought = thought};
}

/* Returns the template's text from the end of the user's message to the answer's marker. */
static const char *text_before_answer(const struct learner *learner, enum ng_age age,
                                      struct ng_message answer) {
  const char *text =
      between(text_of(learner, probe_with_answer(learner->format, age, answer)), USER, ANSWER);
  return replace_all(without_start(text, learner->format->strings[NG_CHAT_USER_AFTER]), THOUGHT,
                     NG_PLACEHOLDER_THOUGHT);
}

/* Fits the handling of thoughts at one age, supposing that the template takes them from
 * `sources` (ng_thought_source bits). Returns a score for how many of six trial answers then
 * agree. The trial with `reasoning_content` outweighs all the others, because that is how a program
 * passes on the thoughts that the model writes. */
static size_t try_sources(const struct learner *learner, enum ng_age age, unsigned sources) {
  struct ng_chat_format *chat_format = learner->format;
  enum { GIVEN_TRIAL = 3 };
  const struct ng_message tight = FROM_ASSISTANT(NG_THINK THOUGHT NG_END_THINK ANSWER);
  const struct ng_message trials[] = {
      sources & NG_THOUGHT_IN_TEXT ? FROM_ASSISTANT(NG_THINK PADDED(THOUGHT) NG_END_THINK ANSWER)
                                   : with_thought(PADDED(THOUGHT), ANSWER),
      sources & NG_THOUGHT_IN_TEXT ? FROM_ASSISTANT(NG_THINK THOUGHT NG_END_THINK PADDED(ANSWER))
                                   : with_thought(THOUGHT, PADDED(ANSWER)),
      FROM_ASSISTANT(NG_THINK PADDED(THOUGHT) NG_END_THINK PADDED(ANSWER)),
      with_thought(PADDED(THOUGHT), PADDED(ANSWER)),
      with_thought(LATER "c", NG_THINK THOUGHT NG_END_THINK ANSWER),
      tight};
  chat_format->modes[NG_MODE_THOUGHT_SOURCES + age] = (uint8_t)sources;
  chat_format->modes[NG_MODE_AFTER_THOUGHT + age] = 0;
  chat_format->strings[NG_CHAT_THOUGHT_BEFORE + age] = text_before_answer(
      learner, age, sources & NG_THOUGHT_IN_TEXT ? tight : with_thought(THOUGHT, ANSWER));
  fit_trimming(learner, NG_MODE_THOUGHT + age, probe_with_answer(chat_format, age, trials[0]));
  fit_trimming(learner, NG_MODE_AFTER_THOUGHT + age,
               probe_with_answer(chat_format, age, trials[1]));
  size_t count = 0;
  for (size_t i = 0; i < COUNT(trials); i++)
    count += agrees(learner, probe_with_answer(chat_format, age, trials[i]))
                 ? (i == GIVEN_TRIAL ? COUNT(trials) : 1)
                 : 0;
  return count;
}

/* Makes answers of this age render as NG_EARLIER ones do. This is for a template that fails on
 * the probe for the age, or that the format cannot follow there. */
static void copy_earlier(struct ng_chat_format *chat_format, enum ng_age age) {
  chat_format->strings[NG_CHAT_ANSWER_BEFORE + age] = chat_format->strings[NG_CHAT_ANSWER_BEFORE];
  chat_format->strings[NG_CHAT_THOUGHT_BEFORE + age] = chat_format->strings[NG_CHAT_THOUGHT_BEFORE];
  for (size_t mode = NG_MODE_ANSWER; mode < NG_TEXT_MODES; mode += NG_AGES)
    chat_format->modes[mode + age] = chat_format->modes[mode];
}

/* Learns how an answer of this age opens, how it is trimmed, and what becomes of its thought. */
static void find_answers(const struct learner *learner, enum ng_age age) {
  struct ng_chat_format *chat_format = learner->format;
  struct probe plain = probe_with_answer(chat_format, age, FROM_ASSISTANT(ANSWER));
  chat_format->strings[NG_CHAT_ANSWER_BEFORE + age] =
      text_before_answer(learner, age, FROM_ASSISTANT(ANSWER));
  if (!*text_of(learner, plain) || !agrees(learner, plain)) {
    copy_earlier(chat_format, age);
    return;
  }
  fit_trimming(learner, NG_MODE_ANSWER + age,
               probe_with_answer(chat_format, age, FROM_ASSISTANT(PADDED(ANSWER))));
  size_t most = 0;
  unsigned best = 0;
  for (unsigned sources = 0; sources <= (NG_THOUGHT_GIVEN | NG_THOUGHT_IN_TEXT); sources++) {
    size_t count = try_sources(learner, age, sources);
    best = count > most ? sources : best;
    most = larger(count, most);
  }
  try_sources(learner, age, best);
}

/* Whether the latest answer is still shown specially after the user has replied
 * (NG_CHAT_LAST_ANSWER). */
static bool favours_last_answer(const struct learner *learner) {
  const struct ng_message answer = with_thought("c", NG_THINK THOUGHT NG_END_THINK ANSWER);
  const char *last =
      text_of(learner, (struct probe){.turns = TURNS(FROM_USER(USER), answer, FROM_USER(LATER))});
  const char *earlier = text_of(learner, probe_with_answer(learner->format, NG_EARLIER, answer));
  return !equal(between(last, USER, LATER), between(earlier, USER, LATER));
}

static void find_last_closing(const struct learner *learner) {
  const char **strings = learner->format->strings;
  const char *text = after(
      text_of(learner, (struct probe){.turns = TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER))}),
      ANSWER);
  if (*text && ends_with(text, strings[NG_CHAT_GENERATION_PROMPT]))
    strings[NG_CHAT_LAST_AFTER] = without_end(text, strings[NG_CHAT_GENERATION_PROMPT]);
}

/* Recognises the tags of a thought by their presence in the template's source. */
static void find_thinking(const struct learner *learner) {
  /* From NG_CHAT_THINK to NG_CHAT_AFTER_THINKING. */
  static const char *const known[][4] = {{NG_THINK, "", NG_END_THINK, NG_AFTER_THINKING},
                                         {"<|channel>", "thought\n", "<channel|>", ""}};
  const char *template = learner->template->text;
  for (size_t i = 0; i < COUNT(known); i++)
    if (strstr(template, known[i][0]) || strstr(template, known[i][2])) {
      memcpy((void *)&learner->format->strings[NG_CHAT_THINK], (const void *)known[i],
             sizeof known[i]);
      learner->format->flags |= NG_CHAT_THINKS;
      return;
    }
}

void find_turns(const struct learner *learner) {
  struct ng_chat_format *chat_format = learner->format;
  find_strings(learner);
  find_system(learner);
  find_users(learner);
  find_later_system(learner);
  find_last_closing(learner);
  chat_format->flags |= favours_last_answer(learner) ? NG_CHAT_LAST_ANSWER : 0;
  find_answers(learner, NG_EARLIER);
  find_answers(learner, NG_LAST);
  find_answers(learner, NG_RECENT);
  fit_flag(learner, NG_CHAT_NEEDS_QUESTION,
           (struct probe){.turns = TURNS(FROM_USER(USER), with_thought(THOUGHT, ANSWER),
                                         FROM_USER(NG_RESULT_START NG_RESULT_END))});
  find_thinking(learner);
}
