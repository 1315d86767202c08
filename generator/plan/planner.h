/* Makes the plan for a model and a target. */
#ifndef PLANNER_H
#define PLANNER_H

#include "plan.h"

struct plan *make_plan(const struct spec *spec, const struct model *model, struct choice choice);

/* The same state and weights, for this machine's best kernels and with no product. */
struct plan *plan_for_host(const struct plan *plan);

#endif
