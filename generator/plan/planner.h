/* The entry points of the plan stage. Each returns a new plan. */
#ifndef PLANNER_H
#define PLANNER_H

#include "plan.h"

/* Plans a model for a target. It fails, at the spec's key, if a setting does not suit the model or
 * a limit is passed. */
struct plan *make_plan(const struct spec *spec, const struct model *model, struct choice choice);

/* Returns a plan with the same state and blob, but for this machine's best kernels and with no
 * outputs. Baking uses it, to run the model at build time. */
struct plan *plan_for_host(const struct plan *plan);

/* Lays the plan out again with calibration's weights, and with widths that follow from each
 * matrix's sensitivity. */
struct plan *plan_calibrated(const struct plan *plan, const struct calibrated *calibrated);

/* Returns the plan of the uncalibrated, instrumented library that calibration runs. It takes no
 * setting from the user's spec, so one calibration serves every build of the model. */
struct plan *plan_to_observe(const struct plan *plan, size_t context);

#endif
