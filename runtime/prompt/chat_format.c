/* Applies a chat format's text modes to one message: trimming, and separating an answer's
 * thought from its text. transcript.c calls these functions as it renders. */
#include "chat_format.h"

struct ng_passage ng_trim_ends(struct ng_passage passage, unsigned trimming) {
  struct ng_passage inner = ng_trim(passage);
  size_t first = (size_t)(inner.text - passage.text), start = trimming & NG_TRIM_START ? first : 0;
  size_t end = passage.size;
  if (trimming & NG_TRIM_END)
    end = inner.size ? first + inner.size : start;
  while (trimming & NG_TRIM_FIRST_NEWLINES && start < end && passage.text[start] == '\n')
    start++;
  while (trimming & NG_TRIM_LAST_NEWLINES && start < end && passage.text[end - 1] == '\n')
    end--;
  return (struct ng_passage){passage.text + start, end - start, passage.allow_special};
}

/* Returns the text after the last occurrence of `tag` that starts before `end`, or all of `text`
 * if there is none. */
static const char *after_last(const char *text, const char *end, const char *tag) {
  for (const char *found; (found = strstr(text, tag)) && found < end;)
    text = found + strlen(tag);
  return text;
}

struct ng_shown_answer ng_show_answer(const struct ng_chat_format *format, enum ng_age age,
                                      const char *given, const char *text) {
  const uint8_t *modes = format->modes + age;
  const char *with_thought = format->strings[NG_CHAT_THOUGHT_BEFORE + age];
  const char *end = strstr(text, NG_END_THINK);
  bool is_given = modes[NG_MODE_THOUGHT_SOURCES] & NG_THOUGHT_GIVEN && *given;
  bool is_cut = !is_given && modes[NG_MODE_THOUGHT_SOURCES] & NG_THOUGHT_IN_TEXT && end;
  struct ng_shown_answer shown = {format->strings[NG_CHAT_ANSWER_BEFORE + age],
                                  ng_plain(is_given ? given : ""), ng_plain(text), *text};
  if (is_cut) {
    const char *start = after_last(text, end, NG_THINK);
    shown.thought = (struct ng_passage){start, (size_t)(end - start), false};
    shown.text = ng_plain(after_last(text, text + shown.text.size, NG_END_THINK));
  }
  bool follows_thought = is_cut || (is_given && strstr(with_thought, NG_PLACEHOLDER_THOUGHT));
  shown.thought = ng_trim_ends(shown.thought, modes[NG_MODE_THOUGHT]);
  /* Qwen3.5 trims an answer's content before it looks for a thought there. */
  unsigned trimming = is_cut ? 0 : modes[NG_MODE_ANSWER];
  shown.text =
      ng_trim_ends(shown.text, trimming | (follows_thought ? modes[NG_MODE_AFTER_THOUGHT] : 0));
  if (is_given || shown.thought.size)
    shown.before = with_thought;
  if (is_cut && !(format->flags & NG_CHAT_THOUGHT_IS_TEXT))
    shown.has_text = shown.text.size;
  return shown;
}
