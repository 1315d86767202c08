/* Imports a Needle 2 or Needle 3 model. "Upstream" in this folder is Needle's own Python
 * package. */
#ifndef ARCHIVE_H
#define ARCHIVE_H

#include "../../model/model.h"

/* Fills in the model from a .cact archive. If `file` is NULL it sets only the sizes and a byte
 * tokenizer, for a model with random weights. */
void import_needle(struct model *model, const struct spec *spec, struct file *file);

#endif
