/* Runs the steps of a calibration, and caches the result. The steps are to build and load the
 * uncalibrated model (observed_model.c), to get the texts (texts.c), and to round each layer's
 * matrices (layers.c).
 *
 * The result depends only on the weights, the text and the version of needlegen. It is therefore
 * the same on any machine, and one entry of the cache serves every target, name and `bits` of a
 * model. The entry is an output folder (output.h), which provides its lock and detects a stale or
 * damaged result. */
#include "calibrate.h"

#include "../../emit/embedded.h"
#include "../../fetch/cache_label.h"
#include "../../fetch/hub_settings.h"
#include "../../plan/planner.h"
#include "../output.h"

#define RESULT "rounded.bin"

/* Each calibration text has this many tokens, unless the model's context is shorter. */
enum { TEXT_LENGTH = 256 };

/* A useful estimate of a Hessian needs several times as many tokens as the matrix has columns. */
enum { TOKENS_PER_COLUMN = 12, MOST_TOKENS = 16384 };

static size_t count_texts(const struct model *model) {
  size_t columns = model->width;
  for (size_t layer = 0; layer < model->layers; layer++)
    columns = larger(columns, model->layer[layer].mlp_width);
  size_t tokens = smaller(TOKENS_PER_COLUMN * columns, MOST_TOKENS);
  return larger(round_up(tokens / model->context, TEXT_KINDS), (size_t)2 * TEXT_KINDS);
}

/* Returns the folder that keeps the latest calibration of these weights on this text. */
static const char *cache_folder(const struct model *model) {
  const char *identity = format("%s\n%s", source_identity(model->source), or_empty(model->sample));
  return cache_entry("calibrations", identity);
}

/* Returns a hash of what the result depends on besides the weights and the text, which the folder's
 * name covers. */
static const char *stamp_of(const struct model *model) {
  const char *inputs = format("%s\n%zu %zu\n", generator_identity,
                              smaller(model->context, TEXT_LENGTH), model->layers);
  for (size_t i = 0; model->chat && i < NG_CHAT_STRINGS; i++)
    inputs = format("%s%s\n", inputs, model->chat->strings[i]);
  return text_sha256(inputs);
}

static void run_calibration(const struct plan *plan, const struct toolchain *toolchain,
                            const char *scratch, struct output_folder *output) {
  const struct model *model = plan->model;
  notify("calibrating int4, once for these weights; 'calibration: none' skips it");
  struct observed_model observed = open_observed(plan, toolchain, scratch);
  remove_tree(scratch);
  struct texts texts = gather_texts(&observed, model->sample, count_texts(model));
  if (model->tokenizer)
    save_texts(model, texts, declare_file(output, "text.txt", "text.txt"));
  calibrate_layers(&observed, texts, declare_file(output, RESULT, RESULT));
  close_observed(&observed);
  publish(output, stamp_of(model));
}

const struct plan *calibrate(const struct plan *plan, const struct toolchain *toolchain,
                             const char *scratch) {
  if (!plan->calibrates)
    return plan;
  struct output_folder *output = open_output(cache_folder(plan->model), true);
  if (!is_current(output, stamp_of(plan->model))) {
    write_label(output->path, plan->spec);
    run_calibration(plan_to_observe(plan, TEXT_LENGTH), toolchain, scratch, output);
  }
  const struct file *result = open_file(join_path(output->path, RESULT));
  close_output(output);
  return plan_calibrated(plan, read_calibrated(plan, result));
}
