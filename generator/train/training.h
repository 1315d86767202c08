/* A run of training: the loop over the examples, and what measures and saves its progress. */
#ifndef TRAIN_TRAINING_H
#define TRAIN_TRAINING_H

#include "dataset.h"
#include "network.h"

/* All that a run must remember besides the adapter and its momenta. */
struct progress {
  uint64_t step;                   /* the steps that are done */
  uint64_t best_epoch, best_right; /* the epoch to keep, from 1, and its held-out score */
  uint64_t most_right;             /* the highest score of any epoch */
  double loss, tokens;             /* summed over this epoch's answers so far */
};

struct training {
  const struct dataset *dataset;
  struct network *network;
  uint64_t seed;
  size_t epochs;
  /* The file that lets a run resume, and a hash of all the inputs, which that file must match. */
  const char *checkpoint, *stamp;
  struct progress progress;
  float *best; /* the adapter's values after `best_epoch` */
  /* The tokens that this process has trained on, and the seconds that they took. */
  size_t tokens;
  double seconds;
};

/* loop.c: returns the number of epochs that suits a dataset. */
size_t usual_epochs(const struct dataset *dataset);

/* loop.c: trains from the start or from the checkpoint, and leaves the best values in the adapter.
 */
void train(struct training *training);

/* checkpoint.c: replaces the checkpoint file, and restores a run from it. Loading returns false if
 * there is no whole checkpoint of this same run. */
void save_checkpoint(const struct training *training);
bool load_checkpoint(struct training *training);

/* batch.c encodes pairs, and runs them through the network together. */

/* Starts as all zero but for its first two fields, and can be used again once its `count` is set to
 * 0. */
struct batch {
  const struct dataset *dataset;
  const struct network *network;
  struct ng_example examples[NG_MAX_EXAMPLES];
  struct ng_buffer ids[NG_MAX_EXAMPLES], probabilities[NG_MAX_EXAMPLES];
  size_t count;
};

/* Adds a pair to the batch. Returns false, and adds nothing, if it is longer than the context.
 * Fails, with the pair's line, if the chat template cannot show it. */
bool add_answer(struct batch *batch, const struct pair *pair);

/* Adds the pair's prompt, with an answer of one token: that with which the model starts a call. The
 * dataset must have calls.
 * With `is_avoided`, the model learns not to write that token. */
bool add_decision(struct batch *batch, const struct pair *pair, bool is_avoided);

/* Scores the batch. If `learns`, also adds up the gradient of its mean loss for a token. */
void run_batch(struct batch *batch, bool learns);

void free_batch(struct batch *batch);

/* Fails at the first line that is too long, or that the chat template cannot show. */
void check_pairs(const struct dataset *dataset, const struct network *network);

/* held_out.c measures the adapter on the held-out pairs. */

struct held_out_score {
  size_t total;
  size_t right; /* the answers of which greedy decoding would get every token */
  double loss;  /* the mean for a token */
};

/* Scores the user's own pairs. The built-in requests are easy, and would hide a change in those. */
struct held_out_score score_held_out(const struct dataset *dataset, const struct network *network);

/* Returns the `min_confidence` that best tells the held-out requests that need a call from those
 * that need none. The dataset must have calls. */
double fit_min_confidence(const struct dataset *dataset, const struct network *network);

/* Returns the sum of an example's losses, once it has been run. */
double loss_of(const struct ng_example *example);

#define SYSTEM_FILE "system.txt"

/* result.c: returns the text of a spec that builds the trained model from the folder of the
 * result. `min_confidence` is negative if there is none to set. */
const char *trained_spec(const struct spec *spec, const struct model *model, double min_confidence);

#endif
