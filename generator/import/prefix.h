/* Imports the parts of a spec that concern the prompt: the tools and the system message that are
 * built into the program, `min_confidence`, and the text to calibrate on. */
#ifndef PREFIX_H
#define PREFIX_H

#include "../model/model.h"

/* Sets the model's `tools`, `system`, `min_confidence` and `sample`, or ends the build with an
 * error. The model's tokenizer and chat format must already be imported. */
void import_prefix(struct model *model, const struct spec *spec);

#endif
