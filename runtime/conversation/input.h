/* Checks of a caller's input, which the server also makes before it starts on a request. */
#ifndef NG_INPUT_H
#define NG_INPUT_H

#include "../api/session.h"
#include "../json/json.h"

/* Returns a status: the model must have a tokenizer, and the text must be UTF-8 of up to 16 MiB. */
int ng_check_text(ng_session *session, const char *text, size_t size);
int ng_check_string(ng_session *session, const char *text);

/* Returns why a message with this role and content would be refused, or NULL. */
const char *ng_message_fault(const struct ng_json *role, const struct ng_json *content);

#endif
