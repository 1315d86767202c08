/* Fills in a tokenizer's character classes, and its tables for NFC. */
#ifndef UNICODE_H
#define UNICODE_H

#include "../../model/vocabulary.h"

void classify_characters(struct ng_tokenizer *tokenizer);
void tabulate_nfc(struct ng_tokenizer *tokenizer);

#endif
