#include "calibration_prompt.h"

#include "../../support/base.h"

#include <string.h>

/* The marker that starts a conversation, unless it starts each turn too. */
static const char *first_marker(const struct ng_chat_format *chat) {
  const char *opening = chat->strings[NG_CHAT_PREAMBLE], *end = strchr(opening, '>');
  const char *marker = *opening == '<' && end ? copy(opening, (size_t)(end + 1 - opening)) : "";
  return strstr(chat->strings[NG_CHAT_USER_BEFORE], marker) ? "" : marker;
}

/* NULL if it has today's date, which a build must not depend on. */
static const char *usual_opening(const struct ng_chat_format *chat) {
  const char *opening = chat->strings[NG_CHAT_PREAMBLE];
  if (strstr(opening, NG_PLACEHOLDER_DATE))
    return NULL;
  if (ends_with(opening, NG_PLACEHOLDER_IN_USER))
    return replace_all(opening, NG_PLACEHOLDER_IN_USER, "");
  return format("%s%s", opening, chat->strings[NG_CHAT_USER_BEFORE]);
}

const char *calibration_prompt(const struct ng_chat_format *chat, const char *question,
                               bool as_usual) {
  const char *const *strings = chat->strings, *opening = as_usual ? usual_opening(chat) : NULL;
  if (!opening)
    opening = format("%s%s", first_marker(chat), strings[NG_CHAT_USER_BEFORE]);
  if (!question)
    return opening;
  return format("%s%s%s%s", opening, question, strings[NG_CHAT_USER_AFTER],
                strings[NG_CHAT_GENERATION_PROMPT]);
}
