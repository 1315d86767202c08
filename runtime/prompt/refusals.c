/* Classifies a message by the edge cases and the refused words that it has. See refusals.h. */
#include "refusals.h"

static bool is_blank(const char *text) {
  return !ng_trim(ng_plain(text)).size;
}

/* The usual use of the tags is one pair, at the very start, around a thought that is not blank. */
static uint32_t thinking_edge_cases(const char *text) {
  const char *start = strstr(text, NG_THINK), *end = strstr(text, NG_END_THINK);
  if (!start && !end)
    return 0;
  bool usual = start == text && end && !strstr(start + 1, NG_THINK) &&
               !strstr(end + 1, NG_END_THINK) &&
               ng_trim(ng_plain(start + strlen(NG_THINK))).text < end;
  return 1U << (usual ? NG_EDGE_THOUGHT : NG_EDGE_STRAY_THINK_TAGS);
}

uint32_t ng_edge_cases(const struct ng_writer *writer, enum ng_speaker last,
                       struct ng_message message) {
  enum ng_speaker speaker = message.speaker;
  const char *system = writer->system.data;
  bool user = speaker == NG_BY_USER, blank = is_blank(message.text) && !*message.calls;
  bool answers = !speaker || speaker == NG_BY_ASSISTANT || speaker == NG_ASSISTANT_PREFILL;
  const bool has[NG_EDGE_CASES] = {[NG_EDGE_SYSTEM] = system,
                                   [NG_EDGE_BLANK_SYSTEM] = system && is_blank(system),
                                   [NG_EDGE_LATER_SYSTEM] = speaker == NG_BY_SYSTEM,
                                   [NG_EDGE_BLANK_USER] = user && blank && last,
                                   [NG_EDGE_BLANK_FIRST_USER] = user && blank && !last,
                                   [NG_EDGE_SECOND_USER] = user && last == NG_BY_USER,
                                   [NG_EDGE_PREFILL] = speaker == NG_ASSISTANT_PREFILL,
                                   [NG_EDGE_FIRST_ANSWER] = answers && !last,
                                   [NG_EDGE_SECOND_ANSWER] =
                                       answers &&
                                       (last == NG_BY_ASSISTANT || last == NG_ASSISTANT_PREFILL),
                                   [NG_EDGE_BLANK_ANSWER] = speaker == NG_BY_ASSISTANT && blank,
                                   [NG_EDGE_GIVEN_THOUGHT] = *message.thought};
  uint32_t edge_cases = answers ? thinking_edge_cases(message.text) : 0;
  for (size_t i = 0; i < NG_EDGE_CASES; i++)
    edge_cases |= has[i] ? 1U << i : 0;
  return edge_cases;
}

/* Returns the first of `words` that occurs in `text`. A separator follows each word of the list. */
static struct ng_passage find_listed(const char *text, const char *words) {
  for (size_t size = 0; *words; words += size + 1) {
    size = strcspn(words, NG_PLACEHOLDER_TEXT);
    for (const char *at = text; (at = strchr(at, *words)); at++)
      if (strncmp(at, words, size) == 0)
        return (struct ng_passage){words, size, false};
  }
  return ng_plain("");
}

struct ng_passage ng_refused_word(const struct ng_writer *writer, struct ng_message message) {
  /* The list that applies to each ng_speaker. A tool's result is checked like a user's message. */
  static const uint8_t lists[] = {NG_WORDS_OF_ANSWER, NG_WORDS_OF_SYSTEM, NG_WORDS_OF_USER,
                                  NG_WORDS_OF_ANSWER, NG_WORDS_OF_USER,   NG_WORDS_OF_ANSWER};
  const char *const *words = writer->chat->words;
  struct ng_passage word =
      find_listed(ng_buffer_text(&writer->system, ""), words[NG_WORDS_OF_SYSTEM]);
  return word.size ? word : find_listed(message.text, words[lists[message.speaker]]);
}

const char *ng_name_edge_case(uint32_t edge_cases) {
  static const char *const names[NG_EDGE_CASES] = {
      "system message",
      "blank system message",
      "system message after the start",
      "blank message from the user",
      "blank first message",
      "two messages in a row from the user",
      "assistant's message to continue",
      "answer before the user's first message",
      "two answers in a row",
      "blank answer",
      "reasoning_content",
      "answer with a thought in it",
      "answer with <think> or </think> out of their usual places"};
  size_t first = 0;
  while (!(edge_cases >> first & 1))
    first++;
  return names[first];
}
