/* Reads the weights that a spec names, or makes up random ones. */
#ifndef IMPORT_H
#define IMPORT_H

#include "../model/model.h"

struct model *import_model(const struct spec *spec);

/* prefix.c imports the parts of a spec that concern the prompt: the tools and the system message
 * that are built into the program, `min_confidence`, and the text to calibrate on. */

/* Sets the model's `tools`, `system`, `min_confidence` and `sample`, or ends the build with an
 * error. The model's tokenizer and chat format must already be imported. */
void import_prefix(struct model *model, const struct spec *spec);

#endif
