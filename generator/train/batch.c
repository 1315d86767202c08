/* Turns pairs into token ids, and runs them. */
#include "training.h"

#include <stdlib.h>
#include <string.h>

/* The tape takes memory for every token that runs forwards before any runs backwards. So a batch
 * with more tokens than this, not counting a shared prefix twice, runs in several parts. */
enum { MOST_TOKENS = 384 };

/* Returns the index of the answer's first token. */
static size_t encode(const struct batch *batch, const struct pair *pair, const char *text,
                     const char *calls, struct ng_buffer *ids) {
  const struct library *library = &batch->network->library;
  size_t answer = 0;
  ng_buffer_clear(ids);
  if (batch->network->encode_example(library->session, pair->messages.data, text, calls, ids,
                                     &answer))
    fail("%s:%zu: %s", batch->dataset->path, pair->line, library->error(library->session));
  return answer;
}

static bool add_ids(struct batch *batch, size_t answer, size_t count, bool is_avoided) {
  struct ng_buffer *probabilities = &batch->probabilities[batch->count];
  if (count > batch->network->plan->model->context)
    return false;
  if (!ng_buffer_reserve(probabilities, count * sizeof(float)))
    fail("out of memory");
  batch->examples[batch->count] =
      (struct ng_example){batch->ids[batch->count].data, count, answer, .is_avoided = is_avoided,
                          .probabilities = probabilities->data};
  batch->count++;
  return true;
}

bool add_answer(struct batch *batch, const struct pair *pair) {
  struct ng_buffer *ids = &batch->ids[batch->count];
  size_t answer = encode(batch, pair, ng_buffer_text(&pair->text, ""), pair->calls.data, ids);
  return add_ids(batch, answer, ids->size / sizeof(int32_t), false);
}

/* The decision is where an answer with a call first differs from one in words. */
bool add_decision(struct batch *batch, const struct pair *pair, bool is_avoided) {
  struct ng_buffer words = {0}, *call = &batch->ids[batch->count];
  encode(batch, pair, REFUSAL, "[]", &words);
  size_t at = encode(batch, pair, "", batch->dataset->some_calls, call);
  while (((const int32_t *)words.data)[at] == ((const int32_t *)call->data)[at])
    at++;
  free(words.data);
  return add_ids(batch, at, at + 1, is_avoided);
}

static size_t unshared_tokens(const struct ng_example *example, const struct ng_example *first) {
  size_t same = 0;
  while (same < smaller(example->answer, first->answer) && example->ids[same] == first->ids[same])
    same++;
  return example->count - same;
}

void run_batch(struct batch *batch, bool learns) {
  struct ng_example *first = batch->examples, *end = first + batch->count;
  size_t answer_tokens = 0;
  for (const struct ng_example *example = first; example < end; example++)
    answer_tokens += example->count - example->answer;
  for (struct ng_example *example = first; example < end; example++)
    example->weight = 1 / (float)answer_tokens;
  for (struct ng_example *next = first; first < end; first = next) {
    size_t tokens = first->count - first->answer;
    for (next++; next < end && (tokens += unshared_tokens(next, first)) <= MOST_TOKENS;)
      next++;
    batch->network->run_examples(first, (size_t)(next - first), learns);
  }
}

void free_batch(struct batch *batch) {
  for (size_t i = 0; i < NG_MAX_EXAMPLES; i++)
    NG_FREE(batch->ids[i].data, batch->probabilities[i].data);
}

void check_pairs(const struct dataset *dataset, const struct network *network) {
  struct batch batch = {dataset, .network = network};
  struct pair pair = {0};
  for (size_t i = 0, count = dataset->training.count; i < count + dataset->held_out.count; i++) {
    read_pair(i < count ? &dataset->training : &dataset->held_out, i < count ? i : i - count,
              &pair);
    if (!add_answer(&batch, &pair) && pair.line)
      fail("%s:%zu: this example has %zu tokens, and the limit for this model is %zu",
           dataset->path, pair.line, batch.ids->size / sizeof(int32_t),
           network->plan->model->context);
    batch.count = 0;
  }
  free_pair(&pair);
  free_batch(&batch);
}
