/* The plan stage. It chooses the number formats and the batches, lays out the weights, measures the
 * memory, tiles the kernels, and last checks the limits. */
#include "planner.h"

/* WebAssembly has fewer batches, since their buffers count towards its 2 GiB for a session. */
enum { MAX_WEB_BATCHES = 8 };
enum { MAX_BATCHES = 32, USUAL_TILE_ROWS = 32 };

/* The tokens that go through the layers together in training, and through the LM head. */
enum { TRAINING_BATCH = 128, TRAINING_LOGITS = 36 };

/* Heads narrower than this keep a 16-bit KV cache by default. The Hadamard rotation has too few
 * channels to share an outlier among, and the scales take much of what 8 bits would save. */
enum { LEAST_8_BIT_HEAD = 32 };

/* WebAssembly gets half a tile: with its short vectors, the sums of a whole one would not fit an
 * engine's registers. AVX2's `int8` kernel loads fewer activations with a tile and a half, unless
 * that would pad the matrices by a hundredth. */
static size_t default_tile_rows(const struct plan *plan, const struct system *system) {
  size_t taller = USUAL_TILE_ROWS * 3 / 2, width = plan->model->width;
  if (system->bare || system->web)
    return USUAL_TILE_ROWS / 2;
  bool gains = plan->choice.isas[0]->takes_turns && bounds_octets(plan);
  return gains && round_up(width, taller) - width < width / 100 ? taller : USUAL_TILE_ROWS;
}

/* A microcontroller gets the smallest buffers that work. Needle gets a shorter round, since its
 * ring buffer must hold one besides its window. */
static void choose_batching(struct plan *plan, const struct system *system) {
  size_t rows = default_tile_rows(plan, system);
  size_t round = plan->model->window ? 128 : 256;
  plan->tile_rows = round_up(spec_number(plan->spec, KEY_TILE_ROWS, rows), MAX_LANES);
  plan->batch = system->bare ? 2 : 64;
  plan->round = system->bare ? 2 : round;
  plan->kept = system->bare ? 2 : NG_MAX_KEPT;
  plan->logit_batch = system->bare ? 1 : 8;
}

/* Whether only the headers of the weights' files were read. */
static bool lacks_values(const struct model *model) {
  for (size_t i = 0; i < model->source->opened_count; i++)
    if (model->source->opened[i]->fill)
      return true;
  return false;
}

static bool suits_8_bits(const struct model *model) {
  for (size_t i = 0; i < model->layers; i++)
    if (model->layer[i].attention.head_dim < LEAST_8_BIT_HEAD ||
        (model->source && attends(model, i) && !tolerates_8_bits(model, i)))
      return false;
  return true;
}

/* Widens a 16-bit KV cache to 32 bits if a key or a value could pass the range of half precision,
 * where it would be clamped. It fails instead if the spec asked for 16 bits. */
static void fit_halves(struct plan *plan, const struct spec *spec) {
  for (size_t layer = 0; layer < plan->model->layers; layer++) {
    double bound = has_kv_cache(plan->model, layer) ? bound_cache(plan->model, layer) : 0;
    if (bound <= LARGEST_HALF)
      continue;
    if (spec->settings[KEY_KV_BITS].given)
      fail_on_key(spec, KEY_KV_BITS,
                  "the keys or values of layer %zu may reach %.2g, and kv_bits 16 holds at most "
                  "65504; write 32 or 8",
                  layer, bound);
    plan->kv_bits = 32;
    return;
  }
}

/* Chooses the narrowest KV cache that the weights allow; random weights allow any. A lone attention
 * layer's input has no bound, so it keeps 16 bits and checks for overflow as it runs. */
static void fit_cache(struct plan *plan, const struct spec *spec) {
  const struct model *model = plan->model;
  if (plan->kv_bits != 16 || !model->vocabulary)
    return;
  bool open = !spec->settings[KEY_KV_BITS].given && !model->kv_bits;
  if (model->source && lacks_values(model))
    notify(
        "only the weights' headers were read; a build checks how many bits keys and values need");
  else if (open && suits_8_bits(model))
    plan->kv_bits = 8;
  else if (model->source)
    fit_halves(plan, spec);
}

static bool declines_calibration(const struct spec *spec) {
  return spec_says(spec, KEY_CALIBRATION, "none");
}

/* The default dtype adds next to nothing to the error that the stored weights have already: the
 * file's own for a GGUF file of 2 or 4 bits, and otherwise `int8`. */
static void choose_dtype(struct plan *plan, const struct spec *spec) {
  enum dtype stored = stored_dtype(plan->model),
             usual = stored == DTYPE_FLOAT32 ? DTYPE_INT8 : stored;
  bool rounds_anew = has_size_budget(plan) ||
                     (spec->settings[KEY_CALIBRATION].given && !declines_calibration(spec));
  plan->dtype = spec_number(spec, KEY_DTYPE, plan->model->codes ? DTYPE_ARCHIVE : usual);
  plan->keeps_integers =
      plan->dtype == DTYPE_INT2 || (plan->dtype == stored && stored == usual && !rounds_anew);
}

static void choose_numbers(struct plan *plan, const struct spec *spec) {
  const struct model *model = plan->model;
  choose_dtype(plan, spec);
  if (model->codes && plan->dtype != DTYPE_ARCHIVE && plan->dtype != DTYPE_FLOAT32)
    fail_on_key(spec, KEY_DTYPE,
                "Needle's weights keep their own widths; the only other dtype is float32");
  if (model->codes && plan->dtype == DTYPE_ARCHIVE)
    plan->group_size = model->codes->group;
  else if (plan->keeps_integers)
    plan->group_size = kept_group_size(plan);
  else if (plan->dtype == DTYPE_INT4 || plan->dtype == DTYPE_INT8)
    plan->group_size = GROUP_SIZE;
  plan->kv_bits = 32;
  if (plan->group_size)
    plan->kv_bits = model->kv_bits ? model->kv_bits : 16;
  if (spec->settings[KEY_KV_BITS].given)
    plan->kv_bits = (size_t)8 << spec->settings[KEY_KV_BITS].number;
  fit_cache(plan, spec);
}

static void fit_to_target(struct plan *plan, struct choice choice) {
  plan->choice = choice;
  bool threads = choice.target->system->threads || has_web_modules(plan);
  plan->batches = !threads ? 1 : choice.target->system->web ? MAX_WEB_BATCHES : MAX_BATCHES;
  choose_buffers(plan);
  measure_memory(plan, threads ? NG_MAX_THREADS : 1);
  if (!plan->draft)
    return;
  struct plan *draft = KEEP(*plan->draft);
  draft->outputs = plan->outputs;
  fit_to_target(draft, choice);
  plan->draft = draft;
  plan->ram_bytes += draft->ram_bytes;
}

struct plan *plan_for_host(const struct plan *plan) {
  struct plan *host = KEEP(*plan);
  host->outputs = 0;
  host->serve = false;
  fit_to_target(host, choose_host());
  return host;
}

static struct plan *lay_out(const struct plan *outline, const size_t *widths,
                            const struct calibrated *calibrated) {
  struct plan *plan = KEEP(*outline);
  plan->outline = outline;
  plan->widths = widths;
  plan->calibrated = calibrated;
  lay_out_weights(plan);
  measure_state(plan);
  if (outline->draft) {
    struct plan *draft = KEEP(*outline->draft);
    draft->blob_bytes = plan->blob_bytes;
    draft->lender = has_draft_layer(plan) ? plan : NULL;
    plan->draft = lay_out(draft, NULL, NULL);
    plan->blob_bytes = plan->draft->blob_bytes;
  }
  fit_to_target(plan, plan->choice);
  return plan;
}

/* Calibration needs real weights, and a language model that can write its own calibration text. */
static void choose_calibration(struct plan *plan, const struct spec *spec) {
  bool able = is_rounded_to_4_bits(plan) && plan->model->source && plan->model->vocabulary &&
              !embeds(plan->model);
  plan->calibrates = able && !declines_calibration(spec);
  if (spec->settings[KEY_CALIBRATION].given && embeds(plan->model) && !declines_calibration(spec))
    fail_on_key(spec, KEY_CALIBRATION, "calibration needs logits, and an embedding model has none");
  if (spec->settings[KEY_CALIBRATION].given && !able && !declines_calibration(spec))
    fail_on_key(
        spec, KEY_CALIBRATION,
        "calibration is for a language model with 'dtype: int4' and weights that are not random");
  if (embeds(plan->model) && is_rounded_to_4_bits(plan) && !declines_calibration(spec))
    notify("%s: an embedding model is not calibrated, so int4 changes its vectors about ten times "
           "as much as int8; 'calibration: none' accepts that",
           plan->name);
  if (has_size_budget(plan) && !plan->calibrates)
    fail_on_key(spec, KEY_BITS, "bits is for calibrated int4, which needs 'dtype: int4'");
}

/* Makes the decisions that do not depend on the layout of the blob. */
static struct plan *outline_plan(const struct spec *spec, const struct model *model,
                                 struct choice choice) {
  struct plan *plan = allocate(1, sizeof *plan);
  const struct system *system = choice.target->system;
  plan->name = spec->name;
  plan->model = model;
  plan->spec = spec;
  plan->choice = choice;
  plan->flash = spec_number(spec, KEY_FLASH, true);
  plan->serve = spec_number(spec, KEY_SERVE, false);
  plan->outputs = (unsigned)spec_number(spec, KEY_OUTPUTS, system->default_outputs);
  choose_numbers(plan, spec);
  choose_batching(plan, system);
  choose_calibration(plan, spec);
  return plan;
}

static struct plan *lay_out_widths(const struct plan *outline,
                                   const struct calibrated *calibrated) {
  const size_t *widths = NULL;
  if (calibrated || has_size_budget(outline)) {
    /* The widths are chosen within a budget of bytes, which includes padding to whole tiles. They
     * change the results and the tile size must not, so they are always chosen for the usual
     * tile. */
    struct plan *usual = KEEP(*outline);
    usual->tile_rows = USUAL_TILE_ROWS;
    widths = choose_widths(lay_out(usual, NULL, NULL), calibrated);
  }
  struct plan *plan = lay_out(outline, widths, calibrated);
  check_limits(plan, plan->spec);
  return plan;
}

/* A draft model's errors cost no accuracy, so whatever the model's dtype, it has at most four
 * bits, without calibration. Only the logits of one token are ever wanted of it. */
static const struct plan *outline_draft(const struct plan *plan) {
  const struct model *model = plan->model->draft;
  struct spec *spec = KEEP(*plan->spec->draft);
  if (plan->choice.target->system->bare)
    fail_on_key(plan->spec, KEY_DRAFT, "%s has no clock to tell whether a draft model pays",
                plan->choice.target->name);
  spec->settings[KEY_CALIBRATION] = (struct setting){true, .text = "none"};
  if (stored_dtype(model) != DTYPE_INT2)
    spec->settings[KEY_DTYPE] = (struct setting){true, .number = DTYPE_INT4};
  struct plan *draft = outline_plan(spec, model, plan->choice);
  draft->drafts = true;
  draft->kept = draft->logit_batch = 1;
  return draft;
}

/* A draft layer reads its model's LM head, so it has the same number formats. It is there by
 * default, and so is left out where it cannot be used. */
static const struct plan *outline_draft_layer(const struct plan *plan) {
  struct plan *draft = KEEP(*plan);
  draft->name = "draft";
  draft->model = plan->model->draft;
  draft->calibrates = false;
  draft->drafts = true;
  draft->kept = draft->logit_batch = 1;
  return plan->choice.target->system->bare ? NULL : draft;
}

struct plan *make_plan(const struct spec *spec, const struct model *model, struct choice choice) {
  struct plan *outline = outline_plan(spec, model, choice);
  if (outline->group_size && !outline->keeps_integers && stored_dtype(model) != DTYPE_FLOAT32)
    notify("%s: the file's weights are rounded a second time; without 'dtype', 'calibration' and "
           "'bits' they are kept as they are",
           spec->name);
  if (model->draft)
    outline->draft =
        model->draft->is_draft_layer ? outline_draft_layer(outline) : outline_draft(outline);
  return lay_out_widths(outline, NULL);
}

struct plan *plan_calibrated(const struct plan *plan, const struct calibrated *calibrated) {
  return lay_out_widths(plan->outline, calibrated);
}

struct plan *plan_to_observe(const struct plan *plan, size_t context) {
  struct model *model = KEEP(*plan->model);
  struct spec *spec = KEEP((struct spec){plan->spec->argument, .name = "model"});
  model->context = smaller(model->context, context);
  model->tools = model->system = NULL;
  spec->settings[KEY_DTYPE] = (struct setting){true, .number = DTYPE_INT4};
  spec->settings[KEY_CALIBRATION] = (struct setting){true, .text = "self"};
  spec->settings[KEY_OUTPUTS] = (struct setting){true, .number = 1U << OUTPUT_SHARED};
  struct plan *outline = outline_plan(spec, model, choose_host());
  outline->observed = true;
  return lay_out(outline, NULL, NULL);
}

/* The adjoint of attention reads the KV cache again, so that has floats, and a round as long as the
 * context keeps a sliding window's ring buffer from wrapping. */
struct plan *plan_to_train(const struct spec *spec, const struct model *model, size_t context,
                           struct choice choice) {
  struct model *own = memcpy(allocate(1, sizeof *own), model, sizeof *own);
  struct spec *library = allocate(1, sizeof *library);
  bool exact = spec_number(spec, KEY_DTYPE, DTYPE_INT8) == DTYPE_FLOAT32;
  own->context = smaller(model->context, context);
  *library = (struct spec){spec->argument, .name = "trainer"};
  library->settings[KEY_DTYPE] =
      (struct setting){true, .number = exact ? DTYPE_FLOAT32 : DTYPE_INT8};
  library->settings[KEY_OUTPUTS] = (struct setting){true, .number = 1U << OUTPUT_SHARED};
  struct plan *outline = outline_plan(library, own, choice);
  outline->trains = true;
  outline->keeps_integers = false;
  outline->group_size = exact ? 0 : GROUP_SIZE;
  outline->kv_bits = 32;
  outline->tile_rows = USUAL_TILE_ROWS;
  outline->batch = TRAINING_BATCH;
  outline->round = larger(own->context, TRAINING_BATCH);
  outline->kept = outline->logit_batch = TRAINING_LOGITS;
  return lay_out(outline, NULL, NULL);
}
