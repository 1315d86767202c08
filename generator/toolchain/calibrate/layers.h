/* Rounds every matrix of a model's layers by GPTQ, and reads and writes the file that holds the
 * result. */
#ifndef CALIBRATE_LAYERS_H
#define CALIBRATE_LAYERS_H

#include "texts.h"

/* Calibrates on `texts`, of which the last TEXT_KINDS are held out to measure sensitivity, and
 * writes the result to `path`.
 *
 * The file has a record for each matrix with per-channel scaling, in the order of the plan. A
 * record is the matrix's per-channel scales, followed by its rows at each of the CALIBRATED_WIDTHS
 * (see pack/gptq.h). After the records come the matrices' sensitivities, as floats. */
void calibrate_layers(const struct observed_model *observed, struct texts texts, const char *path);

/* Returns the contents of such a file, indexed by each matrix's `number`. The result points into
 * the file. The layout does not depend on tiles or bit widths, so `plan` may be any calibrated int4
 * plan of the same model. */
const struct calibrated *read_calibrated(const struct plan *plan, const struct file *file);

#endif
