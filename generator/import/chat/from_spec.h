/* The form that a spec's `chat` gives. */
#ifndef CHAT_FROM_SPEC_H
#define CHAT_FROM_SPEC_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../spec/spec.h"

const struct ng_chat_format *chat_format_from_spec(const struct spec *spec);

#endif
