/* The model that calibration observes: an uncalibrated int4 build for this machine, with the hooks
 * of runtime/model/observer.h, loaded into needlegen as a shared library. */
#ifndef OBSERVED_MODEL_H
#define OBSERVED_MODEL_H

#include "../../../runtime/model/observer.h"
#include "../../plan/plan.h"
#include "../../target/compiler.h"

struct observed_model {
  const struct plan *plan;
  const struct ng_observed *library;
  struct ng_observer *observer; /* the library's settings for its forward passes */
  struct ng_machine machine;    /* its kernels, threads and the state of one sequence */
  void *handle;                 /* from dlopen */
};

/* Builds the plan in `folder` and loads the result. The caller removes the folder, which it may do
 * at once. */
struct observed_model open_observed(const struct plan *plan, const struct toolchain *toolchain,
                                    const char *folder);
void close_observed(struct observed_model *observed);

/* Feeds `count` tokens as a new sequence, with the layers and hooks that `observer` specifies.
 * Unless `logits` is NULL, it receives a row for each token. */
void run_observed(const struct observed_model *observed, struct ng_observer observer,
                  const int32_t *ids, size_t count, float *logits);

/* Gives the pages of the model's weights back to the system. Calibration works on one layer at a
 * time, so this keeps the layers that are done from taking memory. */
void release_observed_weights(const struct observed_model *observed);

#endif
