/* ng_ask: the one place where a request's options get their defaults and are checked. While a query
 * is answered, the conversation reads it in place of the session's own settings. */
#include "../support/system.h"
#include "conversation.h"

enum { MAX_PENALTY = 100 };

ng_sampling ng_advised_sampling(ng_options *options) {
  options->temperature = ng_language.temperature;
  options->top_k = ng_language.top_k;
  options->top_p = ng_language.top_p;
  return (ng_sampling){.min_p = ng_language.min_p, .repeat_penalty = ng_language.repeat_penalty};
}

ng_query ng_default_query(const ng_session *session) {
  const ng_query *own = &session->conversation->settings;
  ng_query query = {.options = {NG_DEFAULT_LIMIT, .seed = (uint64_t)(ng_seconds() * 1e9)},
                    .speculate = own->speculate,
                    .min_confidence = own->min_confidence,
                    .thinks = own->thinks};
  query.sampling = ng_advised_sampling(&query.options);
  query.sampling.repeat_penalty = NG_ADVISED_PENALTY;
  return query;
}

int ng_set_number(ng_session *session, ng_query *query, const char *name, double value) {
  const struct {
    const char *name;
    size_t *count;
    float *real; /* whose range ng_ask checks */
  } numbers[] = {{"max_tokens", &query->options.max_tokens, NULL},
                 {"top_k", &query->options.top_k, NULL},
                 {"speculate", &query->speculate, NULL},
                 {"temperature", NULL, &query->options.temperature},
                 {"top_p", NULL, &query->options.top_p},
                 {"min_p", NULL, &query->sampling.min_p},
                 {"repeat_penalty", NULL, &query->sampling.repeat_penalty},
                 {"presence_penalty", NULL, &query->sampling.presence_penalty},
                 {"frequency_penalty", NULL, &query->sampling.frequency_penalty},
                 {"min_confidence", NULL, &query->min_confidence}};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    int least = numbers[i].count == &query->options.max_tokens;
    if (strcmp(name, numbers[i].name) != 0)
      continue;
    if ((numbers[i].count || numbers[i].real == &query->sampling.repeat_penalty) &&
        !(value >= least))
      return ng_fail(session, NG_BAD_ARGUMENT, "%s must be %d or more", name, least);
    if (numbers[i].count)
      *numbers[i].count = value < INT32_MAX ? (size_t)value : INT32_MAX;
    if (numbers[i].real)
      *numbers[i].real = (float)value;
    return NG_OK;
  }
  return ng_fail(session, NG_BAD_ARGUMENT, "there is no option named '%.60s'", name);
}

void ng_set_tool_choice(ng_query *query, const char *choice) {
  bool none = strcmp(choice, "none") == 0;
  query->options.must_call = !none && strcmp(choice, "auto") != 0;
  query->options.one_call = query->options.must_call && strcmp(choice, "required") != 0;
  if (none || query->options.one_call)
    query->options.tools = none ? "" : choice;
}

static bool is_within(float value, float least, float most) {
  return value >= least && value <= most;
}

static int check_logit_options(ng_session *session, const ng_query *query) {
  if (query->top_logprobs > NG_MAX_TOP_LOGPROBS)
    return ng_fail(session, NG_BAD_ARGUMENT, "logprobs must be from 0 to %d", NG_MAX_TOP_LOGPROBS);
  if (query->logprobs && query->kind != NG_ASK_RAW && !ng_model.description.writes_text)
    return ng_fail(session, NG_UNSUPPORTED,
                   "logprobs are not supported: Needle answers with calls, and not with text");
  for (size_t i = 0; i < query->bias_count; i++) {
    ng_bias bias = query->logit_bias[i];
    if ((size_t)bias.id >= ng_model.description.vocabulary)
      return ng_fail(session, NG_BAD_ARGUMENT,
                     "logit_bias: '%ld' is not one of this model's token ids, from 0 to %zu",
                     (long)bias.id, ng_model.description.vocabulary - 1);
    if (!is_within(bias.bias, -NG_MAX_BIAS, NG_MAX_BIAS))
      return ng_fail(session, NG_BAD_ARGUMENT,
                     "logit_bias: that of %ld must be a number from -%d to %d", (long)bias.id,
                     NG_MAX_BIAS, NG_MAX_BIAS);
  }
  return NG_OK;
}

int ng_check_query(ng_session *session, const ng_query *query) {
  const ng_sampling *sampling = &query->sampling;

  if (!is_within(sampling->min_p, 0, 1))
    return ng_fail(session, NG_BAD_ARGUMENT, "min_p must be from 0 to 1");
  if (!is_within(sampling->repeat_penalty, 0, MAX_PENALTY))
    return ng_fail(session, NG_BAD_ARGUMENT, "the repeat penalty must be from 0 to %d",
                   MAX_PENALTY);
  if (!is_within(sampling->presence_penalty, -MAX_PENALTY, MAX_PENALTY) ||
      !is_within(sampling->frequency_penalty, -MAX_PENALTY, MAX_PENALTY))
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "the presence and frequency penalties must be from -%d to %d", MAX_PENALTY,
                   MAX_PENALTY);
  if (!is_within(query->min_confidence, 0, 1))
    return ng_fail(session, NG_BAD_ARGUMENT, "min_confidence must be from 0 to 1");
  if (!ng_model.description.thinks && !query->thinks != !session->conversation->settings.thinks)
    return ng_fail(session, NG_UNSUPPORTED,
                   "this model's chat template has no switch for thinking");
  for (size_t i = 0; i < query->stop_count; i++)
    if (i == NG_MAX_STOPS || !query->stop[i] || strlen(query->stop[i]) > NG_MAX_STOP_BYTES)
      return ng_fail(session, NG_BAD_ARGUMENT, "stop must be up to %d strings, of up to %d bytes",
                     NG_MAX_STOPS, NG_MAX_STOP_BYTES);
  return check_logit_options(session, query);
}

/* A string stands for its text. */
static int add_result(ng_session *session, const struct ng_json *result) {
  if (ng_is_text(result))
    return ng_add_result(session, result->text);
  struct ng_buffer json = {0};
  ng_json_write(&json, result);
  int status = json.failed ? ng_out_of_memory(session) : ng_add_result(session, json.data);
  free(json.data);
  return status;
}

static int answer_results(ng_session *session, const char *text, const ng_options *options) {
  bool joined = ng_model.description.joins_results;
  struct ng_json_document list = ng_json_parse(text ? text : "", text ? strlen(text) : 0);
  int status = NG_OK;
  if (!list.root || !list.root->first)
    status = ng_fail(session, NG_BAD_ARGUMENT, "each call needs a result, which must be JSON");
  else if (!joined)
    for (const struct ng_json *result = list.root->first; result && !status; result = result->next)
      status = add_result(session, result);
  ng_json_free(&list);
  if (status)
    return status;
  return joined ? ng_chat(session, text, options, NULL) : ng_reply(session, NULL, options, NULL);
}

static int take_turn(ng_session *session, const ng_query *query) {
  switch (query->kind) {
  case NG_ASK_TEXT:
    return ng_chat(session, query->text, &query->options, NULL);
  case NG_ASK_MESSAGES:
    return ng_chat_messages(session, query->text, &query->options, NULL);
  case NG_ASK_RESULTS:
    return answer_results(session, query->text, &query->options);
  case NG_ASK_RAW:
    return ng_continue(session, query->text, &query->options, NULL);
  default:
    return ng_fail(session, NG_BAD_ARGUMENT, "the query's kind is unknown");
  }
}

static bool has_tools(const struct ng_offer *offer, const char *tools) {
  return *tools ? offer->declared.source && strcmp(offer->declared.source, tools) == 0
                : offer->from_spec;
}

/* The session's own tools and schema are set aside and not freed, so that a failure can put them
 * back without allocating. */
static int answer_query(ng_session *session, const ng_query *query) {
  struct ng_offer *offer = &session->conversation->offer;
  struct ng_toolset tools = {0}, schema = {0};
  bool new_tools = query->tools && !has_tools(offer, query->tools), from_spec = offer->from_spec;
  int status =
      new_tools ? ng_load_tools(session, *query->tools ? query->tools : NULL, &tools) : NG_OK;
  if (!status && query->schema)
    status = ng_load_schema(session, query->schema, &schema);
  if (!status) {
    if (new_tools)
      ng_swap_tools(session, &tools, !*query->tools);
    if (query->schema)
      ng_swap_schema(offer, &schema);
    status = query->truncate && query->kind != NG_ASK_RAW && !ng_model.description.endless
                 ? ng_take_truncated(session, query, take_turn)
                 : take_turn(session, query);
    if (query->schema)
      ng_swap_schema(offer, &schema);
    if (new_tools && status)
      ng_swap_tools(session, &tools, from_spec);
  }
  ng_arena_free(&tools.arena);
  ng_arena_free(&schema.arena);
  return status;
}

int ng_ask(ng_session *session, const ng_query *given) {
  struct ng_conversation *conversation = session->conversation;
  if (!given)
    return ng_fail(session, NG_BAD_ARGUMENT, "the query is NULL");
  ng_query query = *given;
  if (query.sampling.repeat_penalty == NG_ADVISED_PENALTY)
    query.sampling.repeat_penalty = query.options.temperature > 0 ? ng_language.repeat_penalty : 0;
  ng_start_output(&conversation->decoder);
  int status = ng_check_generates(session);
  if (status || (status = ng_check_query(session, &query)))
    return status;
  int (*interrupt)(void *) = session->interrupt;
  void *interrupt_user = session->interrupt_user;
  struct ng_checkpoint checkpoint;
  conversation->decoder.sampler.query = &query;
  ng_set_interrupt(session, query.interrupt, query.user);
  if (!(status = ng_start_checkpoint(session, &checkpoint)))
    status = answer_query(session, &query);
  ng_set_interrupt(session, interrupt, interrupt_user);
  conversation->decoder.sampler.query = &conversation->settings;
  return ng_end_checkpoint(session, &checkpoint, status);
}
