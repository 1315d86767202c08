/* The interface through which needlegen calibrates a model.
 *
 * The generator has no forward pass of its own. So for calibration it builds the model as a shared
 * library with this interface, and loads it (generator/toolchain/calibrate/observed_model.c). That
 * build can run any range of its layers, and has hooks that copy out a matrix's inputs or add
 * errors to its outputs. Nothing that is built for a user contains this interface. */
#ifndef NG_OBSERVER_H
#define NG_OBSERVER_H

#include "interface.h"

enum { NG_MAX_HOOKS = 8 };

/* One group of a matrix's input, quantised as the kernel receives it. Each element stands for its
 * value times `scale`. */
struct ng_rounded {
  int8_t values[64];
  float scale;
};

/* A hook on one matrix. Each of the two arrays has a row for each position, and may be NULL. */
struct ng_hook {
  size_t offset;             /* identifies the matrix, by its offset in the packed weights */
  struct ng_rounded *inputs; /* receives the matrix's inputs */
  const float *errors;       /* are added to the matrix's outputs */
};

/* What a forward pass is to do. Only the layers from `first_layer` up to but not including
 * `end_layer` run. */
struct ng_observer {
  size_t first_layer, end_layer;
  /* Unless NULL, the residual stream that enters the first of those layers, in place of the
   * embeddings. It has a row for each position. */
  const float *entering;
  /* Unless NULL, receives the residual stream after the last of those layers. */
  float *leaving;
  /* The text's KV caches that later layers read too. Those of earlier layers are loaded from here,
   * and with `leaving` the last layer's is saved here. */
  char *shared;
  struct ng_hook hooks[NG_MAX_HOOKS];
  size_t hook_count;
};

#pragma GCC visibility push(default)
/* The settings for every forward pass. The generator writes them before it feeds tokens. */
extern struct ng_observer ng_observer;

/* What else the generator needs from the library. */
extern const struct ng_observed {
  const uint8_t *weights; /* the packed weights, so that their pages can be released */
  /* Returns the best kernels for this CPU, or NULL after describing the `problem`. */
  const struct ng_kernels *(*kernels)(const char **problem);
  /* Samples a token at temperature 1; the randomness depends only on `seed` and `position`.
   * Overwrites the logits with unnormalised probabilities, of which the highest is 1. */
  int32_t (*sample)(const struct ng_kernels *kernels, float *logits, uint64_t seed,
                    size_t position);
} ng_observed;
#pragma GCC visibility pop

#endif
