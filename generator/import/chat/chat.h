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

#endif
