/* The training loop, and its recipe.
 *
 * An epoch takes every training pair (one prompt and its answer) once, and a share of the built-in
 * requests that need no call, in a random order. What a step trains on follows from the seed and
 * the step's number alone, and the recipe's arithmetic uses no function that C libraries round
 * differently. A run therefore gives the same bytes on any machine, however often it is
 * interrupted. */
#include "training.h"

#include "../../runtime/support/system.h"
#include "random.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH = 4, CALLS_PER_UNRELATED = 3, SECONDS_BETWEEN_CHECKPOINTS = 30 };

#define LEARNING_RATE 4e-4
#define MOMENTUM 0.9F
#define MAX_NORM 1.0F
#define WARM_UP 0.05 /* the share of the steps over which the learning rate rises */

/* The keys of the random numbers, under the seed. */
enum { KEY_OF_ORDER, KEY_OF_UNRELATED, KEY_OF_VARIATION };

static size_t unrelated_per_epoch(const struct dataset *dataset) {
  return dataset->unrelated_count ? dataset->calling / CALLS_PER_UNRELATED + 1 : 0;
}

static size_t epoch_size(const struct dataset *dataset) {
  return dataset->training.count + unrelated_per_epoch(dataset);
}

static size_t steps_per_epoch(const struct dataset *dataset) {
  return round_up(epoch_size(dataset), BATCH) / BATCH;
}

size_t usual_epochs(const struct dataset *dataset) {
  enum { PAIRS = 2400, LEAST = 2, MOST = 12 };
  return smaller(larger(PAIRS / dataset->training.count, LEAST), MOST);
}

/* Adds the item that has this index in an epoch's order. The built-in requests go on from one epoch
 * to the next, so that the model sees as many different ones as it can. If the user's examples
 * answer in words, these teach only not to call, and leave the words to those examples. */
static void add_item(const struct training *training, size_t epoch, size_t index,
                     struct batch *batch, struct pair *pair) {
  const struct dataset *dataset = training->dataset;
  size_t size = epoch_size(dataset), count = dataset->training.count;
  size_t item = permute(random_at(random_at(training->seed, KEY_OF_ORDER), epoch), index, size);
  uint64_t key = random_at(random_at(training->seed, KEY_OF_VARIATION), epoch * size + item);
  if (item >= count) {
    size_t drawn = (epoch * unrelated_per_epoch(dataset) + item - count) % dataset->unrelated_count;
    drawn = permute(random_at(training->seed, KEY_OF_UNRELATED), drawn, dataset->unrelated_count);
    make_unrelated(dataset, dataset->unrelated[drawn], key, pair);
    if (dataset->opening_texts >= ENOUGH_TEXTS)
      add_decision(batch, pair, true);
    else
      add_answer(batch, pair);
    return;
  }
  read_pair(&dataset->training, item, pair);
  if (swap_values(dataset, key, pair) && add_answer(batch, pair))
    return;
  read_pair(&dataset->training, item, pair);
  add_answer(batch, pair);
}

/* The learning rate rises over the first steps, and then falls in a straight line to zero. */
static struct ng_update update_for(uint64_t step, size_t steps) {
  double done = ((double)step + 0.5) / (double)steps;
  double rate = LEARNING_RATE * fmin(done / WARM_UP, (1 - done) / (1 - WARM_UP));
  return (struct ng_update){(float)rate, MOMENTUM, MAX_NORM};
}

static void take_step(struct training *training, struct batch *batch, struct pair *pair) {
  const struct dataset *dataset = training->dataset;
  struct progress *progress = &training->progress;
  size_t steps = steps_per_epoch(dataset), first = progress->step % steps * BATCH;
  double start = ng_seconds();
  batch->count = 0;
  for (size_t i = first; i < smaller(first + BATCH, epoch_size(dataset)); i++)
    add_item(training, progress->step / steps, i, batch, pair);
  run_batch(batch, true);
  struct ng_update update = update_for(progress->step++, steps * training->epochs);
  if (!isfinite(training->network->update_adapter(&update)))
    fail("training has diverged at step %zu; try another --seed", (size_t)progress->step);
  for (const struct ng_example *example = batch->examples; example < batch->examples + batch->count;
       example++) {
    progress->loss += loss_of(example);
    progress->tokens += (double)(example->count - example->answer);
    training->tokens += example->count;
  }
  training->seconds += ng_seconds() - start;
}

/* A later epoch has learnt more, and the held-out set is small. So an earlier epoch is kept only if
 * its score is higher by more than chance explains, which is taken as the standard error. */
static void finish_epoch(struct training *training, size_t epoch, const char *left) {
  struct progress *progress = &training->progress;
  struct held_out_score score = score_held_out(training->dataset, training->network);
  size_t total = score.total;
  progress->most_right = larger(progress->most_right, score.right);
  uint64_t behind = progress->most_right - score.right;
  if (behind * behind * total <= progress->most_right * (total - progress->most_right + 1)) {
    progress->best_epoch = epoch;
    progress->best_right = score.right;
    memcpy(training->best, training->network->adapter.values,
           training->network->size * sizeof(float));
  }
  notify("epoch %zu of %zu: loss %.3f; held out: loss %.3f, %zu of %zu right%s", epoch,
         training->epochs, progress->loss / progress->tokens, score.loss, score.right, total,
         epoch < training->epochs ? left : "");
  progress->loss = progress->tokens = 0;
}

void train(struct training *training) {
  struct network *network = training->network;
  struct progress *state = &training->progress;
  struct batch batch = {training->dataset, .network = network};
  struct pair pair = {0};
  size_t steps = steps_per_epoch(training->dataset), all = steps * training->epochs;
  training->best = allocate_temporary(network->size, sizeof(float));
  seed_adapter(network, training->seed);
  if (load_checkpoint(training))
    notify("resuming at step %zu of %zu", (size_t)state->step, all);
  reload_adapter(network);
  double start = ng_seconds(), saved = start;
  for (uint64_t first = state->step; state->step < all;) {
    char left[64], line[192]; /* not allocated, since nothing would free them */
    take_step(training, &batch, &pair);
    size_t epoch = (state->step - 1) / steps + 1;
    size_t seconds = (size_t)((ng_seconds() - start) * (double)(all - state->step) /
                              (double)(state->step - first));
    snprintf(left, sizeof left, "; %zu min %02zu s left", seconds / 60, seconds % 60);
    snprintf(line, sizeof line, "epoch %zu of %zu, step %zu of %zu: loss %.3f%s", epoch,
             training->epochs, (size_t)state->step, all, state->loss / state->tokens, left);
    progress(line);
    if (state->step % steps == 0)
      finish_epoch(training, epoch, left);
    if (state->step < all &&
        (state->step % steps == 0 || ng_seconds() - saved > SECONDS_BETWEEN_CHECKPOINTS)) {
      save_checkpoint(training);
      saved = ng_seconds();
    }
  }
  if (state->best_epoch < training->epochs)
    notify("keeping epoch %zu, since later ones did worse on the held-out examples",
           (size_t)state->best_epoch);
  memcpy(network->adapter.values, training->best, network->size * sizeof(float));
  reload_adapter(network);
  free(training->best);
  free_pair(&pair);
  free_batch(&batch);
}
