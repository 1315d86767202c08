/* needlegen tune: builds the model's first few layers with each candidate, and times every kernel
 * by that program's profile. Attention depends only on `keys`, so one build tries two tiles at
 * once. */
#include "../runtime/json/json.h"
#include "../runtime/support/system.h"
#include "commands.h"
#include "emit/products.h"
#include "import/import.h"
#include "plan/limits.h"
#include "plan/planner.h"
#include "spec/reader.h"
#include "toolchain/build.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h> /* mkdtemp, on macOS */

enum { LAYERS = 4, RUNS = 9, SECONDS = 240, MAX_COSTS = 16, MAX_TRIALS = 8 };

/* What a candidate must gain, to stand out from the noise. */
static const double margin = 0.97;

struct trial {
  size_t rows, tokens, keys;
  struct command command;
  const char *names[MAX_COSTS];
  double times[2][MAX_COSTS][RUNS]; /* of each part, in prefill and in decode */
  size_t parts;
};

static char *folder;

static void remove_folder(void) {
  remove_tree(folder);
}

static const struct model *shorten(const struct model *whole) {
  struct model *model = memcpy(allocate(1, sizeof *model), whole, sizeof *model);
  model->layers = smaller(model->layers, LAYERS);
  model->engram.layers &= (UINT64_C(1) << model->layers) - 1;
  model->tools = model->system = NULL;
  memset(model->head, 0, sizeof model->head);
  memset(&model->own.of[ROLE_PROBE_HEADS], 0,
         (ROLE_FIRST_OF_LAYER - ROLE_PROBE_HEADS) * sizeof(void *));
  return model;
}

static struct trial build_trial(const struct plan *whole, const struct toolchain *toolchain,
                                size_t rows, size_t tokens, size_t keys) {
  struct spec *spec = memcpy(allocate(1, sizeof *spec), whole->spec, sizeof *spec);
  spec->settings[KEY_TILE_ROWS] = (struct setting){true, .number = rows};
  spec->settings[KEY_TILE_TOKENS] = (struct setting){true, .number = tokens};
  spec->settings[KEY_TILE_KEYS] = (struct setting){true, .number = keys};
  for (enum key key = KEY_OUTPUTS; key <= KEY_RAM_LIMIT; key++)
    spec->settings[key].given = false;
  const struct plan *plan = make_plan(spec, shorten(whole->model), whole->choice);
  const struct project *project = start_project(plan, toolchain, folder);
  for (size_t i = 0; i < project->unit_count; i++)
    if (!starts_with(project->units[i].path, "runtime/"))
      remove(join_path(folder, object_of(&project->units[i])));
  build_project(project, spec);
  struct trial trial = {rows, tokens, keys, .command.folder = folder};
  const char *program = format("trials/%zu-%zu-%zu", rows, tokens, keys);
  move_file(format("%s/build/%s", folder, plan->name), join_path(folder, program));
  size_t depth = smaller(plan->model->context / 2, 256);
  add_words(&trial.command, format("%s --bench --profile --threads 1 --depth %zu --prefill %zu",
                                   program, depth, smaller(plan->model->context - depth, 192)));
  return trial;
}

/* Times are scaled up to all of the model's layers. */
static void run_trial(struct trial *trial, size_t run, const struct model *model) {
  double layers = (double)model->layers / (double)smaller(model->layers, LAYERS);
  const char *output = NULL;
  if (run_command(&trial->command, &output))
    fail("a candidate's benchmark failed");
  struct ng_json_document document = ng_json_parse(output, strlen(output));
  for (size_t phase = 0; phase < 2; phase++) {
    const struct ng_json *profile =
        ng_json_get(document.root, phase ? "decode_profile" : "prefill_profile");
    trial->parts = 0;
    for (const struct ng_json *part = profile ? profile->first : NULL; part; part = part->next) {
      const char *name = trial->names[trial->parts] = format("%s", part->first->text);
      trial->times[phase][trial->parts++][run] =
          strtod(part->first->next->text, NULL) * (equal(name, "logits") ? 1 : layers);
    }
  }
  ng_json_free(&document);
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(struct trial *trial, size_t phase, size_t part) {
  qsort(trial->times[phase][part], RUNS, sizeof(double), compare_times);
  return trial->times[phase][part][RUNS / 2];
}

/* The trials take turns, so that a change in the machine's load falls on all alike. */
static void time_trials(struct trial *trials, size_t count, const struct model *model) {
  for (size_t run = 0; run < RUNS; run++) {
    progress(format("timing %zu candidates, round %zu of %d", count, run + 1, RUNS));
    for (size_t i = 0; i < count; i++)
      run_trial(&trials[i], run, model);
  }
  progress(NULL);
  for (struct trial *trial = trials; trial < trials + count; trial++) {
    printf("# rows %2zu, tokens %2zu, keys %2zu:", trial->rows, trial->tokens, trial->keys);
    for (size_t i = 1; i < trial->parts; i++)
      printf(" %s %.1f/%.1f%s", trial->names[i], median(trial, 0, i), median(trial, 1, i),
             i + 1 < trial->parts ? ";" : "\n");
  }
}

/* Of the parts that a tile bears on. Prefill and decode count alike, each as a share of its whole,
 * but `tokens` has no bearing on decode. */
static double cost_of(struct trial *trial, struct trial *first, enum key tile) {
  bool attention = tile == KEY_TILE_KEYS;
  double cost = 0;
  for (size_t phase = 0; phase < (tile == KEY_TILE_TOKENS ? 1 : 2); phase++) {
    double time = 0, whole = 1e-9;
    for (size_t i = 0; i < trial->parts; i++) {
      time += ends_with(trial->names[i], "attention") == attention ? median(trial, phase, i) : 0;
      whole += median(first, phase, i);
    }
    cost += time / whole;
  }
  return cost;
}

static const struct trial *best_of(struct trial *trials, size_t count, enum key tile) {
  struct trial *best = trials;
  double least = margin * cost_of(trials, trials, tile);
  for (size_t i = 1; i < count; i++)
    if (cost_of(&trials[i], trials, tile) < least)
      least = cost_of(best = &trials[i], trials, tile);
  return best;
}

static void tune(const struct plan *plan, const struct toolchain *toolchain) {
  static const size_t tokens[] = {2, 4, 6, 8, 12, 16}, rows[] = {16, 32, 48, 64};
  if (!is_host(&plan->choice))
    fail("tune times the kernels on this machine, so they must be native ones that it runs");
  if (!mkdtemp(folder =
                   format("%s/needlegen-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp")))
    fail_on(folder);
  atexit(remove_folder);
  puts("# microseconds a token on one thread, in prefill/decode");
  double start = ng_seconds();
  struct trial trials[MAX_TRIALS] = {
      build_trial(plan, toolchain, plan->tile_rows, plan->tilings->tokens, plan->tilings->keys)};
  double built = ng_seconds();
  run_trial(trials, 0, plan->model);
  /* How many more there is time for, if each takes as long as the first, which is timed twice. */
  double runs = RUNS * (ng_seconds() - built), each = built - start + runs;
  size_t room = each + runs < SECONDS ? (size_t)((SECONDS - each - runs) / each) : 0, count = 1;

  for (size_t i = 0, keys = plan->tilings->isa->lanes; i < COUNT(tokens) && room; i++)
    if (tokens[i] != trials->tokens) {
      keys *= keys == trials->keys ? 2 : 1;
      bool fits = keys <= BLOCK && fits_unrolled(plan, keys);
      trials[count++] =
          build_trial(plan, toolchain, trials->rows, tokens[i], fits ? keys : trials->keys);
      keys *= 2, room--;
    }
  time_trials(trials, count, plan->model);
  size_t keys = best_of(trials, count, KEY_TILE_KEYS)->keys;

  trials[0] = *best_of(trials, count, KEY_TILE_TOKENS), count = 1;
  for (size_t i = 0; i < COUNT(rows) && room; i++)
    if (rows[i] != trials->rows)
      trials[count++] = build_trial(plan, toolchain, rows[i], trials->tokens, trials->keys), room--;
  time_trials(trials, count, plan->model);
  printf("tiles: {rows: %zu, tokens: %zu, keys: %zu}\n",
         best_of(trials, count, KEY_TILE_ROWS)->rows, trials->tokens, keys);
}

void run_tune(const struct options *options) {
  const struct spec *spec = read_spec(options->spec);
  struct choice choice = choose_target(spec, options->target);
  struct toolchain toolchain = name_toolchain(choice.target, options->compiler, options->jobs);
  check_toolchain(&toolchain, choice.target, options->compiler); /* before any download */
  tune(make_plan(spec, import_model(spec), choice), &toolchain);
}
