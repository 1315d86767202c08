/* What the templates may use: a scope for the model, one in it for each instruction set, and one
 * in that for each layer. */
#ifndef VARIABLES_H
#define VARIABLES_H

#include "../plan/plan.h"
#include "../template/expression.h"

struct scope *model_variables(const struct plan *plan);
struct scope isa_variables(const struct plan *plan, const struct isa *isa,
                           const struct scope *parent);
struct scope layer_variables(const struct plan *plan, const struct isa *isa, size_t layer,
                             const struct scope *parent);

#endif
