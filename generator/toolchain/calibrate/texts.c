/* Produces the calibration texts. A model that samples from its own distribution writes text like
 * that which it was trained on, so calibration needs no data set. Each text is given only a short
 * beginning, which makes the texts cover prose, code and conversation. Sampling is seeded by the
 * text's index, so the texts are always the same. */
#include "calibrate.h"

#include "../../import/chat/chat.h"

#include <stdlib.h>

/* The most memory for the states of the sequences that are generated in one batch. The size of a
 * batch does not change any token. */
enum { MOST_STATE_BYTES = 384 << 20 };

/* How a generated text begins: with one of `starters`, with one of `questions` as a user's turn,
 * with a random token, or with the start of a user's turn, which the model then writes itself. A
 * model without a chat template gets a starter in place of either kind of turn. */
enum kind { KIND_STARTER, KIND_QUESTION, KIND_RANDOM_TOKEN, KIND_OPEN_TURN };

static const char *const starters[] = {
    "The",        "import ",        "It was",        "#include <", "In 19", "function ",
    "Abstract\n", "{\n  \"",        "\"I",           "def ",       "# ",    "public class ",
    "Chapter ",   "<!DOCTYPE html", "Problem: Find", "SELECT "};

static const char *const questions[] = {
    "Write a short Python program, and explain it.",
    "Tell me a story.",
    "Pose a hard word problem, and solve it step by step.",
    "Explain something from science.",
    "Write an email to a colleague.",
    "Give me some advice, as a list.",
    "Translate a few sentences into Spanish, German and French.",
    "Hi! What can you do?",
    "Describe a historical event.",
    "Show me an example of JSON, and a function that reads it."};

static struct ng_buffer encode_all(const struct model *model, const char *text) {
  struct ng_buffer all = {0};
  struct ng_passage passage = ng_with_specials(text);
  ng_encode(model->tokenizer, &passage, 1, &all);
  if (all.failed)
    fail("out of memory");
  return all;
}

/* Tokenises `text` into `ids`, cut off after `room` ids. Returns how many ids it stored. */
static size_t encode(const struct model *model, const char *text, int32_t *ids, size_t room) {
  struct ng_buffer all = encode_all(model, text);
  size_t count = smaller(all.size / sizeof *ids, room);
  if (count)
    memcpy(ids, all.data, count * sizeof *ids);
  free(all.data);
  return count;
}

/* Stores the beginning-of-sequence token, if the model has one. Returns the number of ids
 * stored. */
static size_t add_bos(const struct model *model, int32_t *ids) {
  if (!model->tokenizer || model->tokenizer->bos < 0)
    return 0;
  *ids = model->tokenizer->bos;
  return 1;
}

/* Stores the beginning of text number `index`, and returns its number of ids, which is at least
 * one. */
static size_t start_text(const struct model *model, size_t index, int32_t *ids) {
  enum kind kind = index % TEXT_KINDS;
  size_t turn = index / TEXT_KINDS, count = 0;
  if (model->chat && (kind == KIND_QUESTION || kind == KIND_OPEN_TURN)) {
    const char *question = kind == KIND_QUESTION ? questions[turn % COUNT(questions)] : NULL;
    /* Every real request starts with the chat format's preamble, such as a default system message.
     * So the questions do too, unless that would take more than half of the text. */
    count = encode(model, calibration_prompt(model->chat, question, question), ids, model->context);
    if (count > model->context / 2)
      count = encode(model, calibration_prompt(model->chat, question, false), ids, model->context);
  }
  if (count)
    return count;
  count = add_bos(model, ids);
  if (model->tokenizer && kind != KIND_RANDOM_TOKEN) {
    const char *starter = starters[(turn + kind) % COUNT(starters)];
    count += encode(model, starter, ids + count, model->context - count);
  }
  size_t tokens = model->tokenizer ? model->tokenizer->count : model->vocabulary;
  if (count < model->context && (!count || kind == KIND_RANDOM_TOKEN))
    ids[count++] = (int32_t)(seed_for(index, "token") % smaller(tokens, model->vocabulary));
  return count;
}

/* A batch of texts that the model is generating together. */
struct generation {
  const struct observed_model *observed;
  /* The index of the batch's first text, and the position of the token to sample next. */
  size_t first, position;
  int32_t *ids;
  const size_t *given; /* for each text, how many of its first tokens are fixed already */
  float *logits;
};

static void sample_tokens(const void *context, size_t first, size_t end, size_t thread) {
  const struct generation *job = context;
  const struct model *model = job->observed->plan->model;
  (void)thread;
  for (size_t row = first, text = job->first + first; row < end; row++, text++)
    if (job->position >= job->given[text])
      job->ids[text * model->context + job->position] = job->observed->library->sample(
          job->observed->machine.kernels, job->logits + row * model->vocabulary, text,
          job->position);
}

static void generate_batch(struct generation *job, size_t count, size_t total) {
  const struct ng_machine *machine = &job->observed->machine;
  size_t length = job->observed->plan->model->context;
  struct ng_segment segments[NG_MAX_KEPT];
  size_t state_bytes = job->observed->plan->state_bytes;
  /* The states are one large block, which free() returns to the system. */
  char *states = allocate_temporary(count, state_bytes);
  for (size_t i = 0; i < count; i++)
    segments[i] = (struct ng_segment){(void *)(states + i * state_bytes), .count = 1, .kept = 1};
  for (job->position = 1; job->position < length; job->position++) {
    show_bar("tokens generated for calibration", job->first * length + job->position * count,
             total * length);
    for (size_t i = 0; i < count; i++)
      segments[i].ids = &job->ids[(job->first + i) * length + job->position - 1];
    machine->kernels->feed_together(machine, segments, count);
    machine->kernels->logits(machine, 0, count, job->logits);
    ng_pool_run(machine->pool, sample_tokens, job, count, 1);
  }
  free(states);
}

/* Cuts the user's sample into texts, and stores the length of each in `given`. A sample that is
 * longer than all the texts together is sampled at even intervals. Texts that the sample does not
 * reach keep a `given` of 0. */
static void cut_sample(const struct model *model, const char *sample, struct texts texts,
                       size_t *given) {
  struct ng_buffer all = encode_all(model, sample);
  size_t total = all.size / sizeof(int32_t), at = 0;
  for (size_t i = 0; i < texts.count && at < total; i++) {
    int32_t *ids = texts.ids + i * texts.length;
    size_t begun = add_bos(model, ids), taken = smaller(texts.length - begun, total - at);
    memcpy(ids + begun, (const int32_t *)all.data + at, taken * sizeof *ids);
    given[i] = begun + taken;
    at = larger(at + taken, total / texts.count * (i + 1));
  }
  free(all.data);
}

struct texts gather_texts(const struct observed_model *observed, const char *sample, size_t count) {
  const struct model *model = observed->plan->model;
  struct texts texts = {count, model->context,
                        .ids = allocate(count * model->context, sizeof(int32_t))};
  size_t *given = allocate_temporary(count, sizeof *given);
  size_t most = smaller(larger(MOST_STATE_BYTES / observed->plan->state_bytes, 1), NG_MAX_KEPT);
  struct generation job = {observed, .ids = texts.ids, .given = given,
                           .logits = allocate_temporary(most * model->vocabulary, sizeof(float))};
  if (sample)
    cut_sample(model, sample, texts, given);
  for (size_t i = 0; i < count; i++)
    if (!given[i])
      given[i] = start_text(model, i, texts.ids + i * texts.length);
  while (job.first < count && given[job.first] == texts.length)
    job.first++;
  *observed->observer = (struct ng_observer){.end_layer = model->layers};
  for (size_t batch_size = 0; job.first < count; job.first += batch_size) {
    size_t left = count - job.first, batches = round_up(left, most) / most;
    batch_size = round_up(left, batches) / batches;
    generate_batch(&job, batch_size, count);
  }
  free(job.logits);
  free(given);
  return texts;
}

void save_texts(const struct model *model, struct texts texts, const char *path) {
  FILE *stream = create_file(path);
  for (size_t i = 0; i < texts.count * texts.length; i++) {
    size_t size = 0;
    const char *spelling = ng_spelling(model->tokenizer, texts.ids[i], &size);
    write_bytes(stream, path, spelling, size);
    if ((i + 1) % texts.length == 0)
      write_bytes(stream, path, "\n\n", 2);
  }
  close_file(stream, path);
}
