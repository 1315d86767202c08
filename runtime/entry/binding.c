#include "binding.h"

#include "../conversation/conversation.h"

int ng_binding_is_set(void *flag) {
  return __atomic_load_n((int *)flag, __ATOMIC_RELAXED);
}

static int hear(int event, const char *text, size_t size, void *user) {
  const struct ng_question *question = user;
  if (event == NG_EVENT_TEXT)
    question->tell(NG_PART_PIECE, text, size, question->user);
  return 0;
}

static int is_stopped(const char *text, size_t size, void *user) {
  const struct ng_question *question = user;
  (void)text, (void)size;
  return question->stopped(question->user);
}

static float read_real(const struct ng_question *question, enum ng_number number, float absent) {
  return __builtin_isnan(question->numbers[number]) ? absent : (float)question->numbers[number];
}

static size_t read_count(const struct ng_question *question, enum ng_number number, size_t absent) {
  double value = question->numbers[number];
  if (__builtin_isnan(value))
    return absent;
  return value < INT32_MAX ? (size_t)value : INT32_MAX;
}

static int read_numbers(ng_session *session, const struct ng_question *question,
                        ng_options *options) {
  const double *numbers = question->numbers;
  if (numbers[NG_NUMBER_MAX_TOKENS] < 1)
    return ng_fail(session, NG_BAD_ARGUMENT, "max_tokens must be 1 or more");
  if (numbers[NG_NUMBER_TOP_K] < 0 || numbers[NG_NUMBER_SPECULATE] < 0)
    return ng_fail(session, NG_BAD_ARGUMENT, "top_k and speculate must be 0 or more");
  if (numbers[NG_NUMBER_MIN_CONFIDENCE] < 0 || numbers[NG_NUMBER_MIN_CONFIDENCE] > 1)
    return ng_fail(session, NG_BAD_ARGUMENT, "min_confidence must be from 0 to 1");
  ng_set_min_confidence(session, read_real(question, NG_NUMBER_MIN_CONFIDENCE, -1));
  ng_sampling advised = ng_advised_sampling(options);
  options->max_tokens = read_count(question, NG_NUMBER_MAX_TOKENS, NG_DEFAULT_LIMIT);
  options->temperature = read_real(question, NG_NUMBER_TEMPERATURE, options->temperature);
  options->top_k = read_count(question, NG_NUMBER_TOP_K, options->top_k);
  options->top_p = read_real(question, NG_NUMBER_TOP_P, options->top_p);
  float repeat = options->temperature > 0 ? advised.repeat_penalty : 0;
  ng_set_speculation(session, read_count(question, NG_NUMBER_SPECULATE, INT32_MAX));
  return ng_set_sampling(session,
                         &(ng_sampling){read_real(question, NG_NUMBER_MIN_P, advised.min_p),
                                        read_real(question, NG_NUMBER_REPEAT_PENALTY, repeat),
                                        read_real(question, NG_NUMBER_PRESENCE_PENALTY, 0),
                                        read_real(question, NG_NUMBER_FREQUENCY_PENALTY, 0)});
}

static void choose_tools(ng_options *options, const char *choice) {
  if (!choice || strcmp(choice, "auto") == 0)
    return;
  if (strcmp(choice, "none") == 0) {
    options->tools = "";
    return;
  }
  options->must_call = true;
  options->one_call = strcmp(choice, "required") != 0;
  options->tools = options->one_call ? choice : NULL;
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

/* Needle reads the list as it is. */
static int answer_results(ng_session *session, const char *text, const ng_options *options,
                          ng_answer *answer) {
  bool whole = ng_describe()->joins_results;
  struct ng_json_document list = ng_json_parse(text, strlen(text));
  int status = NG_OK;
  if (!list.root || !list.root->first)
    status = ng_fail(session, NG_BAD_ARGUMENT, "each call needs a result, which must be JSON");
  else if (!whole)
    for (const struct ng_json *result = list.root->first; result && !status; result = result->next)
      status = add_result(session, result);
  ng_json_free(&list);
  if (status)
    return status;
  return whole ? ng_chat(session, text, options, answer) : ng_reply(session, NULL, options, answer);
}

static int take_turn(ng_session *session, const struct ng_question *question,
                     const ng_options *options, ng_answer *answer) {
  if (question->kind == NG_ASK_RESULTS)
    return answer_results(session, question->text, options, answer);
  if (question->kind == NG_ASK_MESSAGES)
    return ng_chat_messages(session, question->text, options, answer);
  return ng_chat(session, question->text, options, answer);
}

static void tell_text(const struct ng_question *question, enum ng_part part, const char *text) {
  question->tell(part, text, strlen(text), question->user);
}

static void tell_scalar(const struct ng_question *question, enum ng_part part,
                        const struct ng_json *value) {
  if (value)
    question->tell(part, value->text, value->size, question->user);
}

static void tell_count(const struct ng_question *question, enum ng_part part, size_t count) {
  char digits[24];
  snprintf(digits, sizeof digits, "%zu", count);
  tell_text(question, part, digits);
}

/* These five are false if memory ran out. */
static bool tell_confidence(const struct ng_question *question, float confidence) {
  struct ng_buffer digits = {0};
  ng_json_number(&digits, confidence, 4);
  tell_text(question, NG_PART_CONFIDENCE, ng_buffer_text(&digits, "0"));
  free(digits.data);
  return !digits.failed;
}

static bool tell_calls(const struct ng_question *question, enum ng_part part,
                       const struct ng_json *calls) {
  struct ng_buffer arguments = {0};
  bool told = calls;
  for (const struct ng_json *call = calls ? calls->first : NULL; call && told; call = call->next) {
    ng_buffer_clear(&arguments);
    ng_json_write(&arguments, ng_json_get(call, "arguments"));
    told = !arguments.failed;
    tell_scalar(question, part, ng_json_get(call, "name"));
    tell_text(question, NG_PART_ARGUMENTS, ng_buffer_text(&arguments, "{}"));
  }
  free(arguments.data);
  return told;
}

static bool tell_report(const struct ng_question *question, const ng_answer *answer) {
  struct ng_json_document report = ng_json_parse(answer->text, answer->size);
  tell_text(question, NG_PART_REPORT, answer->text);
  tell_scalar(question, NG_PART_TEXT, ng_given(report.root, "text"));
  tell_scalar(question, NG_PART_CONFIDENCE, ng_given(report.root, "confidence"));
  tell_scalar(question, NG_PART_ARGUMENT_CONFIDENCE, ng_given(report.root, "argument_confidence"));
  bool told = tell_calls(question, NG_PART_CALL, ng_json_get(report.root, "function_calls"));
  ng_json_free(&report);
  return told;
}

static bool tell_suppressed(const struct ng_question *question, const char *calls) {
  struct ng_json_document list = ng_json_parse(calls, strlen(calls));
  bool told = tell_calls(question, NG_PART_SUPPRESSED, list.root);
  ng_json_free(&list);
  return told;
}

static bool tell_overruled(const struct ng_question *question, const char *paths) {
  struct ng_json_document list = ng_json_parse(paths, strlen(paths));
  bool told = list.root;
  for (const struct ng_json *path = told ? list.root->first : NULL; path; path = path->next)
    tell_scalar(question, NG_PART_OVERRULED, path);
  ng_json_free(&list);
  return told;
}

/* Whether an answer with tools was cut within a call. All of Needle's answer leads up to its calls.
 * Without a schema, a chat model is held to a grammar only while it writes one. */
static bool was_calling(const struct ng_conversation *conversation, bool has_schema) {
  const struct ng_told *told = &conversation->told;
  return !ng_describe()->writes_text || told->made + told->held > told->finished ||
         (!has_schema && conversation->decoder.chooser.stream.matcher.root);
}

static int tell_answer(ng_session *session, const struct ng_question *question,
                       const ng_answer *answer) {
  bool whole = !ng_describe()->writes_text;
  bool reported = whole ? !question->schema : session->conversation->offer.declared.count > 0;
  if (whole && !reported && question->streams && answer->size)
    question->tell(NG_PART_PIECE, answer->text, answer->size, question->user);
  if (!reported)
    question->tell(NG_PART_TEXT, answer->text, answer->size, question->user);
  tell_text(question, NG_PART_REASONING, ng_reasoning(session));
  tell_count(question, NG_PART_PROMPT_TOKENS, answer->prompt_count);
  tell_count(question, NG_PART_TOKENS, answer->count);
  if (answer->ending != NG_ENDED_BY_MODEL)
    tell_text(question, NG_PART_TRUNCATED, "");
  if (answer->ending != NG_ENDED_BY_MODEL && reported &&
      was_calling(session->conversation, question->schema))
    tell_text(question, NG_PART_CUT_CALL, "");
  bool told =
      reported ? tell_report(question, answer) : tell_confidence(question, ng_confidence(session));
  told = told && tell_suppressed(question, ng_suppressed_calls(session)) &&
         tell_overruled(question, ng_overruled(session));
  return told ? NG_OK : ng_out_of_memory(session);
}

int ng_binding_ask(ng_session *session, const struct ng_question *question) {
  ng_options options = {.seed = question->seed, .callback = is_stopped, .user = (void *)question};
  ng_answer answer = {0};
  choose_tools(&options, question->tool_choice);
  struct ng_checkpoint checkpoint;
  int status = ng_start_checkpoint(session, &checkpoint);
  ng_set_listener(session, question->streams ? hear : NULL, options.user);
  ng_set_interrupt(session, question->stopped, question->user);
  if (!status && !(status = read_numbers(session, question, &options)) &&
      !(status = ng_set_schema(session, question->schema)))
    status = take_turn(session, question, &options, &answer);
  ng_set_interrupt(session, NULL, NULL);
  ng_set_listener(session, NULL, NULL);
  ng_set_schema(session, NULL);
  ng_end_checkpoint(session, &checkpoint, status);
  return status ? status : tell_answer(session, question, &answer);
}
