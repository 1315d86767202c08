/* The form that a spec's `chat` gives. */
#ifndef CHAT_GIVEN_H
#define CHAT_GIVEN_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../spec/spec.h"

const struct ng_chat_format *given_form(const struct spec *spec);

#endif
