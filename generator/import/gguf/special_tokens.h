/* Markers that a GGUF file types as ordinary or unused tokens.
 *
 * Some exporters lose the types of a model's added tokens. The chat's markers would then be spelled
 * out letter by letter, and none of them would end an answer. */
#ifndef SPECIAL_TOKENS_H
#define SPECIAL_TOKENS_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../support/json_file.h"

/* The member of the restated tokenizer.json that lists, in the form of added tokens, those that
 * look like markers and are not typed as such. */
#define POSSIBLE_SPECIAL_TOKENS "possible_markers"

/* Whether a token is spelled as <start_of_turn> or [INST] is. */
bool looks_special(const char *text);

/* Makes an added token of each possible marker that the chat writes. Returns whether there was any.
 */
bool add_chat_special_tokens(struct node tokenizer, const struct ng_chat_format *chat);

#endif
