/* A Needle model. */
#ifndef ARCHIVE_H
#define ARCHIVE_H

#include "../../model/model.h"

/* From a .cact archive; or with `file` NULL, the shape of one that has random weights. */
void import_needle(struct model *model, const struct spec *spec, struct file *file);

#endif
