/* The main loop of calibration. For each layer it runs all texts through the layer while hooks
 * record the inputs of its matrices, estimates a Hessian for each distinct input, rounds the
 * matrices by GPTQ, and measures their sensitivities. The LM head comes last, as if it were one
 * more layer.
 *
 * All texts go through one layer before any goes through the next, so only the residual stream and
 * one layer's inputs are in memory at a time. */
#include "calibrate.h"

#include "../../pack/gptq.h"
#include "../../pack/pack.h"
#include "../../plan/planner.h"

#include <stdlib.h>

struct calibrator {
  const struct observed_model *observed;
  struct texts texts; /* without the held-out ones */
  struct held_out held_out;
  size_t tokens, held_out_tokens;
  float *residuals;     /* a row for each token of the texts, and then for each held-out token */
  float *embeddings;    /* the held-out tokens' residuals before the first layer */
  float *sensitivities; /* by each matrix's `number` */
  const char *path;
  FILE *stream;
};

/* The distinct inputs of a layer's matrices. Matrices that take the same input, such as the MLP's
 * gate and up projections, share one hook, which is on the first of them. */
struct hooked {
  const struct piece *matrices[NG_MAX_HOOKS];
  struct ng_rounded *inputs[NG_MAX_HOOKS];
  size_t count;
};

static size_t scale_bytes(const struct piece *matrix) {
  return matrix->kernel->stride * GROUP_SIZE * sizeof(float);
}

static struct hooked hook_layer(const struct calibrator *calibrator, const struct pieces *layer) {
  struct hooked hooked = {0};
  for (size_t i = 0; i < layer->count; i++) {
    const struct piece *piece = layer->items[i];
    if (!has_channel_scales(piece) ||
        (hooked.count && hooked.matrices[hooked.count - 1]->scaling == piece->scaling))
      continue;
    hooked.matrices[hooked.count] = piece;
    hooked.inputs[hooked.count++] = allocate_temporary(
        (calibrator->tokens + calibrator->held_out_tokens) * piece->kernel->stride,
        sizeof(struct ng_rounded));
  }
  return hooked;
}

/* Runs the first `length` tokens of each text through one layer, and updates their residuals.
 * `first` is the row of the first token, among the residuals and the recorded inputs. */
static void run_layer(const struct calibrator *calibrator, size_t layer, struct texts texts,
                      size_t length, size_t first, const struct hooked *hooked) {
  for (size_t text = 0; text < texts.count; text++, first += length) {
    float *residuals = calibrator->residuals + first * calibrator->observed->plan->model->width;
    struct ng_observer observer = {layer,
                                   layer + 1,
                                   residuals,
                                   residuals,
                                   texts.shared + text * texts.shared_bytes,
                                   .hook_count = hooked->count};
    for (size_t i = 0; i < hooked->count; i++)
      observer.hooks[i] = (struct ng_hook){hooked->matrices[i]->offset,
                                           .inputs = hooked->inputs[i] +
                                                     first * hooked->matrices[i]->kernel->stride};
    run_observed(calibrator->observed, observer, texts.ids + text * texts.length, length, NULL);
  }
}

/* Records the LM head's inputs. It treats every token alone, so they go in pieces whose logits fit
 * the room that the held-out texts have. */
static void run_head(const struct calibrator *calibrator, struct ng_rounded *inputs) {
  const struct model *model = calibrator->observed->plan->model;
  const struct piece *head = find_head(calibrator->observed->plan);
  size_t tokens = calibrator->tokens + calibrator->held_out_tokens;
  for (size_t first = 0; first < tokens; first += calibrator->held_out.length) {
    struct ng_observer observer = {
        model->layers,
        model->layers,
        calibrator->residuals + first * model->width,
        .shared = calibrator->texts.shared,
        .hooks = {{head->offset, .inputs = inputs + first * head->kernel->stride}},
        .hook_count = 1};
    run_observed(calibrator->observed, observer, calibrator->texts.ids,
                 smaller(calibrator->held_out.length, tokens - first), calibrator->held_out.logits);
  }
}

/* Initialises the residuals with the embeddings, by running the model with an empty range of
 * layers. */
static void embed(const struct calibrator *calibrator, struct texts texts, size_t length,
                  size_t first) {
  size_t width = calibrator->observed->plan->model->width;
  for (size_t text = 0; text < texts.count; text++, first += length)
    run_observed(calibrator->observed,
                 (struct ng_observer){.leaving = calibrator->residuals + first * width},
                 texts.ids + text * texts.length, length, NULL);
}

/* An LM head that is also the embedding is sensitive in both uses. Returns the second part. */
static double measure_tied(const struct calibrator *calibrator, const struct piece *head,
                           const struct hessian *hessian, const uint8_t *rounded) {
  const struct held_out *held_out = &calibrator->held_out;
  float *errors =
      allocate_temporary(calibrator->held_out_tokens * head->kernel->columns, sizeof *errors);
  for (size_t t = 0; t < calibrator->held_out_tokens; t++) {
    size_t at = t / held_out->length * held_out->texts.length + t % held_out->length;
    find_row_errors(head, hessian, rounded, (size_t)held_out->texts.ids[at],
                    errors + t * head->kernel->columns);
  }
  double sensitivity = measure_lookups(held_out, calibrator->embeddings, errors);
  free(errors);
  return sensitivity;
}

/* Rounds a matrix to each width, and writes its record to the file. Returns the errors that the
 * narrowest width adds to its outputs for the held-out tokens; the caller frees them. */
static float *round_matrix(const struct calibrator *calibrator, const struct piece *matrix,
                           const struct hessian *hessian) {
  float *errors =
      allocate_temporary(hessian->held_out_tiles * TILE * matrix->kernel->rows, sizeof *errors);
  write_bytes(calibrator->stream, calibrator->path, hessian->scales, scale_bytes(matrix));
  for (size_t bits = LEAST_BITS; bits < LEAST_BITS + CALIBRATED_WIDTHS; bits++) {
    size_t bytes = round_up(rounded_bytes(matrix, bits), sizeof(float));
    uint8_t *rounded = allocate_temporary(bytes, 1);
    round_with_gptq(matrix, bits, hessian, calibrator->observed->machine.pool, rounded,
                    bits == LEAST_BITS ? errors : NULL);
    write_bytes(calibrator->stream, calibrator->path, rounded, bytes);
    if (bits == LEAST_BITS && equal(matrix->name, "EMBEDDING"))
      calibrator->sensitivities[matrix->number] =
          (float)measure_tied(calibrator, matrix, hessian, rounded);
    free(rounded);
  }
  return errors;
}

/* Estimates the Hessian of one recorded input, and rounds each of the layer's matrices that take
 * it. `first` is the hooked one. `errors` receives round_matrix's result at the index of each. */
static void round_matrices_of_input(const struct calibrator *calibrator, const struct pieces *layer,
                                    const struct piece *first, const struct ng_rounded *groups,
                                    float **errors) {
  struct inputs inputs = {groups, first->kernel->stride, calibrator->tokens,
                          calibrator->held_out_tokens, channel_scale_values(first->scaling)};
  struct hessian hessian =
      estimate_hessian(&inputs, first->kernel->columns, calibrator->observed->machine.pool);
  for (size_t i = 0; i < layer->count; i++)
    if (has_channel_scales(layer->items[i]) && layer->items[i]->scaling == first->scaling)
      errors[i] = round_matrix(calibrator, layer->items[i], &hessian);
  free(hessian.scales);
  free(hessian.compensation.tiles);
  free(hessian.costs);
  free(hessian.held_out);
}

/* Returns a copy of the held-out tokens' residuals, which the caller frees. */
static float *copy_held_out(const struct calibrator *calibrator) {
  size_t width = calibrator->observed->plan->model->width;
  size_t bytes = calibrator->held_out_tokens * width * sizeof(float);
  return memcpy(allocate_temporary(bytes, 1), calibrator->residuals + calibrator->tokens * width,
                bytes);
}

static void calibrate_layer(const struct calibrator *calibrator, size_t index) {
  const struct plan *plan = calibrator->observed->plan;
  bool is_head = index == plan->model->layers;
  const struct pieces *layer = is_head ? &plan->own : &plan->layer[index];
  float *entering = copy_held_out(calibrator);
  float **errors = allocate_temporary(layer->count, sizeof *errors);
  release_observed_weights(calibrator->observed);
  struct hooked hooked = hook_layer(calibrator, layer);
  if (is_head) {
    run_head(calibrator, hooked.inputs[0]);
  } else {
    run_layer(calibrator, index, calibrator->texts, calibrator->texts.length, 0, &hooked);
    run_layer(calibrator, index, calibrator->held_out.texts, calibrator->held_out.length,
              calibrator->tokens, &hooked);
  }
  for (size_t i = 0; i < hooked.count; i++) {
    round_matrices_of_input(calibrator, layer, hooked.matrices[i], hooked.inputs[i], errors);
    free(hooked.inputs[i]);
  }
  for (size_t i = 0; i < layer->count; i++) {
    if (errors[i])
      calibrator->sensitivities[layer->items[i]->number] += (float)measure_sensitivity(
          &calibrator->held_out, index, layer->items[i], entering, errors[i]);
    free(errors[i]);
  }
  free((void *)errors);
  free(entering);
}

void calibrate_layers(const struct observed_model *observed, struct texts texts, const char *path) {
  const struct model *model = observed->plan->model;
  texts.shared_bytes = lent_bytes(observed->plan, model->layers);
  texts.shared = allocate_temporary(texts.count * texts.shared_bytes + 1, 1);
  struct calibrator calibrator = {observed, texts, .path = path, .stream = create_file(path)};
  calibrator.texts.count -= TEXT_KINDS;
  calibrator.tokens = calibrator.texts.count * texts.length;
  calibrator.held_out = open_held_out(
      observed, (struct texts){TEXT_KINDS, texts.length, texts.ids + calibrator.tokens,
                               texts.shared + calibrator.texts.count * texts.shared_bytes,
                               texts.shared_bytes});
  calibrator.held_out_tokens = TEXT_KINDS * calibrator.held_out.length;
  calibrator.residuals = allocate_temporary(
      (calibrator.tokens + calibrator.held_out_tokens) * model->width, sizeof(float));
  calibrator.sensitivities = allocate(observed->plan->scaled_count, sizeof(float));
  embed(&calibrator, calibrator.texts, texts.length, 0);
  embed(&calibrator, calibrator.held_out.texts, calibrator.held_out.length, calibrator.tokens);
  calibrator.embeddings = copy_held_out(&calibrator);
  for (size_t layer = 0; layer <= model->layers; layer++) {
    show_bar("layers calibrated", layer, model->layers + 1);
    calibrate_layer(&calibrator, layer);
  }
  write_bytes(calibrator.stream, path, calibrator.sensitivities,
              observed->plan->scaled_count * sizeof(float));
  close_file(calibrator.stream, path);
  close_held_out(&calibrator.held_out);
  free(calibrator.embeddings);
  free(calibrator.residuals);
  free(texts.shared);
}

const struct calibrated *read_calibrated(const struct plan *plan, const struct file *file) {
  struct calibrated *all = allocate(plan->scaled_count, sizeof *all);
  const uint8_t *data = (const uint8_t *)file->data;
  size_t at = 0;
  for (size_t i = 0; i < plan->all.count; i++) {
    const struct piece *matrix = plan->all.items[i];
    if (!has_channel_scales(matrix))
      continue;
    all[matrix->number] = (struct calibrated){file, .scales = (const void *)(data + at)};
    at += scale_bytes(matrix);
    for (size_t width = 0; width < CALIBRATED_WIDTHS; width++) {
      all[matrix->number].rounded[width] = data + at;
      at += round_up(rounded_bytes(matrix, LEAST_BITS + width), sizeof(float));
    }
  }
  for (size_t i = 0; i < plan->scaled_count; i++)
    memcpy(&all[i].sensitivity, data + at + i * sizeof(float), sizeof(float));
  return all;
}
