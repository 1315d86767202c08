/* Hashes a plan's inputs: needlegen itself, the plan's figures, the spec, the tools, the system
 * message, the calibration text and the model's files. */
#include "emit.h"

#include "../plan/figures.h"
#include "../plan/planner.h"
#include "embedded.h"

const char *plan_identity(const struct plan *plan) {
  if (plan->calibrated) /* the products were named before calibration changed the bit widths */
    plan = plan_calibrated(plan, NULL);
  const struct model *model = plan->model;
  const char *inputs = format("%s\n%s\n%s\n%s\n%s", generator_identity, plan_json(plan),
                              plan->spec->file ? file_sha256(plan->spec->file) : "",
                              model->tools ? model->tools : "", model->system ? model->system : "");
  return text_sha256(format("%s\n%s\n%s", inputs, model->sample ? model->sample : "",
                            model->source ? source_identity(model->source) : ""));
}
