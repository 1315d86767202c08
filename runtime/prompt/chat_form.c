#include "chat_form.h"

#include "../support/system.h"

void ng_add_dated(const struct ng_chat_form *form, struct ng_passage text,
                  struct ng_passages *passages) {
  const char *date = form->habits & NG_CHAT_DATED ? strstr(text.text, NG_CHAT_DATE) : NULL;
  const char *end = text.text + text.size;
  if (date && date < end) {
    char format[32], today[64];
    size_t size = strcspn(date + 1, NG_CHAT_DATE);
    snprintf(format, sizeof format, "%.*s", (int)size, date + 1);
    ng_today(today, sizeof today, format);
    ng_add_passage(passages, (struct ng_passage){text.text, (size_t)(date - text.text), true});
    ng_add_passage(passages, ng_plain(today));
    text.text = date + size + 2;
  }
  ng_add_passage(passages, (struct ng_passage){text.text, (size_t)(end - text.text), true});
}

void ng_add_string(const struct ng_chat_form *form, enum ng_chat_string which,
                   struct ng_passages *passages) {
  ng_add_dated(form, ng_marked(form->strings[which]), passages);
}

struct ng_passage ng_system_as_shown(const struct ng_chat_form *form, const char *text) {
  return form->habits & NG_CHAT_TRIMS_SYSTEM ? ng_trim(ng_plain(text)) : ng_plain(text);
}

struct ng_passage ng_as_shown(const struct ng_chat_form *form, bool from_assistant,
                              const char *text) {
  while (from_assistant && form->habits & NG_CHAT_DROPS_THINKING && strstr(text, NG_END_THINK)) {
    text = strstr(text, NG_END_THINK) + strlen(NG_END_THINK);
    text += strspn(text, "\n");
  }
  return form->habits & NG_CHAT_TRIMS ? ng_trim(ng_plain(text)) : ng_plain(text);
}

/* The markers around an answer's thinking are its own. */
void ng_add_answer(const struct ng_chat_form *form, const char *text,
                   struct ng_passages *passages) {
  static const char *const markers[] = {NG_THINK, NG_END_THINK};
  struct ng_passage rest = ng_as_shown(form, true, text);
  for (size_t i = 0; i < 2 && form->habits & NG_CHAT_THINKS; i++) {
    const char *marker = strstr(rest.text, markers[i]);
    if (!marker || marker >= rest.text + rest.size)
      continue;
    size_t before = (size_t)(marker - rest.text), both = before + strlen(markers[i]);
    ng_add_passage(passages, (struct ng_passage){rest.text, before, false});
    ng_add_passage(passages, ng_marked(markers[i]));
    rest = (struct ng_passage){rest.text + both, rest.size - both, false};
  }
  ng_add_passage(passages, rest);
}

void ng_open_chat(const struct ng_chat_form *form, const char *system,
                  struct ng_passages *passages) {
  ng_add_string(form, NG_CHAT_BEGIN, passages);
  if (!system && !*form->strings[NG_CHAT_DEFAULT_SYSTEM] && !(form->habits & NG_CHAT_ALWAYS_SYSTEM))
    return;
  ng_add_string(form, NG_CHAT_SYSTEM_BEFORE, passages);
  if (system)
    ng_add_passage(passages, ng_system_as_shown(form, system));
  else
    ng_add_string(form, NG_CHAT_DEFAULT_SYSTEM, passages);
  ng_add_string(form, NG_CHAT_SYSTEM_AFTER, passages);
  passages->in_user = form->habits & NG_CHAT_SYSTEM_IN_USER;
}

void ng_add_turn(const struct ng_chat_form *form, bool from_assistant, const char *text,
                 struct ng_passages *passages) {
  if (from_assistant || !passages->in_user)
    ng_add_string(form, from_assistant ? NG_CHAT_ASSISTANT_BEFORE : NG_CHAT_USER_BEFORE, passages);
  if (from_assistant)
    ng_add_answer(form, text, passages);
  else
    ng_add_passage(passages, ng_as_shown(form, false, text));
  ng_add_string(form, from_assistant ? NG_CHAT_ASSISTANT_AFTER : NG_CHAT_USER_AFTER, passages);
  passages->in_user = false;
}

void ng_add_aside(const struct ng_chat_form *form, const char *text, struct ng_passages *passages) {
  ng_add_passage(passages, ng_marked(form->aside_before));
  ng_add_passage(passages, ng_as_shown(form, false, text));
  ng_add_passage(passages, ng_marked(form->aside_after));
}

/* What an answer has between its thinking's markers, without the newlines around it. */
static struct ng_passage thought_of(const char *text) {
  const char *end = strstr(text, NG_END_THINK);
  if (!end)
    return ng_plain("");
  while (strstr(text, NG_THINK) && strstr(text, NG_THINK) < end)
    text = strstr(text, NG_THINK) + strlen(NG_THINK);
  text += strspn(text, "\n");
  while (end > text && end[-1] == '\n')
    end--;
  return (struct ng_passage){text, (size_t)(end - text), false};
}

bool ng_keeps_thought(const struct ng_chat_form *form, const char *text) {
  return form->resumed_before && strstr(form->resumed_before, NG_END_THINK) &&
         thought_of(text).size;
}

void ng_resume_turn(const struct ng_chat_form *form, const char *text,
                    struct ng_passages *passages) {
  const char *opening = form->resumed_before, *slot = strstr(opening, "\n" NG_END_THINK);
  if (slot) { /* as in Qwen3, the last answer always shows its thinking */
    ng_add_passage(passages, (struct ng_passage){opening, (size_t)(slot - opening), true});
    ng_add_passage(passages, thought_of(text));
    opening = slot;
    text += strspn(text, "\n");
  }
  ng_add_passage(passages, ng_marked(opening));
  ng_add_answer(form, text, passages);
}
