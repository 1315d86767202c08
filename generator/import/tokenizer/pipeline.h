/* What tokenizer.json says of all but its vocabulary. */
#ifndef PIPELINE_H
#define PIPELINE_H

#include "../../model/vocabulary.h"
#include "../../support/json_file.h"

void import_pipeline(struct ng_tokenizer *tokenizer, struct node root, size_t vocabulary);

#endif
