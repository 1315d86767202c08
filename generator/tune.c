#include "project.h"
void tune(const struct spec *spec, const struct plan *plan, const struct toolchain *toolchain) {(void)spec;(void)plan;(void)toolchain;}
