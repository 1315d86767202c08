/* The tools and the system text that a spec bakes into the program. */
#ifndef PREFIX_H
#define PREFIX_H

#include "../model/model.h"

void import_prefix(struct model *model, const struct spec *spec);

#endif
