/* Makes a model crash when a sequence reaches position 131,072. A test of cancelling starts a job
 * that would go further, and cancels it. The program survives only if it really stopped, so the
 * test counts the work that was done and needs no time limit. */
#include "kernels.h"

static void embed_or_crash(const struct step *step) {
  if (step->work->locations[0].position >= 1 << 17)
    __builtin_trap();
  model_embed(step);
}

#define model_embed embed_or_crash
