/* Builds the Unicode tables that the runtime's tokenizer needs, so that a generated program
 * depends on no Unicode library. */
#ifndef UNICODE_H
#define UNICODE_H

#include "../../model/vocabulary.h"

/* Fills in `classes`, the ng_class of every code point. The tokenizer's scheme must be set
 * first. */
void classify_characters(struct ng_tokenizer *tokenizer);

/* Fills in `nfc`, the tables for normalisation. */
void tabulate_nfc(struct ng_tokenizer *tokenizer);

#endif
