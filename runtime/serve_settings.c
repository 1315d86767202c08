/* The fields of an OpenAI request, but for its messages. */
#include "serve.h"
#if NG_GENERATION
#include "api_needle.h"
#endif

/* Leaves `*number` as it is if the field is absent. */
static bool read_number(const struct ng_json *request, const char *key, double least, double most,
                        double *number) {
  const struct ng_json *value = ng_given(request, key);
  if (value && value->type == NG_JSON_NUMBER)
    *number = strtod(value->text, NULL);
  return !value || (value->type == NG_JSON_NUMBER && *number >= least && *number <= most);
}

static const char *read_sampling(const struct ng_json *request, ng_options *options) {
  double most = (double)options->max_tokens, temperature = options->temperature,
         top_p = options->top_p, top_k = (double)options->top_k, unused = 0;
  if (!read_number(request, "max_tokens", 1, INT32_MAX, &most) ||
      !read_number(request, "max_completion_tokens", 1, INT32_MAX, &most))
    return "max_tokens must be a number from 1 up";
  if (!read_number(request, "temperature", 0, 1000, &temperature) ||
      !read_number(request, "top_p", 0, 1, &top_p) ||
      !read_number(request, "top_k", 0, INT32_MAX, &top_k) ||
      !read_number(request, "seed", -1e20, 1e20, &unused))
    return "temperature, top_p, top_k or seed is no number, or out of range";
  const struct ng_json *logprobs = ng_given(request, "logprobs"),
                       *bias = ng_given(request, "logit_bias"), *seed = ng_given(request, "seed");
  if (!read_number(request, "n", 1, 1, &unused) ||
      !read_number(request, "frequency_penalty", 0, 0, &unused) ||
      !read_number(request, "presence_penalty", 0, 0, &unused) ||
      (logprobs && logprobs->type == NG_JSON_BOOLEAN && *logprobs->text == 't') ||
      (bias && bias->size))
    return "n, frequency_penalty, presence_penalty, logprobs and logit_bias are not supported";
  options->max_tokens = (size_t)most;
  options->temperature = (float)temperature;
  options->top_p = ng_given(request, "top_p") && top_p < 1e-30 ? 1e-30F : (float)top_p;
  options->top_k = (size_t)top_k;
  options->seed = seed                     ? strtoull(seed->text, NULL, 10)
                  : ng_cli_value("--seed") ? options->seed
                                           : (uint64_t)(ng_seconds() * 1e9);
  return NULL;
}

/* Gives the session a value as JSON text, or else `otherwise`. */
static const char *set(ng_session *session, int (*setter)(ng_session *, const char *),
                       const struct ng_json *value, const char *otherwise) {
  struct ng_buffer text = {0};
  if (value)
    ng_json_write(&text, value);
  const char *problem = text.failed                                      ? "out of memory"
                        : setter(session, value ? text.data : otherwise) ? ng_error(session)
                                                                         : NULL;
  free(text.data);
  return problem;
}

static const char *read_tools(const struct ng_server *server, const struct ng_json *request,
                              ng_options *options) {
  const struct ng_json *tools = ng_given(request, "tools"),
                       *choice = ng_given(request, "tool_choice");
#if NG_GENERATION
  const struct ng_json *name = ng_json_get(ng_json_get(choice, "function"), "name"),
                       *parallel = ng_given(request, "parallel_tool_calls");
  options->tools = ng_is_text(name) ? name->text : ng_json_is(choice, "none") ? "" : options->tools;
  options->must_call = name || ng_json_is(choice, "required");
  options->one_call =
      name || (parallel && parallel->type == NG_JSON_BOOLEAN && *parallel->text == 'f');
  if (choice && !ng_is_text(name) && !ng_json_is(choice, "none") &&
      !ng_json_is(choice, "required") && !ng_json_is(choice, "auto"))
    return "tool_choice must be auto, none, required or a function";
  return set(server->stateless, ng_set_tools, tools, server->tools);
#else
  (void)server, (void)options;
  return tools && tools->size && !ng_json_is(choice, "none") ? "only Needle models call tools"
                                                             : NULL;
#endif
}

const char *ng_load_settings(const struct ng_server *server, const struct ng_json *request,
                             ng_options *options, bool *has_schema) {
  const struct ng_json *format = ng_given(request, "response_format"),
                       *type = ng_json_get(format, "type");
  const struct ng_json *schema = ng_json_is(type, "json_schema")
                                     ? ng_given(ng_json_get(format, "json_schema"), "schema")
                                     : NULL;
  const char *otherwise = ng_json_is(type, "json_object") ? "{\"type\":\"object\"}"
                          : format                        ? NULL
                                                          : server->schema,
             *problem = NULL;
  if (format && !schema && !otherwise && !ng_json_is(type, "text"))
    return "response_format must be text, json_object, or json_schema with a schema";
  *has_schema = schema || otherwise;
  if ((problem = read_sampling(request, options)) ||
      (problem = read_tools(server, request, options)))
    return problem;
  return set(server->stateless, ng_set_schema, schema, otherwise);
}
