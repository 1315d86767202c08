/* needlegen tune: finds the fastest `tiles` for this machine. It builds the model's first few
 * layers with each candidate, and reads every stage's time from that program's --profile. Attention
 * depends only on `keys` and the matrices only on `tokens` and `rows`, so one build tries a value
 * of `keys` and of `tokens` at once. The best of those then tries each number of rows. */
#include "../runtime/json/json.h"
#include "../runtime/support/system.h"
#include "commands.h"
#include "emit/emit.h"
#include "import/import.h"
#include "plan/planner.h"
#include "plan/tiling.h"
#include "spec/reader.h"
#include "support/process.h"
#include "toolchain/toolchain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h> /* mkdtemp, on macOS */

enum { LAYERS = 4, RUNS = 9, SECONDS = 240, MAX_STAGES = 16, MAX_TRIALS = 8 };
enum { BENCH_DEPTH = 256, BENCH_PREFILL = 192 }; /* tokens */
enum phase { PREFILL, DECODE, PHASES };

/* A candidate wins only if it takes less than this fraction of the first trial's time, so that
 * noise does not decide. */
static const double margin = 0.97;

struct trial {
  size_t rows, tokens, keys;
  struct command command;
  const char *names[MAX_STAGES];
  size_t stages;
  double times[PHASES][MAX_STAGES][RUNS];
  double medians[PHASES][MAX_STAGES];
};

static char *folder;

static const struct model *shorten(const struct model *whole) {
  struct model *model = KEEP(*whole);
  model->layers = smaller(model->layers, LAYERS);
  model->engram.layers &= (UINT64_C(1) << model->layers) - 1;
  model->tools = model->system = NULL;
  model->draft = NULL;
  memset(model->head, 0, sizeof model->head);
  memset(&model->own[ROLE_PROBE_HEADS], 0,
         (ROLE_FIRST_OF_LAYER - ROLE_PROBE_HEADS) * sizeof(void *));
  return model;
}

static struct trial build_trial(const struct plan *whole, const struct toolchain *toolchain,
                                size_t rows, size_t tokens, size_t keys) {
  struct spec *spec = KEEP(*whole->spec);
  spec->settings[KEY_TILE_ROWS] = (struct setting){true, .number = rows};
  spec->settings[KEY_TILE_TOKENS] = (struct setting){true, .number = tokens};
  spec->settings[KEY_TILE_KEYS] = (struct setting){true, .number = keys};
  for (enum key key = KEY_OUTPUTS; key <= KEY_RAM_LIMIT; key++)
    spec->settings[key].given = false;
  spec->settings[KEY_BITS].given = false; /* which a few layers and the embedding may not fit */
  const struct plan *plan = make_plan(spec, shorten(whole->model), whole->choice);
  const struct project *project = start_project(plan, toolchain, folder);
  for (size_t i = 0; i < project->unit_count; i++)
    if (!starts_with(project->units[i].path, "runtime/"))
      remove(join_path(folder, object_of(&project->units[i])));
  build_project(project, spec);
  struct trial trial = {rows, tokens, keys, .command.folder = folder};
  const char *program = format("trials/%zu-%zu-%zu", rows, tokens, keys);
  move_file(format("%s/build/%s", folder, plan->name), join_path(folder, program));
  size_t depth = smaller(plan->model->context / 2, BENCH_DEPTH);
  add_words(&trial.command,
            format("%s --bench --profile --threads 1 --depth %zu --prefill %zu", program, depth,
                   smaller(plan->model->context - depth, BENCH_PREFILL)));
  return trial;
}

/* Times are scaled up to all of the model's layers. */
static void run_trial(struct trial *trial, size_t run, const struct model *model) {
  double layers = (double)model->layers / (double)smaller(model->layers, LAYERS);
  const char *output = NULL;
  if (run_command(&trial->command, &output))
    fail("a candidate's benchmark failed");
  struct ng_json_document document = ng_json_parse(output, strlen(output));
  for (enum phase phase = PREFILL; phase < PHASES; phase++) {
    const struct ng_json *profile =
        ng_json_get(document.root, phase == DECODE ? "decode_profile" : "prefill_profile");
    trial->stages = 0;
    NG_EACH_JSON(stage, profile) {
      const char *name = trial->names[trial->stages] = format("%s", stage->first->text);
      trial->times[phase][trial->stages++][run] =
          strtod(stage->first->next->text, NULL) * (equal(name, "logits") ? 1 : layers);
    }
  }
  ng_json_free(&document);
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void take_medians(struct trial *trial) {
  for (enum phase phase = PREFILL; phase < PHASES; phase++)
    for (size_t i = 0; i < trial->stages; i++) {
      qsort(trial->times[phase][i], RUNS, sizeof(double), compare_times);
      trial->medians[phase][i] = trial->times[phase][i][RUNS / 2];
    }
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
    take_medians(trial);
    printf("# rows %2zu, tokens %2zu, keys %2zu:", trial->rows, trial->tokens, trial->keys);
    for (size_t i = 1; i < trial->stages; i++)
      printf(" %s %.1f/%.1f%s", trial->names[i], trial->medians[PREFILL][i],
             trial->medians[DECODE][i], i + 1 < trial->stages ? ";" : "\n");
  }
}

/* Returns the time of the stages that one kind of tile affects. Prefill and decode count alike,
 * each as a share of the first trial's total, except that `tokens` does not affect decode. */
static double cost_of(const struct trial *trial, const struct trial *first, enum key tile) {
  bool attention = tile == KEY_TILE_KEYS;
  enum phase last = tile == KEY_TILE_TOKENS ? PREFILL : DECODE;
  double cost = 0;
  for (enum phase phase = PREFILL; phase <= last; phase++) {
    double time = 0, whole = 1e-9;
    for (size_t i = 0; i < trial->stages; i++) {
      if (ends_with(trial->names[i], "attention") == attention)
        time += trial->medians[phase][i];
      whole += first->medians[phase][i];
    }
    cost += time / whole;
  }
  return cost;
}

static const struct trial *best_of(const struct trial *trials, size_t count, enum key tile) {
  const struct trial *best = trials;
  double least = margin * cost_of(trials, trials, tile);
  for (size_t i = 1; i < count; i++) {
    double cost = cost_of(&trials[i], trials, tile);
    if (cost < least) {
      least = cost;
      best = &trials[i];
    }
  }
  return best;
}

/* The first trial is the one to beat. */
struct search {
  const struct plan *plan;
  const struct toolchain *toolchain;
  struct trial trials[MAX_TRIALS];
  size_t count;
  size_t room; /* how many more trials there is time for */
};

/* Builds the plan's own tiles. Each other trial is taken to need as long as this one, which is
 * timed in both halves of the search. */
static void start_search(struct search *search) {
  const struct plan *plan = search->plan;
  double start = ng_seconds();
  search->trials[search->count++] =
      build_trial(plan, search->toolchain, plan->tile_rows, tile_tokens(plan, plan->choice.isas[0]),
                  tile_attention(plan, plan->choice.isas[0], 0).keys);
  double built = ng_seconds();
  run_trial(search->trials, 0, plan->model);
  double runs = RUNS * (ng_seconds() - built), each = built - start + runs;
  search->room = each + runs < SECONDS ? (size_t)((SECONDS - each - runs) / each) : 0;
}

static void add_trial(struct search *search, size_t rows, size_t tokens, size_t keys) {
  search->trials[search->count++] =
      build_trial(search->plan, search->toolchain, rows, tokens, keys);
  search->room--;
}

static void try_tokens_and_keys(struct search *search) {
  static const size_t tokens[] = {2, 4, 6, 8, 12, 16};
  const struct trial *first = search->trials;
  size_t keys = search->plan->choice.isas[0]->lanes;
  /* Where tokens take turns over integer weights, the tile's tokens hardly change the speed. */
  bool only_keys = search->plan->choice.isas[0]->takes_turns && search->plan->group_size;
  for (size_t i = 0; i < COUNT(tokens) && search->room; i++) {
    if (tokens[i] == first->tokens)
      continue;
    if (keys == first->keys)
      keys *= 2;
    bool fits = keys <= BLOCK && fits_unrolled(search->plan, keys);
    if (fits || !only_keys)
      add_trial(search, first->rows, only_keys ? first->tokens : tokens[i],
                fits ? keys : first->keys);
    keys *= 2;
  }
  time_trials(search->trials, search->count, search->plan->model);
}

static void try_rows(struct search *search) {
  static const size_t rows[] = {16, 32, 48, 64};
  const struct trial *first = search->trials;
  for (size_t i = 0; i < COUNT(rows) && search->room; i++)
    if (rows[i] != first->rows)
      add_trial(search, rows[i], first->tokens, first->keys);
  if (search->count > 1)
    time_trials(search->trials, search->count, search->plan->model);
}

void run_tune(const struct options *options) {
  const struct spec *spec = read_spec(options->spec);
  struct choice choice = choose_target(spec, options->target);
  struct toolchain toolchain = name_toolchain(choice.target, options->compiler, options->jobs);
  check_toolchain(&toolchain, choice.target, options->compiler); /* before any download */
  const struct plan *plan = make_plan(spec, import_model(spec), choice);
  if (!is_host(&plan->choice))
    fail("tune times the kernels on this machine, so they must be native ones that it runs");
  folder = format("%s/needlegen-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  if (!mkdtemp(folder))
    fail_on(folder);
  remove_at_exit(folder);
  puts("# microseconds a token on one thread, in prefill/decode");
  struct search search = {.plan = plan, .toolchain = &toolchain};
  start_search(&search);
  try_tokens_and_keys(&search);
  size_t keys = best_of(search.trials, search.count, KEY_TILE_KEYS)->keys;
  search.trials[0] = *best_of(search.trials, search.count, KEY_TILE_TOKENS);
  search.count = 1;
  try_rows(&search);
  const struct trial *best = best_of(search.trials, search.count, KEY_TILE_ROWS);
  printf("tiles: {rows: %zu, tokens: %zu, keys: %zu}\n", best->rows, best->tokens, keys);
}
