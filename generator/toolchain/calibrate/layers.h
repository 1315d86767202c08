/* Rounds every matrix of a model's layers, by what it is given on some texts. */
#ifndef CALIBRATE_LAYERS_H
#define CALIBRATE_LAYERS_H

#include "texts.h"

/* The last TEXT_KINDS texts serve to measure sensitivity. The file has, for each equalised matrix
 * in the order of the plan, its equaliser's sizes and its rows at each calibrated width; and then
 * their sensitivities. */
void calibrate_layers(const struct observed_model *observed, struct texts texts, const char *path);

/* What that file holds, for each equalised matrix. */
const struct calibrated *read_calibrated(const struct plan *plan, const struct file *file);

#endif
