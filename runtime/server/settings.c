/* Turns the fields of a request into the options of a query. Endpoints and servers have
 * different names for the same setting, and every endpoint takes all of them. */
#include "../support/names.h"
#include "openai.h"

/* Some names are llama.cpp's and vLLM's, as is the use of -1 for no limit. */
static const struct number {
  const char *name;
  double least, most;
  const char *option; /* its name for ng_set_number; NULL for those that are read apart */
} numbers[] = {{"max_completion_tokens", -1, 1e20, NULL},
               {"max_tokens", -1, 1e20, NULL},
               {"max_output_tokens", -1, 1e20, NULL},
               {"n_predict", -1, 1e20, NULL},
               {"top_k", -1, 1e20, NULL},
               {"top_p", 0, 1, NULL},
               {"temperature", 0, 1000, "temperature"},
               {"min_p", 0, 1, "min_p"},
               {"repetition_penalty", 0, 100, "repeat_penalty"},
               {"repeat_penalty", 0, 100, "repeat_penalty"},
               {"presence_penalty", -2, 2, "presence_penalty"},
               {"frequency_penalty", -2, 2, "frequency_penalty"}};

static const char *const booleans[] = {"stream",
                                       "echo",
                                       "parallel_tool_calls",
                                       "add_generation_prompt",
                                       "continue_final_message",
                                       "enable_thinking",
                                       "think"};

static double number_of(const struct ng_json *value) {
  return strtod(value->text, NULL);
}

static int read_numbers(ng_session *session, const struct ng_json *request, ng_query *query) {
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    const struct number *number = &numbers[i];
    const struct ng_json *value = ng_given(request, number->name);
    if (value && (value->type != NG_JSON_NUMBER || number_of(value) < number->least ||
                  number_of(value) > number->most))
      return ng_fail(session, NG_BAD_ARGUMENT, "%s must be a number from %g to %g", number->name,
                     number->least, number->most);
    if (value && number->option)
      ng_set_number(session, query, number->option, number_of(value));
  }
  for (size_t i = 0; i < sizeof booleans / sizeof *booleans; i++)
    if (ng_given(request, booleans[i]) && ng_given(request, booleans[i])->type != NG_JSON_BOOLEAN)
      return ng_fail(session, NG_BAD_ARGUMENT, "%s must be true or false", booleans[i]);
  return NG_OK;
}

bool ng_read_whole(const struct ng_json *value, size_t least, size_t most, size_t *out) {
  double number = value->type == NG_JSON_NUMBER ? number_of(value) : -1;
  if (number < (double)least || number > (double)most || number != (double)(size_t)number)
    return false;
  *out = (size_t)number;
  return true;
}

int ng_read_bounded(ng_session *session, const struct ng_json *value, size_t least, size_t most,
                    size_t *out) {
  if (!value || ng_read_whole(value, least, most, out))
    return NG_OK;
  return ng_fail(session, NG_BAD_ARGUMENT, "%s must be a whole number from %zu to %zu", value->key,
                 least, most);
}

/* Returns a limit as a count, or 0 if it means no limit. */
static size_t limit_of(const struct ng_json *value) {
  double limit = number_of(value);
  return limit > 0 && limit <= INT32_MAX ? (size_t)limit : 0;
}

static int read_token_limit(struct ng_exchange *exchange) {
  static const char *const names[] = {"n_predict", "max_tokens", "max_completion_tokens",
                                      "max_output_tokens"};
  int least = exchange->dialect->place == NG_IN_COMPLETION ? 0 : 1; /* to score a prompt alone */
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const struct ng_json *value = ng_given(exchange->request, names[i]);
    if (!value)
      continue;
    if (number_of(value) < 1 && number_of(value) != -1 && number_of(value) != least)
      return ng_fail(exchange->session, NG_BAD_ARGUMENT, "%s must be %d or more, or -1", names[i],
                     least);
    exchange->query.options.max_tokens = limit_of(value) ? limit_of(value) : ng_describe()->context;
    exchange->query.prompt_only = number_of(value) == 0;
  }
  return NG_OK;
}

static void read_cutoffs(const struct ng_json *request, ng_options *options) {
  const struct ng_json *value = NULL;
  if ((value = ng_given(request, "top_k")))
    options->top_k = limit_of(value);

  if ((value = ng_given(request, "top_p"))) /* in the options, 0 means no limit */
    options->top_p = number_of(value) < 1e-30 ? 1e-30F : (float)number_of(value);
}

/* Reads a JSON number however it is written, as in 1e3 or 1000.0, and fails unless it is whole and
 * fits. A double would lose the last digits of a large one. A negative number wraps around. */
static bool read_64_bits(const char *number, uint64_t *out) {
  const char *digit = number + (*number == '-'), *end = digit + strcspn(digit, "eE");
  double before_point = (double)strcspn(digit, ".eE") + (*end ? strtod(end + 1, NULL) : 0);
  for (*out = 0; digit < end || (*out && before_point > 0); digit += digit < end) {
    if (*digit == '.')
      continue;
    unsigned value = digit < end ? (unsigned)(*digit - '0') : 0;
    if (before_point-- <= 0
            ? value
            : __builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, value, out))
      return false;
  }
  *out = *number == '-' ? -*out : *out;
  return true;
}

static int read_seed(ng_session *session, const struct ng_json *seed, ng_options *options) {
  bool number = seed && seed->type == NG_JSON_NUMBER;
  if (seed ? number && number_of(seed) == -1 : !ng_cli_value("--seed"))
    options->seed = (uint64_t)(ng_seconds() * 1e9);
  else if (seed && !(number && read_64_bits(seed->text, &options->seed)))
    return ng_fail(session, NG_BAD_ARGUMENT, "seed must be a whole number of up to 64 bits");
  return NG_OK;
}

static int read_stops(struct ng_exchange *exchange) {
  const struct ng_json *stop = ng_given(exchange->request, "stop");
  bool list = stop && stop->type == NG_JSON_ARRAY;
  ng_query *query = &exchange->query;
  if (stop) {
    query->stop = exchange->stops;
    query->stop_count = 0;
  }
  for (stop = list ? stop->first : stop; stop; stop = list ? stop->next : NULL) {
    if (query->stop_count == NG_MAX_STOPS || !ng_is_text(stop))
      return ng_fail(exchange->session, NG_BAD_ARGUMENT,
                     "stop must be up to %d strings, of up to %d bytes", NG_MAX_STOPS,
                     NG_MAX_STOP_BYTES);
    exchange->stops[query->stop_count++] = stop->text;
  }
  return NG_OK;
}

/* Stores the member that asks for an effort, if one does. Every effort but none is the same. */
static int find_effort(ng_session *session, const struct ng_json *request,
                       const struct ng_json **effort) {
  const struct ng_json *reasoning = ng_given(request, "reasoning");
  if (reasoning && reasoning->type != NG_JSON_OBJECT)
    return ng_fail(session, NG_BAD_ARGUMENT, "reasoning must be an object");
  for (const struct ng_json *part = reasoning ? reasoning->first : NULL; part; part = part->next)
    if (part->type != NG_JSON_NULL && !ng_is_listed(part->key, "effort summary generate_summary"))
      return ng_fail(session, NG_UNSUPPORTED, "reasoning.%.60s is not supported", part->key);
  *effort = ng_given(request, "reasoning_effort");
  *effort = *effort ? *effort : ng_given(reasoning, "effort");
  if (*effort && !(ng_is_text(*effort) &&
                   ng_is_listed((*effort)->text, "none minimal low medium high xhigh max")))
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "%s must be none, minimal, low, medium, high, xhigh or max", (*effort)->key);
  return NG_OK;
}

/* Reads whether the model is to think. Each server has its own name for that, and all are taken. */
static int read_thinking(ng_session *session, const struct ng_json *request, ng_query *query) {
  const struct ng_json *keywords = ng_given(request, "chat_template_kwargs");
  const struct ng_json *given = ng_given(keywords, "enable_thinking"), *effort = NULL;
  const char *parent = given ? "chat_template_kwargs." : "";
  if (keywords && (keywords->type != NG_JSON_OBJECT || keywords->size > (given != NULL) ||
                   (given && given->type != NG_JSON_BOOLEAN)))
    return ng_fail(session, NG_UNSUPPORTED,
                   "chat_template_kwargs may hold only enable_thinking, as true or false");
  int status = find_effort(session, request, &effort);
  if (status)
    return status;
  given = given ? given : ng_given(request, "enable_thinking");
  given = given ? given : ng_given(request, "think");
  given = given ? given : effort;
  given = given ? given : ng_given(request, "thinking"); /* fields.c lets only "disabled" pass */
  bool was_on = query->thinks;
  if (given)
    query->thinks = given == effort ? !ng_json_is(effort, "none") : ng_json_is_true(given);
  if (!given || ng_describe()->thinks || query->thinks == was_on)
    return NG_OK;
  return ng_fail(session, NG_UNSUPPORTED,
                 "%s%s is not supported: this model's thinking has no switch",
                 strcmp(given->key, "effort") == 0 ? "reasoning." : parent, given->key);
}

/* Points `*text` to a value as JSON, which it writes in `buffer`, or else to `otherwise`. */
static int write_value(ng_session *session, const struct ng_json *value, const char *otherwise,
                       struct ng_buffer *buffer, const char **text) {
  if (value)
    ng_json_write(buffer, value);
  *text = value ? buffer->data : otherwise;
  return buffer->failed ? ng_out_of_memory(session) : NG_OK;
}

/* Returns the name of the tool that a tool_choice names, or NULL. A chat completion has the name
 * inside `function`, and a response has it beside `type`. */
static const struct ng_json *name_of_choice(const struct ng_json *choice) {
  const struct ng_json *function = ng_given(choice, "function");
  if (!function && ng_json_is(ng_json_get(choice, "type"), "function"))
    function = choice;
  return ng_json_get(function, "name");
}

/* Stores the names of a tool_choice of the type allowed_tools, with commas between, and replaces
 * `*choice` with its mode. A chat has both within a member, and a response beside the type. */
static int read_allowed(struct ng_exchange *exchange, const struct ng_json **choice) {
  const struct ng_json *inner = ng_given(*choice, "allowed_tools"),
                       *holder = inner ? inner : *choice;
  const struct ng_json *list = ng_given(holder, "tools");
  *choice = ng_given(holder, "mode");
  bool required = ng_json_is(*choice, "required");
  bool valid =
      list && list->type == NG_JSON_ARRAY && (required ? list->size : ng_json_is(*choice, "auto"));
  ng_buffer_add(&exchange->allowed, "");
  for (const struct ng_json *tool = valid ? list->first : NULL; tool && valid; tool = tool->next) {
    const struct ng_json *name = name_of_choice(tool);
    if ((valid = ng_is_text(name) && name->size))
      ng_json_print(&exchange->allowed, tool->next ? "%s," : "%s", name->text);
  }
  if (!valid)
    return ng_fail(exchange->session, NG_BAD_ARGUMENT,
                   "tool_choice: allowed_tools must have a mode of auto or required, and tools: a "
                   "list of functions by name, with at least one if a call is required");
  return exchange->allowed.failed ? ng_out_of_memory(exchange->session) : NG_OK;
}

static int read_tools(struct ng_exchange *exchange, const struct ng_json *request) {
  ng_session *session = exchange->session;
  ng_options *options = &exchange->query.options;
  const struct ng_json *tools = ng_given(request, "tools"),
                       *choice = ng_given(request, "tool_choice"), *name = name_of_choice(choice);
  bool restricts = ng_json_is(ng_json_get(choice, "type"), "allowed_tools");
  int status = restricts ? read_allowed(exchange, &choice) : NG_OK;
  if (status)
    return status;
  const char *allowed = restricts ? exchange->allowed.data : ng_cli_value("--only");
  bool none = ng_json_is(choice, "none"),
       forced = ng_is_text(name) || ng_json_is(choice, "required");
  if (choice && !none && !forced && !ng_json_is(choice, "auto"))
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "tool_choice must be auto, none, required, a function or allowed_tools");
  if (forced && ((tools && !tools->size) || !ng_describe()->calls_tools))
    return ng_fail(session, NG_BAD_ARGUMENT, "tool_choice asks for a call, but there are no tools");
  if (!ng_describe()->calls_tools && (!tools || !tools->size || none))
    return NG_OK;
  if (choice) {
    options->tools = allowed;
    ng_set_tool_choice(&exchange->query, forced ? "required" : none ? "none" : "auto");
    if ((options->one_call = ng_is_text(name))) /* a tool may be named "auto" or "none" */
      options->tools = name->text;
  }
  options->one_call |= ng_json_is_false(ng_given(request, "parallel_tool_calls"));
  const char *otherwise = exchange->server->tools ? exchange->server->tools : "";
  return write_value(session, tools, otherwise, &exchange->tools, &exchange->query.tools);
}

/* Returns the schema of a response format. A chat completion has it in json_schema.schema. A
 * response, and llama.cpp's server, have it beside `type`. */
static const struct ng_json *schema_in(const struct ng_json *format) {
  const struct ng_json *schema = ng_given(ng_given(format, "json_schema"), "schema");
  return schema ? schema : ng_given(format, "schema");
}

static int read_schema(struct ng_exchange *exchange, const struct ng_json *request) {
  ng_session *session = exchange->session;
  const struct ng_json *text = ng_given(ng_given(request, "text"), "format"),
                       *format = text ? text : ng_given(request, "response_format"),
                       *type = ng_json_get(format, "type"), *inner = schema_in(format),
                       *outer = ng_given(request, "json_schema");
  const char *name = text ? "text.format" : "response_format";
  bool object = ng_json_is(type, "json_object");
  bool known = inner ? object || ng_json_is(type, "json_schema")
                     : (object || ng_json_is(type, "text")) && !ng_given(format, "json_schema");
  if (format && !known)
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "%s must be text, json_object, or json_schema with a schema", name);
  if (inner && outer)
    return ng_fail(session, NG_BAD_ARGUMENT, "json_schema and %s both give a schema", name);
  const char *otherwise = format ? NULL : exchange->server->schema;
  if (object)
    otherwise = "{\"type\":\"object\"}";
  return write_value(session, inner ? inner : outer, otherwise, &exchange->schema,
                     &exchange->query.schema);
}

int ng_load_turn_settings(ng_session *session, const struct ng_json *request, ng_query *query) {
  const struct ng_json *truncation = ng_given(request, "truncation");
  if (truncation && !(query->truncate = ng_json_is(truncation, "auto")) &&
      !ng_json_is(truncation, "disabled"))
    return ng_fail(session, NG_BAD_ARGUMENT, "truncation must be auto or disabled");
  const struct ng_json *value = ng_given(request, "min_confidence");
  if (value && (value->type != NG_JSON_NUMBER || number_of(value) < 0 || number_of(value) > 1))
    return ng_fail(session, NG_BAD_ARGUMENT, "min_confidence must be a number from 0 to 1");
  return value ? ng_set_number(session, query, "min_confidence", number_of(value)) : NG_OK;
}

int ng_load_sampling(struct ng_exchange *exchange) {
  ng_session *session = exchange->session;
  const struct ng_json *request = exchange->request;
  int status = ng_check_fields(session, request, exchange->dialect->place);
  if (status || (status = read_numbers(session, request, &exchange->query)) ||
      (status = read_token_limit(exchange)) ||
      (status = read_seed(session, ng_given(request, "seed"), &exchange->query.options)))
    return status;
  read_cutoffs(request, &exchange->query.options);
  return read_stops(exchange);
}

int ng_load_chat_settings(struct ng_exchange *exchange, const struct ng_json *request) {
  ng_session *session = exchange->session;
  ng_query *query = &exchange->query;
  query->kind = NG_ASK_MESSAGES;
  int status = read_thinking(session, request, query);
  if (status || (status = read_tools(exchange, request)) ||
      (status = ng_load_turn_settings(session, request, query)) ||
      (status = read_schema(exchange, request)) ||
      (status = write_value(session, ng_given(request, "messages"), "[]", &exchange->messages,
                            &query->text)))
    return status;
  if (query->options.must_call && query->schema && ng_describe()->schema_replaces_tools)
    return ng_fail(session, NG_UNSUPPORTED,
                   "tool_choice asks for a call, but a schema allows none");
  return NG_OK;
}
