/* Makes a chat format from the strings under `chat` in a spec, which serve a model whose
 * template is missing or not recognised. */
#ifndef CHAT_FROM_SPEC_H
#define CHAT_FROM_SPEC_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../spec/spec.h"

/* Returns the format. A string that the spec leaves out is empty, nothing is trimmed, and tools
 * get the fallback prompt. */
const struct ng_chat_format *chat_format_from_spec(const struct spec *spec);

#endif
