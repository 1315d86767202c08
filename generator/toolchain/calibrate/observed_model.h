/* The uncalibrated model, built for this machine and loaded, so that calibration can watch it. */
#ifndef OBSERVED_MODEL_H
#define OBSERVED_MODEL_H

#include "../../../runtime/model/observer.h"
#include "../../plan/plan.h"
#include "../../target/compiler.h"

struct observed_model {
  const struct plan *plan;
  const struct ng_observed *library;
  struct ng_observer *observer;
  struct ng_machine machine;
  void *handle;
};

/* Builds it in `folder`, which the caller removes. */
struct observed_model open_observed(const struct plan *plan, const struct toolchain *toolchain,
                                    const char *folder);
void close_observed(struct observed_model *observed);

/* Runs a sequence from its start, as the observer says. `logits`, if any, gets a row a token. */
void run_observed(const struct observed_model *observed, struct ng_observer observer,
                  const int32_t *ids, size_t count, float *logits);

/* Lets the system take back the pages of its weights. */
void release_observed_weights(const struct observed_model *observed);

#endif
