/* Starts a conversation for self-calibration, in which the model writes the text that its own
 * quantisation is calibrated on. generator/toolchain/calibrate calls this. */
#ifndef CHAT_CALIBRATION_PROMPT_H
#define CHAT_CALIBRATION_PROMPT_H

#include "../../../runtime/prompt/chat_format.h"

/* Returns a prompt that ends in an open user turn or, given a `question`, in the generation
 * prompt that follows it. `with_preamble` includes the template's default preamble, such as its
 * own system message, unless that has today's date. Otherwise only the token that starts a
 * conversation, such as BOS, precedes the user turn. */
const char *calibration_prompt(const struct ng_chat_format *chat, const char *question,
                               bool with_preamble);

#endif
