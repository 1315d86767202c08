/* Calibration of int4 weights. It runs the model on some text, rounds each matrix by GPTQ for the
 * inputs that the matrix received, and measures each matrix's sensitivity, from which the planner
 * decides where more bits are worth their size. */
#ifndef CALIBRATE_H
#define CALIBRATE_H

#include "../../plan/plan.h"
#include "../../target/compiler.h"

/* Returns a plan that has the calibrated weights and bit widths, or `plan` itself if it needs no
 * calibration. The result comes from the cache if possible, and is otherwise computed and cached.
 * `scratch` is a path at which this function may create a folder, which it removes again. */
const struct plan *calibrate(const struct plan *plan, const struct toolchain *toolchain,
                             const char *scratch);

#endif
