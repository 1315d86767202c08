/* Mixed precision for calibrated `int4`: gives more bits to the most sensitive matrices. */
#ifndef WIDTHS_H
#define WIDTHS_H

#include "plan.h"

/* Returns the bits, 4, 5 or 8, of each matrix that has per-channel scales. The plan must be laid
 * out. If `calibrated` is NULL every weight counts as equally sensitive, which gives about the
 * right total size. */
const size_t *choose_widths(const struct plan *plan, const struct calibrated *calibrated);

#endif
