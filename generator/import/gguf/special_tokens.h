/* Recovers special tokens that a GGUF file types as normal or unused.
 *
 * Some exporters lose the types of a model's added tokens. A token such as <start_of_turn> would
 * then be encoded as ordinary text, and <end_of_turn> would not end an answer. tokens.c lists
 * the candidates by their spelling. Once the chat format is learnt, those that it uses are made
 * special. */
#ifndef SPECIAL_TOKENS_H
#define SPECIAL_TOKENS_H

#include "../../../runtime/prompt/chat_format.h"
#include "../../support/json_file.h"

/* The key under which the translated tokenizer.json lists the candidates, laid out like the
 * items of "added_tokens". */
#define POSSIBLE_SPECIAL_TOKENS "possible_markers"

/* Whether a token is spelled like <start_of_turn> or [INST]. */
bool looks_special(const char *text);

/* Adds to "added_tokens" each candidate that the chat format writes. Returns whether there was
 * any, in which case the tokenizer must be imported again. */
bool add_chat_special_tokens(struct node tokenizer, const struct ng_chat_format *chat);

#endif
