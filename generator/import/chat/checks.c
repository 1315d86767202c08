#include "checks.h"

#include "../../../runtime/prompt/refusals.h"
#include "turns.h"

#include <string.h>

#define ASIDE(words) ((struct ng_message){NG_BY_SYSTEM, .text = (words)})
#define RESUMED(words) ((struct ng_message){NG_ASSISTANT_PREFILL, .text = (words)})
#define SIGNS "<b> & \"c\" 'd' \\ {e} %f #G\r\n\n\n h  \xC3\x89\xF0\x9F\x98\x80."
#define THINKING NG_THINK "\n" THOUGHT "\n" NG_END_THINK "\n\n" ANSWER

enum { MAX_THRESHOLD = 200, LEAST_TURNS = 12 };

static bool is_refused(const struct learner *learner, struct talk talk) {
  struct ng_writer writer = ng_new_writer(learner->chat, learner->thinks, talk.system, NULL);
  enum ng_speaker last = NG_BY_NOBODY;
  bool refused = false;
  for (const struct ng_message *turn = talk.turns; last != NG_ASSISTANT_PREFILL;
       last = turn++->speaker) {
    struct ng_message message = {turn->speaker, turn->text ? turn->text : "",
                                 turn->thought ? turn->thought : "", turn->calls ? turn->calls : "",
                                 ""};
    refused |= ng_edge_cases(&writer, last, message) & learner->chat->refused ||
               ng_refused_word(&writer, message).size;
    if (!turn->speaker)
      break;
  }
  free(writer.system.data);
  return refused;
}

bool is_safe(const struct learner *learner, struct talk talk) {
  return is_refused(learner, talk) || agrees(learner, talk);
}

static bool reject(struct learner *learner, struct talk talk, const char *otherwise) {
  const char *problem = run_template(learner, talk).problem;
  learner->problem = problem ? problem : otherwise;
  return false;
}

static bool check_ordinary(struct learner *learner, struct talk talk) {
  bool renders = talk.system || run_template(learner, talk).text;
  return (renders && is_safe(learner, talk)) ||
         reject(learner, talk, "it does more than put strings around each turn");
}

static void check_odd(const struct learner *learner, enum ng_edge_case oddity, const char *system,
                      const struct ng_message *turns) {
  if (!is_safe(learner, (struct talk){system, .turns = turns}))
    learner->chat->refused |= 1U << oddity;
}

/* These are refused too where the template raises an exception. */
static void check_systems(const struct learner *learner) {
  const struct ng_message *three = TURNS(SAID(PADDED(USER)), ANSWERED(ANSWER), SAID(LATER));
  const struct ng_message *aside =
      TURNS(SAID(USER), ANSWERED(ANSWER), ASIDE(PADDED(SYSTEM)), SAID(LATER));
  if (run_template(learner, (struct talk){SYSTEM, .turns = three}).raised)
    learner->chat->refused |= 1U << NG_EDGE_SYSTEM;
  if (!strstr(text_of(learner, (struct talk){.turns = aside}), SYSTEM))
    learner->chat->refused |= 1U << NG_EDGE_LATER_SYSTEM;
  check_odd(learner, NG_EDGE_LATER_SYSTEM, NULL, aside);
  check_odd(learner, NG_EDGE_LATER_SYSTEM, SYSTEM, TURNS(ASIDE("a"), SAID(USER), ASIDE("")));
  for (size_t i = 0; i < 2; i++) {
    check_odd(learner, NG_EDGE_BLANK_SYSTEM, i ? "" : PADDED(""), three);
    check_odd(learner, NG_EDGE_BLANK_SYSTEM, i ? "" : PADDED(""), TURNS(SAID(PADDED(USER))));
  }
}

static void check_order(const struct learner *learner, const char *system) {
  check_odd(learner, NG_EDGE_SECOND_USER, system, TURNS(SAID(USER), SAID(PADDED(LATER))));
  check_odd(learner, NG_EDGE_SECOND_USER, system,
            TURNS(SAID(USER), SAID("a"), ANSWERED(ANSWER), SAID("b"), SAID(LATER)));
  check_odd(learner, NG_EDGE_FIRST_ANSWER, system, TURNS(ANSWERED(ANSWER), SAID(PADDED(USER))));
  check_odd(learner, NG_EDGE_FIRST_ANSWER, system,
            TURNS(ANSWERED(ANSWER), SAID(USER), ANSWERED("a"), SAID(LATER)));
  check_odd(learner, NG_EDGE_SECOND_ANSWER, system, TURNS(SAID(USER), ANSWERED(PADDED(ANSWER))));
  check_odd(learner, NG_EDGE_SECOND_ANSWER, system,
            TURNS(SAID(USER), ANSWERED(ANSWER), ANSWERED("a"), SAID(LATER)));
  check_odd(learner, NG_EDGE_PREFILL, system, TURNS(SAID(USER), RESUMED("\n " ANSWER " ")));
  check_odd(learner, NG_EDGE_PREFILL, system,
            TURNS(SAID(USER), ANSWERED("a"), SAID(LATER), RESUMED(ANSWER "\n")));
}

static void check_blanks(const struct learner *learner, const char *system, const char *blank) {
  check_odd(learner, NG_EDGE_BLANK_FIRST_USER, system, TURNS(SAID(blank)));
  check_odd(learner, NG_EDGE_BLANK_USER, system, TURNS(SAID(USER), ANSWERED(ANSWER), SAID(blank)));
  check_odd(learner, NG_EDGE_BLANK_USER, system,
            TURNS(SAID(USER), ANSWERED(ANSWER), SAID(blank), ANSWERED("a"), SAID(LATER)));
  check_odd(learner, NG_EDGE_BLANK_ANSWER, system, TURNS(SAID(USER), ANSWERED(blank), SAID(LATER)));
}

/* An answer at each age. A failure at the rarer ages does not rule out the answer at the others. */
static void check_thought(const struct learner *learner, enum ng_edge_case oddity,
                          struct ng_message answer) {
  bool by_answers = learner->form->flags & NG_CHAT_LAST_ANSWER;
  const enum ng_edge_case blamed[NG_AGES] = {oddity, by_answers ? oddity : NG_EDGE_SECOND_ANSWER,
                                             oddity == NG_EDGE_STRAY_THINK_TAGS ? oddity
                                                                                : NG_EDGE_PREFILL};
  for (enum ng_age age = NG_EARLIER; age < NG_AGES; age++)
    check_odd(learner, blamed[age], NULL, talk_with(learner->form, age, answer).turns);
  check_odd(learner, NG_EDGE_SECOND_ANSWER, NULL, TURNS(SAID(USER), answer));
}

static void check_thoughts(const struct learner *learner) {
  static const char *const odd[] = {THOUGHT "\n" NG_END_THINK "\n\n" ANSWER " ",
                                    NG_THINK "\n" THOUGHT,
                                    NG_THINK "\n\n" NG_END_THINK "\n\n" ANSWER,
                                    NG_THINK NG_END_THINK ANSWER,
                                    NG_THINK " " NG_END_THINK " " ANSWER,
                                    " a" THINKING,
                                    THINKING NG_END_THINK "\n a",
                                    NG_THINK "a" THINKING " " THINKING};
  check_thought(learner, NG_EDGE_THOUGHT, ANSWERED(THINKING));
  check_thought(learner, NG_EDGE_THOUGHT,
                ANSWERED(NG_THINK PADDED(THOUGHT) NG_END_THINK PADDED(ANSWER)));
  check_odd(learner, NG_EDGE_THOUGHT, NULL,
            TURNS(SAID(USER), ANSWERED(NG_THINK THOUGHT NG_END_THINK "\n"), SAID(LATER)));
  check_thought(learner, NG_EDGE_GIVEN_THOUGHT,
                (struct ng_message){NG_BY_ASSISTANT, PADDED(ANSWER), .thought = PADDED(THOUGHT)});
  for (size_t i = 0; i < COUNT(odd); i++)
    check_thought(learner, NG_EDGE_STRAY_THINK_TAGS, ANSWERED(odd[i]));
}

/* No prose has one by chance. */
static bool is_marker(const char *word) {
  return strlen(word) > 3 && strpbrk(word, "<[/_|");
}

static bool is_safe_in(const struct learner *learner, enum ng_chat_word list, const char *text) {
  const char *system = list == NG_WORDS_OF_SYSTEM ? text : NULL;
  const struct ng_message said = SAID(list == NG_WORDS_OF_USER ? text : USER);
  const struct ng_message answer = ANSWERED(list == NG_WORDS_OF_ANSWER ? text : ANSWER);
  const struct ng_message earlier =
      ANSWERED(learner->chat->refused >> NG_EDGE_THOUGHT & 1 ? ANSWER : THINKING);
  return is_safe(learner, (struct talk){system, .turns = TURNS(said)}) &&
         is_safe(learner, (struct talk){system, .turns = TURNS(SAID("a"), earlier, said)}) &&
         is_safe(learner,
                 (struct talk){system, .turns = TURNS(said, answer, SAID("a"), answer, SAID("b"))});
}

/* The word alone, at either end and inside, and with each word that is sought after it. */
static bool is_safe_with(const struct learner *learner, enum ng_chat_word list, const char *word,
                         const char *other) {
  if (other)
    return is_safe_in(learner, list, format("%s a %s", word, other));
  return is_safe_in(learner, list, word) && is_safe_in(learner, list, format("%s a", word)) &&
         is_safe_in(learner, list, format("a %s", word)) &&
         is_safe_in(learner, list, format("a%sb %s c", word, word));
}

static bool check_word(struct learner *learner, const char *word, const char *other) {
  for (enum ng_chat_word list = NG_WORDS_OF_SYSTEM; list < NG_CHAT_WORDS; list++) {
    if (is_safe_with(learner, list, word, other))
      continue;
    if (!is_marker(word)) {
      learner->problem = format("it looks for '%.30s' in messages", word);
      return false;
    }
    learner->chat->words[list] =
        format("%s%s" NG_PLACEHOLDER_TEXT, learner->chat->words[list], word);
  }
  return true;
}

/* A word may bring others to light, and the count grows meanwhile. */
static bool check_words(struct learner *learner) {
  const struct program *program = &learner->template->program;
  for (size_t i = 0; i < program->sought_count; i++) {
    const char *word = program->sought[i];
    if (!check_word(learner, word, NULL))
      return false;
    for (size_t j = 0; j < i; j++)
      if (!check_word(learner, program->sought[j], word) ||
          !check_word(learner, word, program->sought[j]))
        return false;
  }
  return true;
}

/* More turns, and longer ones, than any number that the template measures them by. */
static bool check_length(struct learner *learner) {
  int64_t largest = learner->template->program.largest;
  if (largest > MAX_THRESHOLD) {
    learner->problem = format("it measures something against %lld", (long long)largest);
    return false;
  }
  size_t count = (size_t)largest + LEAST_TURNS;
  struct ng_message *turns = allocate(2 * count, sizeof *turns);
  for (size_t i = 0; i + 1 < 2 * count; i++) {
    turns[i].speaker = i % 2 ? NG_BY_ASSISTANT : NG_BY_USER;
    turns[i].text = format("%0*zu", (int)(i / 2 + 1), i % 10);
  }
  return check_ordinary(learner, (struct talk){.turns = turns}) &&
         check_ordinary(learner, (struct talk){turns[2 * count - 2].text, .turns = turns});
}

static bool check_ordinary_ones(struct learner *learner, const char *system) {
  return check_ordinary(learner, (struct talk){system, .turns = TURNS(SAID(USER))}) &&
         check_ordinary(learner, (struct talk){system, .turns = TURNS(SAID(PADDED(SIGNS)))}) &&
         check_ordinary(
             learner, (struct talk){system, .turns = TURNS(SAID(" " USER), ANSWERED(PADDED(SIGNS)),
                                                           SAID(PADDED(SIGNS)), ANSWERED(" a\n"),
                                                           SAID("\tb "))});
}

bool check_turns(struct learner *learner) {
  if (!check_ordinary_ones(learner, NULL) || !check_ordinary_ones(learner, PADDED(SIGNS)))
    return false;
  check_systems(learner);
  for (size_t i = 0; i < 2; i++) {
    const char *system = i ? SYSTEM : NULL;
    check_order(learner, system);
    check_blanks(learner, system, "");
    check_blanks(learner, system, PADDED(""));
  }
  check_thoughts(learner);
  if (!check_words(learner) || !check_length(learner))
    return false;
  learner->problem = "it passes the limit on work";
  return !is_spent(&learner->template->program);
}
