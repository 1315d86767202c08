/* What needlegen says of tools, where a template does not. */
#ifndef CHAT_FALLBACK_TOOLS_H
#define CHAT_FALLBACK_TOOLS_H

#include "../../../runtime/prompt/chat_format.h"

/* Sets all the strings for tools. */
void use_fallback_tools(struct ng_chat_format *chat_format);

/* Sets those for calls, if the template or else the tokenizer has a marker that models are known to
 * open them with. */
bool use_known_delimiters(struct ng_chat_format *chat_format, const char *template,
                          const struct ng_tokenizer *tokenizer);

#endif
