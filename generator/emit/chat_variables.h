/* Passes a model's chat format to the code template model/chat.c.in, which prints it as a C
 * initialiser. */
#ifndef CHAT_VARIABLES_H
#define CHAT_VARIABLES_H

#include "../../runtime/prompt/chat_format.h"
#include "../template/expression.h"

/* Defines the template's variables in `scope`. `chat` is NULL for a model without a chat format,
 * and CHAT_STRINGS is then 0. */
void set_chat_variables(struct scope *scope, const struct ng_chat_format *chat);

#endif
