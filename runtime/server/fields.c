/* Refuses the fields of a request that would change the answer but are not implemented, since
 * ignoring them would give a wrong answer without a sign. The table covers OpenAI's API, and the
 * servers of llama.cpp and vLLM. Clients often send such a field with a neutral value, which
 * asks for nothing, and that is allowed. A field that only tunes another, such as mirostat_tau,
 * needs no row. */
#include "openai.h"

/* The last of a row's neutral values is neutral only for these models. One before it is neutral
 * for every model. */
enum models { ALL, NOT_THINKING, NOT_NEEDLE };

static const struct field {
  const char *name;
  const char *neutral[2]; /* as JSON: the values that ask for nothing, besides null */
  enum models models;
  unsigned places; /* where it is refused; 0 for every request that generates text */
} fields[] = {
    /* More than the text. */
    {"n", {"1"}, .places = NG_IN_RESPONSE | NG_IN_TURN},
    {"n_cmpl", .neutral = {"1"}},
    {"best_of", .neutral = {"1"}},
    {"logprobs", {"false"}, .places = NG_IN_RESPONSE | NG_IN_TURN},
    {"top_logprobs", {"0"}, .places = NG_IN_COMPLETION},
    {"n_probs", .neutral = {"0"}},
    {.name = "prompt_logprobs"},
    {"echo", {"false"}, .places = NG_IN_CHAT | NG_IN_RESPONSE},
    {"return_tokens", .neutral = {"false"}},
    {"response_fields", .neutral = {"[]"}},
    {"modalities", .neutral = {"[\"text\"]"}},
    {.name = "audio"},
    {.name = "moderation"},
    /* Sampling. */
    {"repeat_last_n", .neutral = {"-1"}},
    {"dry_multiplier", .neutral = {"0"}},
    {"bad_words", .neutral = {"[]"}},
    {.name = "allowed_token_ids"},
    {"typical_p", .neutral = {"1"}},
    {"tfs_z", .neutral = {"1"}},
    {"top_n_sigma", .neutral = {"-1", "0"}},
    {"xtc_probability", .neutral = {"0"}},
    {"dynatemp_range", .neutral = {"0"}},
    {"mirostat", .neutral = {"0"}},
    {"adaptive_target", .neutral = {"-1"}},
    {"min_keep", .neutral = {"0", "1"}},
    {.name = "samplers"},
    {"use_beam_search", .neutral = {"false"}},
    /* Where an answer ends, and what it shows. */
    {"ignore_eos", .neutral = {"false"}},
    {"min_tokens", .neutral = {"0"}},
    {"stop_token_ids", .neutral = {"[]"}},
    {"include_stop_str_in_output", .neutral = {"false"}},
    {"n_indent", .neutral = {"0"}},
    {"t_max_predict_ms", .neutral = {"-1", "0"}},
    {"skip_special_tokens", .neutral = {"true"}},
    {"preserved_tokens", .neutral = {"[]"}},
    {"verbosity", .neutral = {"\"medium\""}},
    /* Constraints other than a schema. */
    {"grammar", .neutral = {"\"\""}},
    {"grammar_lazy", .neutral = {"false"}},
    {"grammar_triggers", .neutral = {"[]"}},
    {.name = "structured_outputs"},
    {.name = "guided_json"},
    {.name = "guided_regex"},
    {.name = "guided_choice"},
    {.name = "guided_grammar"},
    /* Thinking. */
    {"thinking", .neutral = {"{\"type\":\"disabled\"}"}},
    {"reasoning_format", {"\"deepseek\"", "\"none\""}, .models = NOT_THINKING},
    {"reasoning_budget_tokens", .neutral = {"-1"}},
    {"thinking_budget_tokens", .neutral = {"-1"}},
    /* The prompt and the model. */
    {.name = "chat_template"},
    {"generation_prompt", .neutral = {"\"\""}},
    {"documents", .neutral = {"[]"}},
    {.name = "truncate_prompt_tokens"},
    {.name = "web_search_options"},
    {"lora", .neutral = {"[]"}},
    {"functions", .neutral = {"[]"}},
    {"function_call", {"\"auto\"", "\"none\""}, .models = NOT_NEEDLE},
    /* What a raw text has no place for. */
    {"suffix", {"\"\""}, .places = NG_IN_COMPLETION},
    {"tools", {"[]"}, .places = NG_IN_COMPLETION | NG_IN_TURN},
    {"response_format", {"{\"type\":\"text\"}"}, .places = NG_IN_COMPLETION | NG_IN_TURN},
    {"json_schema", .places = NG_IN_COMPLETION | NG_IN_TURN},
    {"add_special_tokens", {"true"}, .places = NG_IN_COMPLETION},
    /* Making a conversation shorter. */
    {"truncation", {"\"disabled\""}, .places = NG_IN_COMPLETION},
    {"context_management", {"[]"}, .places = NG_IN_RESPONSE},
    /* /complete takes its settings from the server's flags. cactus.c checks those of sampling. */
    {"max_tokens", .places = NG_IN_TURN},
    {"max_completion_tokens", .places = NG_IN_TURN},
    {"max_output_tokens", .places = NG_IN_TURN},
    {"n_predict", .places = NG_IN_TURN},
    {"messages", .places = NG_IN_TURN},
    {"system", .places = NG_IN_TURN},
    {"instructions", .places = NG_IN_TURN},
    {"reasoning", .places = NG_IN_TURN},
    {"reasoning_effort", .places = NG_IN_TURN},
    {"enable_thinking", .places = NG_IN_TURN},
    {"think", .places = NG_IN_TURN},
    {"chat_template_kwargs", .places = NG_IN_TURN},
    {"repeat_penalty", .places = NG_IN_TURN},
    {"repetition_penalty", .places = NG_IN_TURN},
    {"presence_penalty", .places = NG_IN_TURN},
    {"frequency_penalty", .places = NG_IN_TURN},
    {"stop", {"[]"}, .places = NG_IN_TURN},
    {"stream", {"false"}, .places = NG_IN_TURN},
    {"logit_bias", {"{}"}, .places = NG_IN_TURN},
    {"tool_choice", {"\"auto\""}, .places = NG_IN_TURN},
    {"parallel_tool_calls", {"true"}, .places = NG_IN_TURN},
    /* Messages. */
    {"function_call", .places = NG_IN_MESSAGE},
    {"audio", .places = NG_IN_MESSAGE},
    {"images", {"[]"}, .places = NG_IN_MESSAGE},
    {"refusal", {"\"\""}, .places = NG_IN_MESSAGE},
};

static bool is_among(enum models models) {
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  if (models == NOT_THINKING)
    return !tokenizer || ng_find_added(tokenizer, "<think>") < 0;
  return models == ALL || ng_describe()->writes_text;
}

static bool is_neutral(const struct field *field, const struct ng_buffer *text) {
  size_t count =
      (field->neutral[0] != NULL) + (field->neutral[1] != NULL) - !is_among(field->models);
  for (size_t i = 0; i < count; i++)
    if (ng_json_hash(text->data, text->size) ==
        ng_json_hash(field->neutral[i], strlen(field->neutral[i])))
      return true;
  return false;
}

static int check_field(ng_session *session, const struct field *field, const struct ng_json *value,
                       enum ng_endpoint place) {
  bool elsewhere = place == NG_IN_TURN && field->places;
  struct ng_buffer text = {0};
  int status = NG_OK;
  ng_json_write(&text, value);
  if (text.failed)
    status = ng_out_of_memory(session);
  else if (!is_neutral(field, &text))
    status = ng_fail(session, NG_UNSUPPORTED, "%s%s is not supported, and was given as %.100s%s",
                     field->places == NG_IN_MESSAGE ? "a message's " : "", field->name,
                     (char *)text.data, elsewhere ? NG_TURN_ADVICE : "");
  free(text.data);
  return status;
}

int ng_check_fields(ng_session *session, const struct ng_json *object, enum ng_endpoint place) {
  int status = NG_OK;
  for (size_t i = 0; !status && i < sizeof fields / sizeof *fields; i++) {
    const struct field *field = &fields[i];
    bool refused = field->places ? field->places & place : place != NG_IN_MESSAGE;
    if (refused && ng_given(object, field->name))
      status = check_field(session, field, ng_given(object, field->name), place);
  }
  return status;
}
