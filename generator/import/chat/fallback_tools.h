/* needlegen's own prompt for tool calling. It is used when a template has no tools, or shows
 * them in a way that cannot be learnt. */
#ifndef CHAT_FALLBACK_TOOLS_H
#define CHAT_FALLBACK_TOOLS_H

#include "../../../runtime/prompt/chat_format.h"

/* Sets all the format's strings for tools. Instructions and the list of tools go in the system
 * turn, or without one in the first user turn. Calls go between <tool_call> and </tool_call>,
 * and results come back as a user turn. */
void use_fallback_tools(struct ng_chat_format *chat_format);

/* Sets only the strings for calls, for a template that lists tools but does not print calls as
 * JSON. The delimiters are chosen by a well-known token, such as <|tool_call_start|>, that the
 * template or else the tokenizer has. Returns false if neither has one. */
bool use_known_delimiters(struct ng_chat_format *chat_format, const char *template,
                          const struct ng_tokenizer *tokenizer);

#endif
