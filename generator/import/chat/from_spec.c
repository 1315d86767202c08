/* Arranges the spec's eight strings as a chat format. No template is run. */
#include "learn.h"

#include <string.h>

/* In the order of the spec's keys. */
enum {
  BEGIN,
  SYSTEM_BEFORE,
  SYSTEM_AFTER,
  USER_BEFORE,
  USER_AFTER,
  ASSISTANT_BEFORE,
  ASSISTANT_AFTER,
  DEFAULT_SYSTEM,
  KEYS
};

static const char *preamble_with(const char *const *given, const char *system) {
  return format("%s%s%s%s", given[BEGIN], given[SYSTEM_BEFORE], system, given[SYSTEM_AFTER]);
}

const struct ng_chat_format *chat_format_from_spec(const struct spec *spec) {
  struct ng_chat_format *chat_format = new_chat_format();
  const char *given[KEYS], **strings = chat_format->strings;
  for (size_t i = 0; i < KEYS; i++) {
    const struct setting *setting = &spec->settings[KEY_CHAT_STRINGS + i];
    given[i] = setting->given ? setting->text : "";
    if (strpbrk(given[i], NG_PLACEHOLDERS))
      fail_on_key(spec, KEY_CHAT_STRINGS + i, "it has a control character");
  }
  strings[NG_CHAT_PREAMBLE + NG_NO_SYSTEM] =
      *given[DEFAULT_SYSTEM] ? preamble_with(given, given[DEFAULT_SYSTEM]) : given[BEGIN];
  strings[NG_CHAT_PREAMBLE + NG_SOME_SYSTEM] = preamble_with(given, NG_PLACEHOLDER_SYSTEM);
  strings[NG_CHAT_PREAMBLE + NG_EMPTY_SYSTEM] = preamble_with(given, "");
  strings[NG_CHAT_USER_BEFORE] = given[USER_BEFORE];
  strings[NG_CHAT_USER_AFTER] = given[USER_AFTER];
  strings[NG_CHAT_GENERATION_PROMPT] = given[ASSISTANT_BEFORE];
  for (size_t age = 0; age < NG_AGES; age++)
    strings[NG_CHAT_ANSWER_BEFORE + age] = strings[NG_CHAT_THOUGHT_BEFORE + age] =
        given[ASSISTANT_BEFORE];
  strings[NG_CHAT_ASSISTANT_AFTER] = strings[NG_CHAT_LAST_AFTER] = given[ASSISTANT_AFTER];
  strings[NG_CHAT_LATER_SYSTEM_BEFORE] = given[SYSTEM_BEFORE];
  strings[NG_CHAT_LATER_SYSTEM_AFTER] = given[SYSTEM_AFTER];
  chat_format->refused = *given[SYSTEM_BEFORE] ? 0 : 1U << NG_EDGE_LATER_SYSTEM;
  use_fallback_tools(chat_format);
  return chat_format;
}
