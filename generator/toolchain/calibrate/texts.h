/* The texts on which a model is calibrated, as token ids. */
#ifndef TEXTS_H
#define TEXTS_H

#include "observed_model.h"

/* Generated texts rotate through this many kinds of beginning, so any TEXT_KINDS consecutive texts
 * have one of each. */
enum { TEXT_KINDS = 4 };

struct texts {
  size_t count, length; /* every text is as long as the observed model's context */
  int32_t *ids;         /* [count][length] */
};

/* Returns `count` texts. They are cut from `sample`, the user's calibration text, as far as that
 * goes, and the model generates the rest. `sample` may be NULL. */
struct texts gather_texts(const struct observed_model *observed, const char *sample, size_t count);

/* Writes the texts to a file for the user to read, with a blank line after each. */
void save_texts(const struct model *model, struct texts texts, const char *path);

#endif
