/* A Hugging Face checkpoint: config.json and the files beside it. */
#ifndef CHECKPOINT_H
#define CHECKPOINT_H

#include "../../model/model.h"

void import_checkpoint(struct model *model, const struct spec *spec, struct source *source,
                       const struct file *config);

#endif
