/* The tokens that a model is calibrated on. */
#ifndef TEXTS_H
#define TEXTS_H

#include "observed_model.h"

/* Texts take turns at being of so many kinds. */
enum { TEXT_KINDS = 4 };

struct texts {
  size_t count, length; /* each is as long as the subject's context */
  int32_t *ids;
};

/* Takes `count` texts from `sample`, which may be NULL, and has the model write what that lacks. */
struct texts gather_texts(const struct observed_model *observed, const char *sample, size_t count);

/* With a blank line after each. */
void save_texts(const struct model *model, struct texts texts, const char *path);

#endif
