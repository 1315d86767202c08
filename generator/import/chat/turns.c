#include "turns.h"

#include <string.h>

#define THREE_TURNS TURNS(SAID(USER), ANSWERED(ANSWER), SAID(LATER))

/* What two texts start with, but no part of a marker or of a character. */
static const char *common_start(const char *a, const char *b) {
  size_t size = 0, whole = 0;
  bool in_marker = false;
  for (; a[size] && a[size] == b[size]; size++) {
    in_marker = a[size] == '<' || (in_marker && a[size] != '>');
    whole = in_marker || (a[size + 1] & 0xC0) == 0x80 ? whole : size + 1;
  }
  return copy(a, a[size] && b[size] ? whole : size);
}

/* What lies between two messages must be split in two. The last message of a conversation shows
 * where, and so do two from the user in a row. */
static void find_strings(const struct learner *learner) {
  const char **strings = learner->form->strings;
  const char *three = text_of(learner, (struct talk){.turns = THREE_TURNS});
  const char *to_answer = between(three, USER, ANSWER), *to_user = between(three, ANSWER, LATER);
  const char *asked = after(three, LATER);
  const char *one = text_of(learner, (struct talk){.turns = TURNS(SAID(USER)), .closed = true});
  const char *user_after = common_start(common_start(after(one, USER), to_answer), asked);
  const char *twice = text_of(learner, (struct talk){.turns = TURNS(SAID(USER), SAID(LATER))});
  const char *user_before = without_start(between(twice, USER, LATER), user_after);
  if (!*user_before || !ends_with(to_user, user_before)) {
    const char *two = text_of(
        learner, (struct talk){.turns = TURNS(SAID(USER), ANSWERED(ANSWER)), .closed = true});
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

void find_openings(const struct learner *learner, size_t first, const char *tools,
                   const char *listed) {
  static const char *const systems[NG_SYSTEM_KINDS] = {NULL, SYSTEM, ""};
  const char **strings = learner->form->strings, *user_before = strings[NG_CHAT_USER_BEFORE];
  for (size_t kind = 0; kind < NG_SYSTEM_KINDS; kind++) {
    const char *text =
        before(text_of(learner, (struct talk){systems[kind], THREE_TURNS, .tools = tools}), USER);
    text = replace_all(text, SYSTEM, NG_PLACEHOLDER_SYSTEM);
    text = tools ? replace_all(text, listed, NG_PLACEHOLDER_TOOLS) : text;
    strings[first + kind] = ends_with(text, user_before)
                                ? without_end(text, user_before)
                                : format("%s" NG_PLACEHOLDER_IN_USER, text);
  }
}

static void find_system(const struct learner *learner) {
  struct ng_chat_format *form = learner->form;
  const char *last =
      between(text_of(learner, (struct talk){SYSTEM, .turns = THREE_TURNS}), ANSWER, LATER);
  last = without_start(without_start(last, form->strings[NG_CHAT_ASSISTANT_AFTER]),
                       form->strings[NG_CHAT_USER_BEFORE]);
  form->strings[NG_CHAT_LAST_SYSTEM] = replace_all(last, SYSTEM, NG_PLACEHOLDER_SYSTEM);
  find_openings(learner, NG_CHAT_PREAMBLE, NULL, NULL);
  fit_trimming(learner, NG_MODE_SYSTEM, (struct talk){PADDED(SYSTEM), .turns = THREE_TURNS});
  fit_habit(learner, NG_CHAT_BLANK_IS_EMPTY, (struct talk){PADDED(""), .turns = THREE_TURNS});
}

static void find_users(const struct learner *learner) {
  const struct ng_message *first = TURNS(SAID(PADDED(USER)));
  fit_trimming(learner, NG_MODE_FIRST_USER, (struct talk){.turns = first});
  fit_trimming(learner, NG_MODE_FIRST_USER + 1, (struct talk){SYSTEM, .turns = first});
  fit_trimming(learner, NG_MODE_USER,
               (struct talk){.turns = TURNS(SAID(USER), ANSWERED(ANSWER), SAID(PADDED(LATER)))});
}

static void find_aside(const struct learner *learner) {
  const char **strings = learner->form->strings;
  struct ng_message turns[] = {SAID(USER), {NG_BY_SYSTEM, .text = SYSTEM}, {0}};
  const char *text = after(text_of(learner, (struct talk){.turns = turns}), USER);
  strings[NG_CHAT_LATER_SYSTEM_BEFORE] =
      without_start(before(text, SYSTEM), strings[NG_CHAT_USER_AFTER]);
  strings[NG_CHAT_LATER_SYSTEM_AFTER] =
      without_end(after(text, SYSTEM), strings[NG_CHAT_GENERATION_PROMPT]);
  turns[1].text = PADDED(SYSTEM);
  fit_trimming(learner, NG_MODE_LATER_SYSTEM, (struct talk){.turns = turns});
}

struct talk talk_with(const struct ng_chat_format *form, enum ng_age age,
                      struct ng_message answer) {
  struct ng_message all[] = {SAID(USER), answer, SAID(LATER), ANSWERED("a"), SAID("b"), {0}};
  struct ng_message *turns = memcpy(allocate(1, sizeof all), all, sizeof all);
  if (age == NG_LAST)
    turns[1].speaker = NG_ASSISTANT_PREFILL;
  if (age == NG_RECENT && !(form->flags & NG_CHAT_LAST_ANSWER))
    turns[2] = ANSWERED(LATER);
  if (age != NG_EARLIER)
    turns[age == NG_LAST ? 2 : 3].speaker = NG_BY_NOBODY;
  return (struct talk){.turns = turns};
}

static struct ng_message thoughtful(const char *thought, const char *text) {
  return (struct ng_message){NG_BY_ASSISTANT, text, .thought = thought};
}

static const char *opening_of(const struct learner *learner, enum ng_age age,
                              struct ng_message answer) {
  const char *text = between(text_of(learner, talk_with(learner->form, age, answer)), USER, ANSWER);
  return replace_all(without_start(text, learner->form->strings[NG_CHAT_USER_AFTER]), THOUGHT,
                     NG_PLACEHOLDER_THOUGHT);
}

/* Returns how many answers the form then shows as the template does. */
static size_t try_sources(const struct learner *learner, enum ng_age age, unsigned sources) {
  struct ng_chat_format *form = learner->form;
  const struct ng_message tight = ANSWERED(NG_THINK THOUGHT NG_END_THINK ANSWER);
  const struct ng_message trials[] = {
      sources & NG_THOUGHT_IN_TEXT ? ANSWERED(NG_THINK PADDED(THOUGHT) NG_END_THINK ANSWER)
                                   : thoughtful(PADDED(THOUGHT), ANSWER),
      sources & NG_THOUGHT_IN_TEXT ? ANSWERED(NG_THINK THOUGHT NG_END_THINK PADDED(ANSWER))
                                   : thoughtful(THOUGHT, PADDED(ANSWER)),
      ANSWERED(NG_THINK PADDED(THOUGHT) NG_END_THINK PADDED(ANSWER)),
      thoughtful(PADDED(THOUGHT), PADDED(ANSWER)),
      thoughtful(LATER "c", NG_THINK THOUGHT NG_END_THINK ANSWER),
      tight};
  form->modes[NG_MODE_THOUGHT_SOURCES + age] = (uint8_t)sources;
  form->modes[NG_MODE_AFTER_THOUGHT + age] = 0;
  form->strings[NG_CHAT_THOUGHT_BEFORE + age] =
      opening_of(learner, age, sources & NG_THOUGHT_IN_TEXT ? tight : thoughtful(THOUGHT, ANSWER));
  fit_trimming(learner, NG_MODE_THOUGHT + age, talk_with(form, age, trials[0]));
  fit_trimming(learner, NG_MODE_AFTER_THOUGHT + age, talk_with(form, age, trials[1]));
  size_t count = 0;
  for (size_t i = 0; i < COUNT(trials); i++)
    count += agrees(learner, talk_with(form, age, trials[i]));
  return count;
}

/* Where a template takes no conversation with an answer of some age, it is as an earlier one. */
static void copy_earlier(struct ng_chat_format *form, enum ng_age age) {
  form->strings[NG_CHAT_ANSWER_BEFORE + age] = form->strings[NG_CHAT_ANSWER_BEFORE];
  form->strings[NG_CHAT_THOUGHT_BEFORE + age] = form->strings[NG_CHAT_THOUGHT_BEFORE];
  for (size_t way = NG_MODE_ANSWER; way < NG_TEXT_MODES; way += NG_AGES)
    form->modes[way + age] = form->modes[way];
}

static void find_answers(const struct learner *learner, enum ng_age age) {
  struct ng_chat_format *form = learner->form;
  struct talk plain = talk_with(form, age, ANSWERED(ANSWER));
  form->strings[NG_CHAT_ANSWER_BEFORE + age] = opening_of(learner, age, ANSWERED(ANSWER));
  if (!*text_of(learner, plain) || !agrees(learner, plain)) {
    copy_earlier(form, age);
    return;
  }
  fit_trimming(learner, NG_MODE_ANSWER + age, talk_with(form, age, ANSWERED(PADDED(ANSWER))));
  size_t most = 0;
  unsigned best = 0;
  for (unsigned sources = 0; sources <= (NG_THOUGHT_GIVEN | NG_THOUGHT_IN_TEXT); sources++) {
    size_t count = try_sources(learner, age, sources);
    best = count > most ? sources : best;
    most = larger(count, most);
  }
  try_sources(learner, age, best);
}

/* Whether an answer stays recent after the user has spoken. */
static bool favours_last_answer(const struct learner *learner) {
  const struct ng_message answer = thoughtful("c", NG_THINK THOUGHT NG_END_THINK ANSWER);
  const char *last =
      text_of(learner, (struct talk){.turns = TURNS(SAID(USER), answer, SAID(LATER))});
  const char *earlier = text_of(learner, talk_with(learner->form, NG_EARLIER, answer));
  return !equal(between(last, USER, LATER), between(earlier, USER, LATER));
}

static void find_last_closing(const struct learner *learner) {
  const char **strings = learner->form->strings;
  const char *text =
      after(text_of(learner, (struct talk){.turns = TURNS(SAID(USER), ANSWERED(ANSWER))}), ANSWER);
  if (*text && ends_with(text, strings[NG_CHAT_GENERATION_PROMPT]))
    strings[NG_CHAT_LAST_AFTER] = without_end(text, strings[NG_CHAT_GENERATION_PROMPT]);
}

void find_turns(const struct learner *learner) {
  struct ng_chat_format *form = learner->form;
  find_strings(learner);
  find_system(learner);
  find_users(learner);
  find_aside(learner);
  find_last_closing(learner);
  form->flags |= favours_last_answer(learner) ? NG_CHAT_LAST_ANSWER : 0;
  find_answers(learner, NG_EARLIER);
  find_answers(learner, NG_LAST);
  find_answers(learner, NG_RECENT);
  fit_habit(learner, NG_CHAT_NEEDS_QUESTION,
            (struct talk){.turns = TURNS(SAID(USER), thoughtful(THOUGHT, ANSWER),
                                         SAID(NG_RESULT_START NG_RESULT_END))});
  if (strstr(learner->template->text, NG_END_THINK) || strstr(learner->template->text, NG_THINK))
    form->flags |= NG_CHAT_THINKS;
}
