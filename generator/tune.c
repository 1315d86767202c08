/* needlegen tune: builds the model's first few layers with each candidate, and times every kernel
 * by that program's profile. Attention depends only on `keys`, so one build tries two tiles at
 * once. */
#include "../runtime/json.h"
#include "../runtime/system.h"
#include "project.h"

#include <stdlib.h>
#include <string.h>

enum { LAYERS = 4, RUNS = 5, SECONDS = 240, MAX_COSTS = 16 };

/* What a candidate must gain, to stand out from the noise. */
static const double margin = 0.98;

struct trial {
  size_t rows, tokens, keys;
  const char *names[MAX_COSTS];
  double times[2][MAX_COSTS]; /* the least for each part, in prefill and in decode */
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

static void read_profile(struct trial *trial, const char *output, double layers) {
  struct ng_json_document document = ng_json_parse(output, strlen(output));
  for (size_t phase = 0; phase < 2; phase++) {
    const struct ng_json *profile =
        ng_json_get(document.root, phase ? "decode_profile" : "prefill_profile");
    trial->parts = 0;
    for (const struct ng_json *part = profile ? profile->first : NULL; part; part = part->next) {
      const char *name = trial->names[trial->parts] = format("%s", part->first->text);
      double time = strtod(part->first->next->text, NULL) * (equal(name, "logits") ? 1 : layers),
             *least = &trial->times[phase][trial->parts++];
      *least = *least && *least < time ? *least : time;
    }
  }
  ng_json_free(&document);
}

static struct trial run_trial(const struct plan *whole, const struct toolchain *toolchain,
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
  struct trial trial = {rows, tokens, .keys = keys};
  struct command command = {.folder = folder};
  size_t depth = smaller(plan->model->context / 2, 256);
  add_words(&command, format("build/%s --bench --profile --threads 1 --depth %zu --prefill %zu",
                             plan->name, depth, smaller(plan->model->context - depth, 192)));
  progress(format("timing rows: %zu, tokens: %zu, keys: %zu", rows, tokens, keys));
  for (size_t run = 0; run < RUNS; run++) {
    const char *output = NULL;
    if (run_command(&command, &output))
      fail("%s: its benchmark failed", plan->name);
    read_profile(&trial, output, (double)whole->model->layers / (double)plan->model->layers);
  }
  progress(NULL);
  printf("# rows %2zu, tokens %2zu, keys %2zu:", rows, tokens, keys);
  for (size_t i = 1; i < trial.parts; i++)
    printf(" %s %.1f/%.1f%s", trial.names[i], trial.times[0][i], trial.times[1][i],
           i + 1 < trial.parts ? ";" : "\n");
  return trial;
}

/* Of attention, or of the other parts. Prefill and decode count alike, each as a share of its
 * whole. */
static double cost_of(const struct trial *trial, const struct trial *first, bool attention) {
  double cost = 0;
  for (size_t phase = 0; phase < 2; phase++) {
    double time = 0, whole = 1e-9;
    for (size_t i = 0; i < trial->parts; i++) {
      time += ends_with(trial->names[i], "attention") == attention ? trial->times[phase][i] : 0;
      whole += first->times[phase][i];
    }
    cost += time / whole;
  }
  return cost;
}

void tune(const struct plan *plan, const struct toolchain *toolchain) {
  static const size_t tokens[] = {2, 4, 6, 8, 12, 16}, rows[] = {16, 32, 48, 64};
  if (!is_host(&plan->choice))
    fail("tune times the kernels on this machine, so they must be native ones that it runs");
  if (!mkdtemp(folder =
                   format("%s/needlegen-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp")))
    fail_on(folder);
  atexit(remove_folder);
  puts("# microseconds a token on one thread, in prefill/decode");
  double start = ng_seconds();
  struct trial first = run_trial(plan, toolchain, plan->tile_rows, plan->tilings->tokens,
                                 plan->tilings->keys),
               matrices = first, attention = first;
  double each = ng_seconds() - start;
  for (size_t i = 0, keys = plan->tilings->isa->lanes;
       i < COUNT(tokens) + COUNT(rows) && ng_seconds() - start + each < SECONDS; i++) {
    bool of_rows = i >= COUNT(tokens);
    if (of_rows ? rows[i - COUNT(tokens)] == first.rows : tokens[i] == first.tokens)
      continue;
    keys *= keys == first.keys ? 2 : 1;
    bool fits = keys <= BLOCK && fits_unrolled(plan, keys);
    struct trial trial = run_trial(plan, toolchain, of_rows ? rows[i - COUNT(tokens)] : first.rows,
                                   of_rows ? matrices.tokens : tokens[i], fits ? keys : first.keys);
    keys *= 2;
    if (cost_of(&trial, &first, false) < margin * cost_of(&matrices, &first, false))
      matrices = trial;
    if (cost_of(&trial, &first, true) < margin * cost_of(&attention, &first, true))
      attention = trial;
  }
  printf("tiles: {rows: %zu, tokens: %zu, keys: %zu}\n", matrices.rows, matrices.tokens,
         attention.keys);
}
