/* Flattens a chat format into template variables. A model has one format, or two if it has a
 * switch for thinking. Each list, such as CHAT_STRING, has the default format's entries and then
 * the switched one's. The plural, CHAT_STRINGS, is the number of entries in one format. */
#include "variables.h"

static void set_texts(struct scope *scope, const char *list, size_t variant,
                      const char *const *texts, size_t count) {
  set_number(scope, format("%sS", list), (int64_t)count);
  for (size_t i = 0; i < count; i++)
    set_text(scope, element(list, variant * count + i), texts[i]);
}

void set_chat_variables(struct scope *scope, const struct ng_chat_format *chat) {
  size_t count = 0;
  set_number(scope, "CHAT_STRINGS", 0);
  set_number(scope, "CHAT_MODES", NG_TEXT_MODES);
  for (const struct ng_chat_format *each = chat; each; each = each->switched, count++) {
    set_texts(scope, "CHAT_STRING", count, each->strings, NG_CHAT_STRINGS);
    set_texts(scope, "TOOL_STRING", count, each->tool_strings, NG_TOOL_STRINGS);
    set_texts(scope, "CHAT_WORD", count, each->words, NG_CHAT_WORDS);
    for (size_t i = 0; i < NG_TEXT_MODES; i++)
      set_number(scope, element("CHAT_MODE", count * NG_TEXT_MODES + i), each->modes[i]);
    set_number(scope, element("CHAT_FLAGS", count), each->flags);
    set_number(scope, element("CHAT_REFUSED", count), each->refused);
    set_number(scope, element("TOOL_INDENT", count), (int64_t)each->tool_indent);
  }
  set_number(scope, "CHAT_SWITCHES", count > 1);
}
