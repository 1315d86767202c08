/* The start of a conversation, for text that the model is to write for calibration. */
#ifndef CHAT_CALIBRATION_PROMPT_H
#define CHAT_CALIBRATION_PROMPT_H

#include "../../../runtime/prompt/chat_format.h"

/* Opens the user's turn, or with a `question` the answer to that. Only `as_usual` does it have the
 * template's own system message, and then none with a date. */
const char *calibration_prompt(const struct ng_chat_format *chat, const char *question,
                               bool with_preamble);

#endif
