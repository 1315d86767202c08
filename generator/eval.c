/* needlegen eval SPEC: checks the user's file, builds the model as a library in the cache, and
 * scores it. */
#include "commands.h"
#include "eval/requests.h"
#include "eval/text.h"
#include "import/import.h"
#include "plan/planner.h"

#include "spec/reader.h"

enum { TIMED_REQUESTS = 100 };

static void eval_text(const struct options *options, const struct spec *spec,
                      const struct toolchain *toolchain) {
  const char *text = read_sample(open_file(options->text));
  const struct model *model = import_model(spec);
  if (embeds(model))
    fail("%s: eval scores logits, and an embedding model has none", spec->argument);
  if (!model->tokenizer)
    fail("%s: eval needs a model with a tokenizer", spec->argument);
  struct spec *float32 = as_library(spec, "exact");
  float32->settings[KEY_DTYPE] = (struct setting){true, .number = DTYPE_FLOAT32};
  for (enum key key = KEY_CALIBRATION; key <= KEY_KV_BITS; key++)
    float32->settings[key] = (struct setting){0};
  const struct plan *plan = make_plan(spec, model, choose_host()),
                    *exact_plan = make_plan(float32, model, choose_host());
  bool same = plan->dtype == DTYPE_FLOAT32 && plan->kv_bits == exact_plan->kv_bits;
  struct library own = build_library(spec, model, toolchain, options->threads);
  struct library exact = same ? own : build_library(float32, model, toolchain, options->threads);
  score_text(text, options->text, &own, same ? &own : &exact, model->tokenizer->bos, options->json);
  own.close(own.session);
  exact.close(same ? NULL : exact.session);
}

static void eval_requests(const struct options *options, const struct spec *spec,
                          const struct toolchain *toolchain) {
  struct requests requests = read_requests(options->requests, spec->settings[KEY_TOOLS].given);
  const struct model *model = import_model(spec);
  if (!model->tokenizer || !(model->family->calls_tools || model->chat))
    fail("%s: this model cannot answer requests, since it has no chat template", spec->argument);
  struct library library = build_library(spec, model, toolchain, options->threads);
  struct score score = score_requests(&requests, &library, TIMED_REQUESTS);
  close_library(&library);
  if (options->json) {
    puts(score_as_json(&score, true));
  } else {
    print_misses(&score);
    print_score(&score);
  }
}

void run_eval(const struct options *options) {
  const struct spec *spec = as_library(read_spec(options->spec), "model");
  const struct target *target = choose_target(spec, NULL).target;
  struct toolchain toolchain = name_toolchain(target, options->compiler, options->jobs);
  check_toolchain(&toolchain, target, options->compiler);
  (options->text ? eval_text : eval_requests)(options, spec, &toolchain);
}
