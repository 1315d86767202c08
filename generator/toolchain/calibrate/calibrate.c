/* The result depends on the weights, the text and needlegen alone. So it is the same on any
 * machine, and one entry of the cache serves every target, name and size of a model. */
#include "calibrate.h"

#include "../../emit/embedded.h"
#include "../../fetch/hub_settings.h"
#include "../../plan/planner.h"
#include "layers.h"

#include <unistd.h>

enum { TEXT_LENGTH = 256 };

/* Products of inputs need some times more tokens than columns. */
enum { TOKENS_PER_COLUMN = 12, MOST_TOKENS = 16384 };

static size_t count_texts(const struct model *model) {
  size_t tokens = smaller(TOKENS_PER_COLUMN * larger(model->width, model->hidden), MOST_TOKENS);
  return larger(round_up(tokens / model->context, TEXT_KINDS), (size_t)2 * TEXT_KINDS);
}

/* A folder keeps the last calibration of one model on one text. */
static const char *cache_folder(const struct model *model) {
  const char *identity =
      format("%s\n%s", source_identity(model->source), model->sample ? model->sample : "");
  return cache_entry("calibrations", identity);
}

/* Of what else the result depends on, and of the result itself, which may have been damaged. */
static const char *stamp_of(const struct plan *observed, const char *path) {
  const struct model *model = observed->model;
  const char *inputs = format("%s\n%zu %zu\n%s\n", generator_identity, model->context,
                              model->layers, file_sha256(open_file(path)));
  for (size_t i = 0; model->chat && i < NG_CHAT_STRINGS; i++)
    inputs = format("%s%s\n", inputs, model->chat->strings[i]);
  return digest("SHA256", inputs, strlen(inputs));
}

static void run_calibration(const struct plan *observed, const struct toolchain *toolchain,
                            const char *scratch, const char *path) {
  const struct model *model = observed->model;
  notify("calibrating int4, once for these weights; 'calibration: none' skips it");
  struct subject subject = open_subject(observed, toolchain, scratch);
  remove_tree(scratch);
  struct texts texts = gather_texts(&subject, model->sample, count_texts(model));
  if (model->tokenizer)
    save_texts(model, texts, join_path(folder_of(path), "text.txt"));
  calibrate_layers(&subject, texts, format("%s.new", path));
  close_subject(&subject);
  move_file(format("%s.new", path), path);
}

const struct plan *calibrate(const struct plan *plan, const struct toolchain *toolchain,
                             const char *scratch) {
  if (!plan->calibrates)
    return plan;
  const struct plan *observed = plan_to_observe(plan, TEXT_LENGTH);
  const char *folder = cache_folder(plan->model), *path = join_path(folder, "rounded.bin");
  const char *stamp_path = join_path(folder, "stamp");
  int lock = lock_folder(folder);
  const char *stamp = read_note(stamp_path);
  if (!stamp || !path_exists(path) || !equal(stamp, stamp_of(observed, path))) {
    run_calibration(observed, toolchain, scratch, path);
    replace_file(stamp_path, stamp_of(observed, path));
  }
  const struct calibrated *calibrated = read_calibrated(observed, open_file(path));
  close(lock);
  return plan_calibrated(plan, calibrated);
}
