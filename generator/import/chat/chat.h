/* The entry to this folder, which turns a checkpoint's Jinja chat template into the chat format
 * that the runtime renders (runtime/prompt/chat_format.h). This file finds the template. learn.h
 * describes how the format is learnt from it, and jinja.h is the interpreter that runs it. */
#ifndef CHAT_H
#define CHAT_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../fetch/source.h"
#include "../../support/json_file.h"

/* Returns the format that the spec's `chat` gives, or else the one learnt from the checkpoint's
 * template. Returns NULL if there is neither, and ends the build if the template is not
 * recognised. `settings` is tokenizer_config.json. */
const struct ng_chat_format *import_chat(const struct spec *spec, struct source *source,
                                         struct node settings,
                                         const struct ng_tokenizer *tokenizer);

/* calibration_prompt.c starts a conversation for self-calibration, in which the model writes the
 * text that its own quantisation is calibrated on. generator/toolchain/calibrate calls this. */

/* Returns a prompt that ends in an open user turn or, given a `question`, in the generation
 * prompt that follows it. `with_preamble` includes the template's default preamble, such as its
 * own system message, unless that has today's date. Otherwise only the token that starts a
 * conversation, such as BOS, precedes the user turn. */
const char *calibration_prompt(const struct ng_chat_format *chat, const char *question,
                               bool with_preamble);

#endif
