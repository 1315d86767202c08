/* Reads the weights that a spec names, or makes up random ones. */
#ifndef IMPORT_H
#define IMPORT_H

#include "../model/model.h"

struct model *import_model(const struct spec *spec);

#endif
