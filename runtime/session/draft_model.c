/* The drafts of a draft model; see draft_model.h. All times here are in passes: multiples of the
 * time of the main model's pass without drafts. */
#include "draft_model.h"

#include "../model/draft.h"
#include "../support/system.h"
#include "batch.h"
#include "sample.h"

/* The most missed tokens that each thread reads in one step, so that the answer never stalls. */
enum { CHUNK_PER_THREAD = 64 };

/* A pass of this many tokens or more says what one more token costs. */
enum { LEAST_BATCH = 4 };

/* The chance that is assumed for a token that has yet to be drafted. It is above the usual
 * acceptance rate, because a token that turns out doubtful need not be fed. */
static const float hoped_chance = 0.8F;
/* The tokens a pass that the draft model is assumed to give, until it has been tried. */
static const float first_rate = 1.3F;
/* What the draft model may waste: this share of each step that has no better draft, and `reserve`
 * passes at a stretch. */
static const float allowance = 0.02F, reserve = 1;

/* Every cost is measured against a pass without drafts, so there must be one now and then. It
 * gains this many tokens of worth with each step, until it takes a doubtful draft's turn. */
static const float worth_of_timing = 0.01F;

/* The draft model runs only while its `credit` covers the cost of reading the tokens that it has
 * missed. The credit gains the time that its drafts save, and loses the time that it takes, so a
 * model that does not pay soon rests, and is tried again out of the allowance.
 *
 * While it waits, the credit also gains what its drafts would have saved. A long prompt is thus
 * read only once the answer has gone on for long enough to have paid for that. */
struct ng_model_drafter {
  ng_session session;
  struct ng_sequence sequence;
  float step_cost, token_cost; /* of a pass with one token, and of each further token */
  float tokens, time;          /* moving averages over the steps in which it drafted */
  float credit;
  size_t untimed; /* the steps in a row whose passes had drafts */
};

/* A draft's worth: how many of its tokens to feed, and the tokens and the time that the pass is
 * then expected to give and take. */
struct prospect {
  size_t count;
  float tokens, time;
};

/* For one token; without the LM head, which a prompt's tokens skip, unless `with_head` is set. */
static float multiply_adds(const ng_description *model, bool with_head) {
  float sum = with_head ? 0 : -(float)model->vocabulary * (float)model->width;
  for (size_t i = 0; i < model->parts; i++)
    sum += (float)model->costs[i].multiply_adds;
  return sum;
}

bool ng_open_draft_model(struct ng_drafter *drafter, const ng_session *session) {
  struct ng_model_drafter *model = drafter->model = calloc(1, sizeof *model);
  if (!model)
    return false;
  struct ng_machine *machine = &model->session.machine;
  model->session.draft_model = &ng_draft_model;
  model->session.memory =
      ng_allocate_state(ng_draft_model.state_bytes + ng_draft_model.work_bytes, &machine->state);
  if (!model->session.memory)
    return false;
  machine->kernels = ng_draft_model_kernels(&(const char *){NULL});
  machine->final_rows = (char *)session->machine.state + ng_final_rows_at;
  machine->work = (char *)machine->state + ng_draft_model.state_bytes;
  float whole = multiply_adds(&ng_model.description, true);
  model->step_cost = multiply_adds(&ng_draft_model.description, true) / whole;
  model->token_cost =
      multiply_adds(&ng_draft_model.description, false) / whole * (drafter->costs[1] - 1);
  model->tokens = first_rate;
  model->time = 1;
  model->credit = reserve;
  for (size_t i = 0; i < NG_CONFIDENCES; i++)
    drafter->acceptance[NG_DRAFT_KINDS + i] = ((float)i + 1) / (NG_CONFIDENCES + 0.25F);
  return ng_open_sequence(&model->sequence, &model->session);
}

void ng_close_draft_model(struct ng_drafter *drafter) {
  struct ng_model_drafter *model = drafter->model;
  if (!model)
    return;
  ng_close_sequence(&model->sequence);
  NG_FREE(model->session.memory, model);
}

void ng_bake_draft_model(struct ng_drafter *drafter, const struct ng_sequence *prefix,
                         struct ng_buffer *parts) {
  struct ng_model_drafter *model = drafter->model;
  model->session.machine.pool = prefix->session->machine.pool;
  ng_advance(&model->sequence, prefix->log.data, ng_count(&prefix->log), NULL, 0);
  ng_bake_prefix(&model->sequence, parts);
}

static float cost_of_reading(const struct ng_model_drafter *model, size_t tokens) {
  return model->token_cost * (float)tokens;
}

/* Moves the draft model's cursor to before the last token of the context, without computing
 * anything, and returns how many tokens it has missed. Credit that was saved up for tokens that are
 * no longer there is lost. A model that does not pay keeps it, since the allowance is all that it
 * has, and it might otherwise never be tried again. */
static size_t follow_context(struct ng_model_drafter *model, const struct ng_sampler *sampler) {
  struct ng_sequence *sequence = &model->sequence;
  const int32_t *ids = sampler->context.data, *logged = sequence->log.data;
  size_t end = ng_count(&sampler->context) - 1, same = 0;
  while (same < smaller(end, ng_count(&sequence->log)) && logged[same] == ids[same])
    same++;
  ng_seek(sequence, 0);
  ng_extend(sequence, ids, end);
  size_t cached = ng_count_cached(sequence);
  float most = reserve + cost_of_reading(model, same - smaller(same, cached));
  if (model->credit > most && model->tokens > model->time)
    model->credit = most;
  if (cached < sampler->answer_start)
    ng_expect_return(sequence, NG_PROMPT_SNAPSHOT,
                     sampler->answer_start - smaller(sampler->answer_start, NG_MAX_KEPT));
  return end - cached;
}

/* Learns from a pass of the draft model that began at `start`, and had `further` tokens after its
 * first. Returns the time that such a pass takes on average, which unlike the time that it took is
 * safe from a preempted thread. */
static float time_pass(struct ng_drafter *drafter, size_t further, double start) {
  struct ng_model_drafter *model = drafter->model;
  float taken = (float)(ng_seconds() - start) / drafter->seconds;
  if (further + 1 < LEAST_BATCH)
    ng_learn_cost(&model->step_cost, taken - cost_of_reading(model, further), taken / 2);
  else
    ng_learn_cost(&model->token_cost, (taken - model->step_cost) / (float)further,
                  taken / (float)further / LEAST_BATCH);
  return model->step_cost + cost_of_reading(model, further);
}

/* Reads the next `count` of the tokens that the draft model has missed, and returns the time. */
static float catch_up(struct ng_drafter *drafter, size_t count) {
  struct ng_sequence *sequence = &drafter->model->sequence;
  double start = ng_seconds();
  ng_seek(sequence, ng_count_cached(sequence) + count);
  ng_advance(sequence, NULL, 0, NULL, 0);
  return time_pass(drafter, count - 1, start);
}

/* Returns the token that the sampler would choose from the draft model's logits, and stores its
 * probability. A sampled token is drawn with the very random number that the sampler will use, so
 * two models that agree on the probabilities agree on the token. */
static int32_t choose(const struct ng_model_drafter *model, struct ng_sampler *sampler,
                      float *probability) {
  const struct ng_kernels *kernels = model->session.machine.kernels;
  const ng_sampling *sampling = &sampler->query->sampling;
  size_t position = ng_position(&model->session), size = ng_model.description.vocabulary;
  float *logits = sampler->logits;
  ng_penalise(logits, sampling, model->sequence.log.data, position,
              position - sampler->answer_start, sampler->weights);
  int32_t id = kernels->likeliest(logits);
  if (sampler->options->temperature != 0)
    id = ng_sample(memcpy(sampler->weights, logits, size * sizeof *logits), size, id,
                   sampler->options, sampling->min_p, position, sampler->candidates);
  *probability = kernels->probability(logits, id);
  return id;
}

static uint8_t kind_of(float probability) {
  size_t rank = probability > 0 ? (size_t)(probability * NG_CONFIDENCES) : 0;
  return (uint8_t)(NG_DRAFT_KINDS + smaller(rank, NG_CONFIDENCES - 1));
}

/* How many more tokens a pass gives than its time would at this rate. */
static float surplus(struct prospect prospect, float rate) {
  return prospect.tokens - rate * prospect.time;
}

/* Returns the prospect of feeding the first `count` tokens of the draft. Stores the chance that all
 * of them are accepted. */
static struct prospect foresee(const struct ng_drafter *drafter, size_t count, float *chance) {
  struct prospect prospect = {count, 1, drafter->costs[count]};
  *chance = 1;
  for (size_t i = 0; i < count; i++)
    prospect.tokens += *chance *= drafter->acceptance[drafter->draft.kinds[i]];
  return prospect;
}

/* Whether drafting on, up to `most` tokens in all, may give a larger surplus than `best`. */
static bool may_gain(const struct ng_drafter *drafter, float best, float rate, size_t most) {
  float chance = 0, steps = 0;
  struct prospect hoped = foresee(drafter, drafter->draft.count, &chance);
  while (hoped.count < most) {
    hoped.tokens += chance *= hoped_chance;
    steps += drafter->model->step_cost;
    hoped.time = drafter->costs[++hoped.count] + steps;
    if (surplus(hoped, rate) > best)
      return true;
  }
  return false;
}

/* Replaces the draft by the draft model's, and returns its best prospect. `rate` is the tokens a
 * pass that time is worth. The time of drafting is added to `spent`. The main model's logits have
 * all been used by now, so their buffer serves the draft model. */
static struct prospect write_draft(struct ng_drafter *drafter, struct ng_sampler *sampler,
                                   size_t most, float rate, float *spent) {
  struct ng_proposal *draft = &drafter->draft;
  struct ng_sequence *sequence = &drafter->model->sequence;
  const struct ng_matcher_state before = sampler->stream.matcher.now;
  int32_t id = ((const int32_t *)sampler->context.data)[ng_count(&sampler->context) - 1];
  float probability = 0, chance = 0;
  struct prospect best = foresee(drafter, 0, &chance);
  float highest = surplus(best, rate) + worth_of_timing * (float)drafter->model->untimed;
  draft->count = 0;
  do {
    size_t missed = ng_position(sequence->session) - ng_count_cached(sequence);
    double start = ng_seconds();
    ng_advance(sequence, &id, 1, sampler->logits, 1);
    id = choose(drafter->model, sampler, &probability);
    *spent += time_pass(drafter, missed, start);
    if (!ng_may_follow(sampler, id))
      break;
    draft->ids[draft->count] = id;
    draft->kinds[draft->count++] = kind_of(probability);
    struct prospect whole = foresee(drafter, draft->count, &chance);
    if (surplus(whole, rate) > highest)
      highest = surplus(best = whole, rate);
  } while (may_gain(drafter, highest, rate, most));
  sampler->stream.matcher.now = before;
  if (ng_final_rows_at) /* the drafts were fed with guessed rows, and the true ones will follow */
    ng_cut_sequence(&drafter->model->sequence, ng_count(&sampler->context));
  return best;
}

/* Drafts in place of the draft that has the prospect `other`, and returns how many tokens to feed.
 * Reading the `missed` tokens counts against the draft model's rate, but only as many as one step
 * can give, since a prompt is read just once. */
static size_t compete(struct ng_drafter *drafter, struct ng_sampler *sampler, size_t most,
                      struct prospect other, size_t missed) {
  struct ng_model_drafter *model = drafter->model;
  float other_rate = other.tokens / other.time, rate = model->tokens / model->time, spent = 0;
  rate = rate > other_rate ? rate : other_rate;
  drafter->passed_over = drafter->draft;
  struct prospect best = write_draft(drafter, sampler, most, rate, &spent);
  if (surplus(other, rate) > surplus(best, rate)) {
    struct ng_proposal own = drafter->draft;
    drafter->draft = drafter->passed_over;
    drafter->passed_over = own;
    best = other;
  }
  model->untimed = best.count ? model->untimed + 1 : 0;
  model->credit += best.tokens / other_rate - best.time - spent;
  spent -= cost_of_reading(model, missed - smaller(missed, NG_MAX_KEPT));
  model->tokens += (best.tokens - model->tokens) / 16;
  model->time += (best.time + spent - model->time) / 16;
  return best.count;
}

/* Whether the model has computed every token of the context but the last. */
static bool has_final_rows(const struct ng_sampler *sampler) {
  return ng_count(&sampler->sequence->pending) == 1 &&
         sampler->sequence->computed.position >= ng_position(sampler->sequence->session);
}

size_t ng_improve_draft(struct ng_drafter *drafter, struct ng_sampler *sampler, size_t count,
                        size_t most) {
  struct ng_model_drafter *model = drafter->model;
  struct ng_machine *machine = &model->session.machine;
  const ng_session *session = sampler->sequence->session;
  most = smaller(most, sampler->query->speculate);
  drafter->passed_over.count = 0;
  machine->pool = session->shared_rows ? NULL : ng_borrow_pool(&session->machine);
  if (!most || drafter->seconds == 0 || !machine->pool || sampler->context.failed ||
      (ng_final_rows_at && !has_final_rows(sampler)))
    return count;
  struct prospect other = foresee(drafter, count, &(float){0});
  size_t missed = follow_context(model, sampler);
  size_t chunk = CHUNK_PER_THREAD * ng_pool_threads(machine->pool);
  float saving = other.time - other.tokens * model->time / model->tokens;
  if (count && saving <= 0)
    return count;
  model->credit += allowance * other.time;
  if (model->credit < cost_of_reading(model, missed) + (saving > 0 ? 0 : model->step_cost)) {
    model->credit += saving > 0 ? saving : 0;
    return count;
  }
  if (missed <= chunk)
    return compete(drafter, sampler, most, other, missed);
  model->credit += (saving > 0 ? saving : 0) - catch_up(drafter, chunk);
  return count;
}
