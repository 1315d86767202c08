/* What needlegen says of tools, where a template does not. */
#ifndef CHAT_OWN_WORDS_H
#define CHAT_OWN_WORDS_H

#include "../../../runtime/prompt/chat_format.h"

/* Sets all the strings for tools. */
void use_own_words(struct ng_chat_format *form);

/* Sets those for calls, if the template or else the tokenizer has a marker that models are known to
 * open them with. */
bool use_known_markers(struct ng_chat_format *form, const char *template,
                       const struct ng_tokenizer *tokenizer);

#endif
