/* Hashes a plan's inputs: needlegen itself, the plan's figures, the spec, the tools, the system
 * message, the calibration text and the model's files. */
#include "emit.h"

#include "../plan/planner.h"
#include "embedded.h"

const char *plan_identity(const struct plan *plan) {
  if (plan->calibrated) /* the products were named before calibration changed the bit widths */
    plan = plan_calibrated(plan, NULL);
  const struct model *model = plan->model;
  const char *inputs = format("%s\n%s\n%s\n%s\n%s", generator_identity, plan_json(plan),
                              plan->spec->file ? file_sha256(plan->spec->file) : "",
                              or_empty(model->tools), or_empty(model->system));
  if (plan->spec->draft && plan->draft)
    inputs = format("%s\n%s", inputs, source_identity(model->draft->source));
  return text_sha256(format("%s\n%s\n%s", inputs, or_empty(model->sample),
                            model->source ? source_identity(model->source) : ""));
}

/* The keys from `seed` to `max_seq_len` shape the model, and those from `chat` on its prompts. Of
 * the others, those that matter are hashed as the planner has settled them. */
const char *model_identity(const struct plan *plan) {
  const struct model *model = plan->model;
  const char *inputs = format(
      "%s\n%d %zu %d %d %zu\n%s\n%s\n%s\n%s", generator_identity, (int)plan->dtype, plan->kv_bits,
      plan->flash, plan->calibrates, model->context, model->tools ? model->tools : "",
      model->system ? model->system : "", model->sample ? model->sample : "",
      model->source ? source_identity(model->source) : "");
  for (enum key key = KEY_SEED; key < KEY_COUNT; key++) {
    const struct setting *setting = &plan->spec->settings[key];
    if (setting->given && key != KEY_SHA256 &&
        (key < KEY_MAX_SEQ_LEN || key == KEY_BITS || key >= KEY_CHAT))
      inputs = format("%s\n%s %llu %s", inputs, key_rules[key].name,
                      (unsigned long long)setting->number, setting->text ? setting->text : "");
  }
  return text_sha256(inputs);
}
