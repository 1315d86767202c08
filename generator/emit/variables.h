/* Turns a plan into the variables of the templates. There is a scope for the model, one inside it
 * for each instruction set, and one inside that for each layer. */
#ifndef VARIABLES_H
#define VARIABLES_H

#include "../plan/plan.h"
#include "../template/expression.h"

/* Returns the variables that every template may use. They include the lists LAYERS and
 * ATTENTION_SHAPES. */
struct scope *model_variables(const struct plan *plan);

/* Returns the variables for one instruction set's kernels: its properties, its tiling, and the list
 * KERNELS. `parent` is the model's scope. */
struct scope isa_variables(const struct plan *plan, const struct isa *isa,
                           const struct scope *parent);

/* Returns the variables for one layer's file: its geometry, its weights and the names of its
 * buffers. `parent` is the instruction set's scope. */
struct scope layer_variables(const struct plan *plan, const struct isa *isa, size_t layer,
                             const struct scope *parent);

/* unicode_variables.c passes the Unicode tables of runtime/grammar/unicode.h to
 * templates/model/unicode.c.in. */

/* Returns the template's variables, each of which is the text of one array's initialiser. */
struct scope unicode_variables(void);

#endif
