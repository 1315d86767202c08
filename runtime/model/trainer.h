/* The interface through which `needlegen train` fine-tunes a model with LoRA.
 *
 * The generator builds the model as a shared library with this interface, and loads it
 * (generator/train/network.c). The library's layers are the usual generated ones, but the kernels
 * that they call also record a tape for backpropagation (templates/train/). Every result has the
 * same bits with any instruction set and any number of threads. Nothing that is built for a user
 * contains this interface. */
#ifndef NG_TRAINER_H
#define NG_TRAINER_H

#include "../support/buffer.h"
#include "interface.h"

enum { NG_MAX_PROJECTIONS = 3, NG_MAX_EXAMPLES = 8 };

/* A frozen matrix and its transpose, each by its offset in the packed weights and its kernel's
 * index in the plan. The matrix may stack several projections, such as q, k and v. Each projection
 * W of a layer is used as W + scale * B * A, where A and B are LoRA's factors. */
struct ng_frozen {
  size_t offset, kernel, transposed_offset, transposed_kernel;
  size_t columns;
  /* Its factors are `size` values of the adapter, from index `start` on. They begin with the A of
   * every projection, each [rank][columns]. */
  size_t start, size;
  struct ng_projection {
    size_t first_row, rows; /* within the matrix */
    size_t b_start;         /* the index of its B, which is stored transposed, as [rank][rows] */
  } projections[NG_MAX_PROJECTIONS];
  size_t count;
};

/* A LoRA adapter in training. The caller owns all of the arrays. */
struct ng_adapter {
  const struct ng_frozen *matrices; /* of the layers, in the order of their offsets */
  size_t count;
  struct ng_frozen head; /* the LM head, which has no factors */
  /* A multiple of 16. For any other rank, the spare rows of A and B start as zero, and stay so. */
  size_t rank;
  float scale;
  /* These four have the same length. `transposes` has each factor again, transposed and times
   * `scale`. `momenta` are the optimiser's decaying sums of the gradients. */
  float *values, *transposes, *gradients, *momenta;
};

/* One sequence of tokens to learn from or to score. The loss is the cross-entropy of its answer,
 * which is the tokens from index `answer` on. */
struct ng_example {
  const int32_t *ids;
  size_t count, answer;
  float weight; /* multiplies the loss of each token */
  /* The answer is one token that the model should not write, and the loss is -log(1 - p). */
  bool is_avoided;
  /* These two receive the probability of each token of the answer, and how many of those tokens
   * greedy decoding would get wrong. */
  float *probabilities;
  size_t misses;
};

/* The settings of one step of the optimiser, which is Muon. */
struct ng_update {
  float rate;     /* about the root mean square of the change in a factor's values */
  float momentum; /* the share of the momenta that a step keeps */
  float max_norm; /* a gradient with a larger norm is scaled down to this */
};

#pragma GCC visibility push(default)
/* Makes the session train this adapter; a process can train only one. Call it again after changing
 * the adapter's `values`. `resize` works as realloc does, but never returns NULL, and zeroes a
 * block that it makes anew. */
void ng_start_training(ng_session *session, const struct ng_adapter *adapter,
                       void *(*resize)(void *block, size_t bytes));

/* Runs up to NG_MAX_EXAMPLES examples through the model, and fills in their results. If `learns`,
 * it also adds the gradient of their loss to the adapter's. The start that all of their prompts
 * share is computed only once. */
void ng_run_examples(struct ng_example *examples, size_t count, bool learns);

/* Takes one step of the optimiser, and zeroes the gradients. Returns their norm before clipping. If
 * that is not finite, the adapter is ruined. */
float ng_update_adapter(const struct ng_update *update);

/* Appends to `ids` the prompt that a program makes of a JSON list of messages, and stores its
 * length in `answer`. Then appends the tokens that the model must choose for the program to answer
 * with `text` and `calls`, which is a JSON list. Returns a status. */
int ng_encode_example(ng_session *session, const char *messages, const char *text,
                      const char *calls, struct ng_buffer *ids, size_t *answer);
#pragma GCC visibility pop

#endif
