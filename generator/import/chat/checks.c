/* The probes that a learnt format must pass. Besides a fixed set, there are probes for what the
 * interpreter saw the template do. Each string that it searched a message for is put into
 * messages, and a conversation is made longer than any number that it compared with. */
#include "learn.h"

#include "../../../runtime/prompt/refusals.h"

#include <string.h>

#define FROM_SYSTEM(words) ((struct ng_message){NG_BY_SYSTEM, .text = (words)})
#define PREFILLED(words) ((struct ng_message){NG_ASSISTANT_PREFILL, .text = (words)})

/* Characters that a template might escape, reformat or change the case of. */
#define SIGNS "<b> & \"c\" 'd' \\ {e} %f #G\r\n\n\n h  \xC3\x89\xF0\x9F\x98\x80."
#define THINKING NG_THINK "\n" THOUGHT "\n" NG_END_THINK "\n\n" ANSWER

enum { MAX_THRESHOLD = 200, LEAST_TURNS = 12 };

static bool is_refused(const struct learner *learner, struct probe probe) {
  struct ng_writer writer = ng_new_writer(learner->chat, learner->thinks, probe.system, NULL);
  enum ng_speaker last = NG_BY_NOBODY;
  bool refused = false;
  for (const struct ng_message *turn = probe.turns; last != NG_ASSISTANT_PREFILL;
       last = turn++->speaker) {
    struct ng_message message = {turn->speaker, or_empty(turn->text), or_empty(turn->thought),
                                 or_empty(turn->calls), ""};
    refused |= ng_edge_cases(&writer, last, message) & learner->chat->refused ||
               ng_refused_word(&writer, message).size;
    if (!turn->speaker)
      break;
  }
  free(writer.system.data);
  return refused;
}

bool is_safe(const struct learner *learner, struct probe probe) {
  return is_refused(learner, probe) || agrees(learner, probe);
}

static bool reject(struct learner *learner, struct probe probe, const char *otherwise) {
  const char *problem = run_template(learner, probe).problem;
  learner->problem = problem ? problem : otherwise;
  return false;
}

static bool check_ordinary(struct learner *learner, struct probe probe) {
  bool renders = probe.system || run_template(learner, probe).text;
  return (renders && is_safe(learner, probe)) ||
         reject(learner, probe, "it does more than put strings around each turn");
}

/* Makes the program refuse the edge case if this conversation is not safe. */
static void check_edge_case(const struct learner *learner, enum ng_edge_case edge_case,
                            const char *system, const struct ng_message *turns) {
  if (!is_safe(learner, (struct probe){system, .turns = turns}))
    learner->chat->refused |= 1U << edge_case;
}

/* Checks system messages. Unlike other edge cases, these are also refused if the template raises
 * an exception for them, or drops a later one. */
static void check_systems(const struct learner *learner) {
  const struct ng_message *three =
      TURNS(FROM_USER(PADDED(USER)), FROM_ASSISTANT(ANSWER), FROM_USER(LATER));
  const struct ng_message *later_system =
      TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER), FROM_SYSTEM(PADDED(SYSTEM)), FROM_USER(LATER));
  if (run_template(learner, (struct probe){SYSTEM, .turns = three}).raised)
    learner->chat->refused |= 1U << NG_EDGE_SYSTEM;
  if (!strstr(text_of(learner, (struct probe){.turns = later_system}), SYSTEM))
    learner->chat->refused |= 1U << NG_EDGE_LATER_SYSTEM;
  check_edge_case(learner, NG_EDGE_LATER_SYSTEM, NULL, later_system);
  check_edge_case(learner, NG_EDGE_LATER_SYSTEM, SYSTEM,
                  TURNS(FROM_SYSTEM("a"), FROM_USER(USER), FROM_SYSTEM("")));
  for (size_t i = 0; i < 2; i++) {
    check_edge_case(learner, NG_EDGE_BLANK_SYSTEM, i ? "" : PADDED(""), three);
    check_edge_case(learner, NG_EDGE_BLANK_SYSTEM, i ? "" : PADDED(""),
                    TURNS(FROM_USER(PADDED(USER))));
  }
}

static void check_order(const struct learner *learner, const char *system) {
  check_edge_case(learner, NG_EDGE_SECOND_USER, system,
                  TURNS(FROM_USER(USER), FROM_USER(PADDED(LATER))));
  check_edge_case(learner, NG_EDGE_SECOND_USER, system,
                  TURNS(FROM_USER(USER), FROM_USER("a"), FROM_ASSISTANT(ANSWER), FROM_USER("b"),
                        FROM_USER(LATER)));
  check_edge_case(learner, NG_EDGE_FIRST_ANSWER, system,
                  TURNS(FROM_ASSISTANT(ANSWER), FROM_USER(PADDED(USER))));
  check_edge_case(
      learner, NG_EDGE_FIRST_ANSWER, system,
      TURNS(FROM_ASSISTANT(ANSWER), FROM_USER(USER), FROM_ASSISTANT("a"), FROM_USER(LATER)));
  check_edge_case(learner, NG_EDGE_SECOND_ANSWER, system,
                  TURNS(FROM_USER(USER), FROM_ASSISTANT(PADDED(ANSWER))));
  check_edge_case(
      learner, NG_EDGE_SECOND_ANSWER, system,
      TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER), FROM_ASSISTANT("a"), FROM_USER(LATER)));
  check_edge_case(learner, NG_EDGE_PREFILL, system,
                  TURNS(FROM_USER(USER), PREFILLED("\n " ANSWER " ")));
  check_edge_case(
      learner, NG_EDGE_PREFILL, system,
      TURNS(FROM_USER(USER), FROM_ASSISTANT("a"), FROM_USER(LATER), PREFILLED(ANSWER "\n")));
}

static void check_blanks(const struct learner *learner, const char *system, const char *blank) {
  check_edge_case(learner, NG_EDGE_BLANK_FIRST_USER, system, TURNS(FROM_USER(blank)));
  check_edge_case(learner, NG_EDGE_BLANK_USER, system,
                  TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER), FROM_USER(blank)));
  check_edge_case(learner, NG_EDGE_BLANK_USER, system,
                  TURNS(FROM_USER(USER), FROM_ASSISTANT(ANSWER), FROM_USER(blank),
                        FROM_ASSISTANT("a"), FROM_USER(LATER)));
  check_edge_case(learner, NG_EDGE_BLANK_ANSWER, system,
                  TURNS(FROM_USER(USER), FROM_ASSISTANT(blank), FROM_USER(LATER)));
}

/* Checks an answer with a thought at each age. To be NG_LAST the answer must be a prefill, and
 * to be NG_RECENT it must usually precede a second answer. A mismatch there refuses that rarer
 * construction, so that the thought stays allowed in ordinary conversations. */
static void check_thought(const struct learner *learner, enum ng_edge_case edge_case,
                          struct ng_message answer) {
  bool by_answers = learner->format->flags & NG_CHAT_LAST_ANSWER;
  const enum ng_edge_case blamed[NG_AGES] = {
      edge_case, by_answers ? edge_case : NG_EDGE_SECOND_ANSWER,
      edge_case == NG_EDGE_STRAY_THINK_TAGS ? edge_case : NG_EDGE_PREFILL};
  for (enum ng_age age = NG_EARLIER; age < NG_AGES; age++)
    check_edge_case(learner, blamed[age], NULL,
                    probe_with_answer(learner->format, age, answer).turns);
  check_edge_case(learner, NG_EDGE_SECOND_ANSWER, NULL, TURNS(FROM_USER(USER), answer));
}

static void check_thoughts(const struct learner *learner) {
  static const char *const stray[] = {THOUGHT "\n" NG_END_THINK "\n\n" ANSWER " ",
                                      NG_THINK "\n" THOUGHT,
                                      NG_THINK "\n\n" NG_END_THINK "\n\n" ANSWER,
                                      NG_THINK NG_END_THINK ANSWER,
                                      NG_THINK " " NG_END_THINK " " ANSWER,
                                      " a" THINKING,
                                      THINKING NG_END_THINK "\n a",
                                      NG_THINK "a" THINKING " " THINKING};
  check_thought(learner, NG_EDGE_THOUGHT, FROM_ASSISTANT(THINKING));
  check_thought(learner, NG_EDGE_THOUGHT,
                FROM_ASSISTANT(NG_THINK PADDED(THOUGHT) NG_END_THINK PADDED(ANSWER)));
  check_edge_case(
      learner, NG_EDGE_THOUGHT, NULL,
      TURNS(FROM_USER(USER), FROM_ASSISTANT(NG_THINK THOUGHT NG_END_THINK "\n"), FROM_USER(LATER)));
  check_thought(learner, NG_EDGE_GIVEN_THOUGHT,
                (struct ng_message){NG_BY_ASSISTANT, PADDED(ANSWER), .thought = PADDED(THOUGHT)});
  for (size_t i = 0; i < COUNT(stray); i++)
    check_thought(learner, NG_EDGE_STRAY_THINK_TAGS, FROM_ASSISTANT(stray[i]));
}

/* Whether a word, such as <image> or /no_think, is unlikely to occur in prose by chance, so that
 * refusing messages that have it does little harm. */
static bool looks_like_markup(const char *word) {
  return strlen(word) > 3 && strpbrk(word, "<[/_|");
}

static bool is_safe_in(const struct learner *learner, enum ng_chat_word list, const char *text) {
  const char *system = list == NG_WORDS_OF_SYSTEM ? text : NULL;
  const struct ng_message user = FROM_USER(list == NG_WORDS_OF_USER ? text : USER);
  const struct ng_message answer = FROM_ASSISTANT(list == NG_WORDS_OF_ANSWER ? text : ANSWER);
  const struct ng_message earlier =
      FROM_ASSISTANT(learner->chat->refused >> NG_EDGE_THOUGHT & 1 ? ANSWER : THINKING);
  return is_safe(learner, (struct probe){system, .turns = TURNS(user)}) &&
         is_safe(learner, (struct probe){system, .turns = TURNS(FROM_USER("a"), earlier, user)}) &&
         is_safe(learner, (struct probe){system, .turns = TURNS(user, answer, FROM_USER("a"),
                                                                answer, FROM_USER("b"))});
}

/* Tries the word alone, at either end of a message, and inside one. Given `other`, it instead
 * tries a message that starts with `word` and ends with `other`. */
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
    if (!looks_like_markup(word)) {
      learner->problem = format("it looks for '%.30s' in messages", word);
      return false;
    }
    learner->chat->words[list] =
        format("%s%s" NG_PLACEHOLDER_TEXT, learner->chat->words[list], word);
  }
  return true;
}

/* Checks each string that the template searches for, and each pair of them. A probe with one
 * word may reach a branch that searches for another, so the list can grow during the loop. */
static bool check_words(struct learner *learner) {
  const struct program *program = &learner->template->program;
  for (size_t i = 0; i < program->searched_count; i++) {
    const char *word = program->searched[i];
    if (!check_word(learner, word, NULL))
      return false;
    for (size_t j = 0; j < i; j++)
      if (!check_word(learner, program->searched[j], word) ||
          !check_word(learner, word, program->searched[j]))
        return false;
  }
  return true;
}

/* Checks a conversation with more turns, and longer messages, than any number that the template
 * compares with. This catches a template that keeps only the last 40 messages, say. */
static bool check_length(struct learner *learner) {
  int64_t largest_constant = learner->template->program.largest_constant;
  if (largest_constant > MAX_THRESHOLD) {
    learner->problem =
        format("it uses the number %lld as a length or an index, which is too large to test",
               (long long)largest_constant);
    return false;
  }
  size_t count = (size_t)largest_constant + LEAST_TURNS;
  struct ng_message *turns = allocate(2 * count, sizeof *turns);
  for (size_t i = 0; i + 1 < 2 * count; i++) {
    turns[i].speaker = i % 2 ? NG_BY_ASSISTANT : NG_BY_USER;
    turns[i].text = format("%0*zu", (int)(i / 2 + 1), i % 10);
  }
  return check_ordinary(learner, (struct probe){.turns = turns}) &&
         check_ordinary(learner, (struct probe){turns[2 * count - 2].text, .turns = turns});
}

static bool check_ordinary_probes(struct learner *learner, const char *system) {
  return check_ordinary(learner, (struct probe){system, .turns = TURNS(FROM_USER(USER))}) &&
         check_ordinary(learner,
                        (struct probe){system, .turns = TURNS(FROM_USER(PADDED(SIGNS)))}) &&
         check_ordinary(
             learner, (struct probe){
                          system, .turns = TURNS(FROM_USER(" " USER), FROM_ASSISTANT(PADDED(SIGNS)),
                                                 FROM_USER(PADDED(SIGNS)), FROM_ASSISTANT(" a\n"),
                                                 FROM_USER("\tb "))});
}

bool check_turns(struct learner *learner) {
  if (!check_ordinary_probes(learner, NULL) || !check_ordinary_probes(learner, PADDED(SIGNS)))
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
  learner->problem = "running it takes more work than the interpreter's limit";
  return !is_spent(&learner->template->program);
}
