/* Joins a chat format's strings into a calibration prompt. It does not use the runtime's
 * renderer, which can neither leave a user turn open nor leave out the preamble. */
#include "chat.h"

#include "../../support/base.h"

#include <string.h>

/* Returns the <...> token that starts the preamble, or "" if that token starts user turns too. */
static const char *first_special_token(const struct ng_chat_format *chat) {
  const char *start = chat->strings[NG_CHAT_PREAMBLE], *end = strchr(start, '>');
  const char *token = *start == '<' && end ? copy(start, (size_t)(end + 1 - start)) : "";
  return strstr(chat->strings[NG_CHAT_USER_BEFORE], token) ? "" : token;
}

/* Returns the default preamble and the opening of the first user turn. Returns NULL if the
 * preamble has today's date, on which a build must not depend. */
static const char *usual_preamble(const struct ng_chat_format *chat) {
  const char *start = chat->strings[NG_CHAT_PREAMBLE];
  if (strstr(start, NG_PLACEHOLDER_DATE))
    return NULL;
  if (ends_with(start, NG_PLACEHOLDER_IN_USER))
    return replace_all(start, NG_PLACEHOLDER_IN_USER, "");
  return format("%s%s", start, chat->strings[NG_CHAT_USER_BEFORE]);
}

const char *calibration_prompt(const struct ng_chat_format *chat, const char *question,
                               bool with_preamble) {
  const char *const *strings = chat->strings, *start = with_preamble ? usual_preamble(chat) : NULL;
  if (!start)
    start = format("%s%s", first_special_token(chat), strings[NG_CHAT_USER_BEFORE]);
  if (!question)
    return start;
  return format("%s%s%s%s", start, question, strings[NG_CHAT_USER_AFTER],
                strings[NG_CHAT_GENERATION_PROMPT]);
}
