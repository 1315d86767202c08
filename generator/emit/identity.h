/* A hash that identifies one build of a model. It goes into the build's stamp, and into the
 * versions of its Python and npm packages. */
#ifndef IDENTITY_H
#define IDENTITY_H

#include "../plan/plan.h"

/* Returns a SHA-256 of everything that the generated sources and the packed weights depend on. The
 * result is the same before and after the plan is calibrated. */
const char *plan_identity(const struct plan *plan);

#endif
