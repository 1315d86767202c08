/* The exports of the library that needlegen builds for calibration. model/observer.h describes
 * them. */
#include "../model/observer.h"
#include "../session/sample.h"

extern const uint8_t ng_weights[] __attribute__((visibility("hidden")));

struct ng_observer ng_observer;

static int32_t sample(const struct ng_kernels *kernels, float *logits, uint64_t seed,
                      size_t position) {
  ng_options options = {.temperature = 1, .seed = seed};
  return ng_sample(logits, ng_model.description.vocabulary, kernels->likeliest(logits), &options, 0,
                   position, NULL);
}

const struct ng_observed ng_observed = {ng_weights, ng_model_kernels, sample};
