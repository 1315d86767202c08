/* A chat's form, as the variables of model/chat.c.in. */
#ifndef CHAT_VARIABLES_H
#define CHAT_VARIABLES_H

#include "../../runtime/prompt/chat_format.h"
#include "../template/expression.h"

/* `chat` is NULL for a model without one. */
void set_chat_variables(struct scope *scope, const struct ng_chat_format *chat);

#endif
