/* Calibration of int4 weights. It runs the model on some text, rounds each matrix by GPTQ for the
 * inputs that the matrix received, and measures each matrix's sensitivity, from which the planner
 * decides where more bits are worth their size. */
#ifndef CALIBRATE_H
#define CALIBRATE_H

#include "../../../runtime/model/observer.h"
#include "../../plan/plan.h"
#include "../../target/compiler.h"

/* Returns a plan that has the calibrated weights and bit widths, or `plan` itself if it needs no
 * calibration. The result comes from the cache if possible, and is otherwise computed and cached.
 * `scratch` is a path at which this function may create a folder, which it removes again. */
const struct plan *calibrate(const struct plan *plan, const struct toolchain *toolchain,
                             const char *scratch);

/* observed_model.c runs the model that calibration observes: an uncalibrated int4 build for this
 * machine, with the hooks of runtime/model/observer.h, loaded into needlegen as a shared library.
 */

struct observed_model {
  const struct plan *plan;
  const struct ng_observed *library;
  struct ng_observer *observer; /* the library's settings for its forward passes */
  struct ng_machine machine;    /* its kernels, threads and the state of one sequence */
  void *handle;                 /* from dlopen */
};

/* Builds the plan in `folder` and loads the result. The caller removes the folder, which it may do
 * at once. */
struct observed_model open_observed(const struct plan *plan, const struct toolchain *toolchain,
                                    const char *folder);
void close_observed(struct observed_model *observed);

/* Feeds `count` tokens as a new sequence, with the layers and hooks that `observer` specifies.
 * Unless `logits` is NULL, it receives a row for each token. */
void run_observed(const struct observed_model *observed, struct ng_observer observer,
                  const int32_t *ids, size_t count, float *logits);

/* Gives the pages of the model's weights back to the system. Calibration works on one layer at a
 * time, so this keeps the layers that are done from taking memory. */
void release_observed_weights(const struct observed_model *observed);

/* texts.c gathers the texts on which a model is calibrated, as token ids. */

/* Generated texts rotate through this many kinds of beginning, so any TEXT_KINDS consecutive texts
 * have one of each. */
enum { TEXT_KINDS = 4 };

struct texts {
  size_t count, length; /* every text is as long as the observed model's context */
  int32_t *ids;         /* [count][length] */
  /* While the layers are calibrated, each text's KV caches that several layers read. */
  char *shared;
  size_t shared_bytes; /* of one text */
};

/* Returns `count` texts. They are cut from `sample`, the user's calibration text, as far as that
 * goes, and the model generates the rest. `sample` may be NULL. */
struct texts gather_texts(const struct observed_model *observed, const char *sample, size_t count);

/* Writes the texts to a file for the user to read, with a blank line after each. */
void save_texts(const struct model *model, struct texts texts, const char *path);

/* sensitivity.c measures the sensitivity of a matrix: the KL divergence that rounding this one
 * matrix adds to the model's predictions. plan/widths.c gives more bits to the matrices that are
 * most sensitive for their size. */

/* The beginnings of a few texts that take no part in the Hessians, with the predictions that the
 * undisturbed model makes in them. */
struct held_out {
  const struct observed_model *observed;
  struct texts texts;
  size_t length;     /* how many tokens of each text are used */
  float *logits;     /* room for the logits of one text */
  struct top_token { /* the likeliest next tokens, as [position][TOP_TOKENS] */
    int32_t id;
    float logit, probability;
  } * top_tokens;
};

/* Runs the model on the texts and records its predictions, which close_held_out frees. */
struct held_out open_held_out(const struct observed_model *observed, struct texts texts);
void close_held_out(struct held_out *held_out);

/* Returns the mean KL divergence that results from adding `errors` to the outputs of `matrix`,
 * which is in layer number `layer`. `residuals` is the residual stream that enters that layer. Both
 * arrays have a row for each held-out token. `errors` is overwritten. */
double measure_sensitivity(const struct held_out *held_out, size_t layer,
                           const struct piece *matrix, const float *residuals, float *errors);

/* Likewise for errors in the rows of the embedding that the held-out tokens look up. `embeddings`
 * is the residual stream that enters the first layer. */
double measure_lookups(const struct held_out *held_out, const float *embeddings, float *errors);

/* layers.c rounds every matrix of a model's layers and its LM head by GPTQ, and reads and writes
 * the file that holds the result. */

/* Calibrates on `texts`, of which the last TEXT_KINDS are held out to measure sensitivity, and
 * writes the result to `path`.
 *
 * The file has a record for each matrix with per-channel scaling, in the order of the plan. A
 * record is the matrix's per-channel scales, followed by its rows at each of the CALIBRATED_WIDTHS
 * (see pack/gptq.h). After the records come the matrices' sensitivities, as floats. */
void calibrate_layers(const struct observed_model *observed, struct texts texts, const char *path);

/* Returns the contents of such a file, indexed by each matrix's `number`. The result points into
 * the file. The layout does not depend on tiles or bit widths, so `plan` may be any calibrated int4
 * plan of the same model. */
const struct calibrated *read_calibrated(const struct plan *plan, const struct file *file);

#endif
