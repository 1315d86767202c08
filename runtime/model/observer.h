/* How needlegen calibrates a model: through a build of it that runs any range of its layers, shows
 * what its matrices are given, and lets their results be disturbed. No product has this. */
#ifndef NG_OBSERVER_H
#define NG_OBSERVER_H

#include "interface.h"

enum { NG_MAX_HOOKS = 8 };

/* A group of a matrix's input. */
struct ng_rounded {
  int8_t values[64];
  float scale;
};

/* Each array has a row for each position, and may be NULL. */
struct ng_hook {
  size_t offset; /* of the matrix, in the weights */
  struct ng_rounded *inputs;
  const float *errors; /* to add to its outputs */
};

struct ng_observer {
  size_t first_layer, end_layer;
  const float *entering; /* the residual stream to start from, in place of the embedding */
  float *leaving;        /* and the one that the layers leave */
  struct ng_hook hooks[NG_MAX_HOOKS];
  size_t hook_count;
};

/* The library exports these two. The first applies to every pass. */
#pragma GCC visibility push(default)
extern struct ng_observer ng_observer;

extern const struct ng_observed {
  const uint8_t *weights;
  const struct ng_kernels *(*kernels)(const char **problem);
  /* Overwrites the logits with their exponentials, the highest being 1, and draws a token. */
  int32_t (*sample)(const struct ng_kernels *kernels, float *logits, uint64_t seed,
                    size_t position);
} ng_observed;
#pragma GCC visibility pop

#endif
