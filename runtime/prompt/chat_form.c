#include "chat_form.h"

#include "../support/system.h"

#define THINK "<think>"
#define END_THINK "</think>"

static void add(struct ng_passages *passages, struct ng_passage passage) {
  passages->items[passages->count++] = passage;
}

void ng_add_string(const struct ng_chat_form *form, enum ng_chat_string which,
                   struct ng_passages *passages) {
  const char *text = form->strings[which],
             *date = form->habits & NG_CHAT_DATED ? strstr(text, NG_CHAT_DATE) : NULL;
  if (date) {
    char format[32];
    size_t size = strcspn(date + 1, NG_CHAT_DATE);
    snprintf(format, sizeof format, "%.*s", (int)size, date + 1);
    ng_today(passages->date, sizeof passages->date, format);
    add(passages, (struct ng_passage){text, (size_t)(date - text), true});
    add(passages, ng_plain(passages->date));
    text = date + size + 2;
  }
  add(passages, ng_marked(text));
}

struct ng_passage ng_as_shown(const struct ng_chat_form *form, bool from_assistant,
                              const char *text) {
  while (from_assistant && form->habits & NG_CHAT_DROPS_THINKING && strstr(text, END_THINK)) {
    text = strstr(text, END_THINK) + strlen(END_THINK);
    text += strspn(text, "\n");
  }
  return form->habits & NG_CHAT_TRIMS ? ng_trim(ng_plain(text)) : ng_plain(text);
}

void ng_open_chat(const struct ng_chat_form *form, const char *system,
                  struct ng_passages *passages) {
  ng_add_string(form, NG_CHAT_BEGIN, passages);
  if (!system && !*form->strings[NG_CHAT_DEFAULT_SYSTEM] && !(form->habits & NG_CHAT_ALWAYS_SYSTEM))
    return;
  ng_add_string(form, NG_CHAT_SYSTEM_BEFORE, passages);
  if (system)
    add(passages,
        form->habits & NG_CHAT_TRIMS_SYSTEM ? ng_trim(ng_plain(system)) : ng_plain(system));
  else
    ng_add_string(form, NG_CHAT_DEFAULT_SYSTEM, passages);
  ng_add_string(form, NG_CHAT_SYSTEM_AFTER, passages);
  passages->in_user = form->habits & NG_CHAT_SYSTEM_IN_USER;
}

void ng_add_turn(const struct ng_chat_form *form, bool from_assistant, const char *text,
                 struct ng_passages *passages) {
  if (from_assistant || !passages->in_user)
    ng_add_string(form, from_assistant ? NG_CHAT_ASSISTANT_BEFORE : NG_CHAT_USER_BEFORE, passages);
  add(passages, ng_as_shown(form, from_assistant, text));
  ng_add_string(form, from_assistant ? NG_CHAT_ASSISTANT_AFTER : NG_CHAT_USER_AFTER, passages);
  passages->in_user = false;
}

void ng_add_aside(const struct ng_chat_form *form, const char *text, struct ng_passages *passages) {
  add(passages, ng_marked(form->aside_before));
  add(passages, ng_as_shown(form, false, text));
  add(passages, ng_marked(form->aside_after));
}

/* What an answer has between its thinking's markers, without the newlines around it. */
static struct ng_passage thought_of(const char *text) {
  const char *end = strstr(text, END_THINK);
  if (!end)
    return ng_plain("");
  while (strstr(text, THINK) && strstr(text, THINK) < end)
    text = strstr(text, THINK) + strlen(THINK);
  text += strspn(text, "\n");
  while (end > text && end[-1] == '\n')
    end--;
  return (struct ng_passage){text, (size_t)(end - text), false};
}

void ng_resume_turn(const struct ng_chat_form *form, const char *text,
                    struct ng_passages *passages) {
  const char *opening = form->resumed_before, *slot = strstr(opening, "\n" END_THINK);
  if (slot) { /* as in Qwen3, the last answer always shows its thinking */
    add(passages, (struct ng_passage){opening, (size_t)(slot - opening), true});
    add(passages, thought_of(text));
    opening = slot;
    text += strspn(text, "\n");
  }
  add(passages, ng_marked(opening));
  add(passages, ng_as_shown(form, true, text));
}
