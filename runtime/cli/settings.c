/* Turns the flags of a conversation into the session's settings and a query: the system message,
 * the schema, the tools and the sampler's numbers. */
#include "../support/utf8.h"
#include "text.h"

char *ng_cli_tidy(struct ng_buffer *buffer, const char *where) {
  if (strlen(buffer->data) < buffer->size)
    ng_cli_exit(1, "%s: byte %zu is NUL: this is not UTF-8 text (is it UTF-16?)", where,
                strlen(buffer->data) + 1);
  return ng_tidy_text(buffer->data);
}

/* A pipe can be read only once, so the text is kept until the program ends. */
char *ng_cli_text_of(const char *name) {
  struct ng_flag *flag = ng_cli_flag(name, strlen(name));
  if (flag->value && !flag->file.data) {
    flag->file = ng_cli_read(flag->value, NG_CLI_MAX_TEXT);
    ng_cli_tidy(&flag->file, flag->value);
  }
  return flag->file.data;
}

void ng_cli_set(ng_session *session, const char *flag, int (*set)(ng_session *, const char *)) {
  if (ng_cli_value(flag))
    ng_cli_check(session, set(session, ng_cli_text_of(flag)), ng_cli_value(flag));
}

static const struct number {
  const char *flag, *name;
  double least, most;
  const char *range; /* NULL for a whole number */
} numbers[] = {{"--max", "max_tokens", 1, INT32_MAX, NULL},
               {"--top-k", "top_k", 0, INT32_MAX, NULL},
               {"--speculate", "speculate", 0, INT32_MAX, NULL},
               {"--temperature", "temperature", 0, 1000, "from 0 to 1000"},
               {"--top-p", "top_p", 1e-30, 1, "above 0, up to 1"},
               {"--min-p", "min_p", 0, 1, "from 0 to 1"},
               {"--repeat-penalty", "repeat_penalty", 1e-30, 100, "above 0, up to 100"},
               {"--presence-penalty", "presence_penalty", -2, 2, "from -2 to 2"},
               {"--frequency-penalty", "frequency_penalty", -2, 2, "from -2 to 2"},
               {"--min-confidence", "min_confidence", 0, 1, "from 0 to 1"}};

static double read_number(const struct number *number, const char *text) {
  if (!number->range)
    return (double)ng_cli_integer(number->flag, (uint64_t)number->least, INT32_MAX, 0);
  char *end = NULL;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= number->least && value <= number->most))
    ng_cli_exit(2, "%s takes a number %s, not '%s'", number->flag, number->range, text);
  return value;
}

/* The biases last until the program ends. */
static void read_biases(ng_query *query, const char *text) {
  static ng_bias *biases;
  query->logit_bias = biases = ng_cli_allocate(strlen(text), sizeof *biases);
  for (const char *at = text; at;) {
    at += strspn(at, " ");
    size_t digits = strspn(at, "0123456789");
    unsigned long id = strtoul(at, NULL, 10);
    char *end = NULL;
    double bias = digits && at[digits] == '=' ? strtod(at + digits + 1, &end) : 0;
    if (!end || end == at + digits + 1 || (*end && *end != ',') ||
        id >= ng_describe()->vocabulary || !(bias >= -NG_MAX_BIAS && bias <= NG_MAX_BIAS))
      ng_cli_exit(2,
                  "--logit-bias takes ID=BIAS between commas, with a token id from 0 to %zu and a "
                  "bias from -%d to %d, not '%.*s'",
                  ng_describe()->vocabulary - 1, NG_MAX_BIAS, NG_MAX_BIAS, (int)strcspn(at, ","),
                  at);
    biases[query->bias_count++] = (ng_bias){(int32_t)id, (float)bias};
    at = *end ? end + 1 : NULL;
  }
}

static void read_stops(ng_query *query) {
  query->stop = ng_cli_values("--stop", &query->stop_count);
  for (size_t i = 0; i < query->stop_count; i++)
    if (i == NG_MAX_STOPS || !*query->stop[i] || strlen(query->stop[i]) > NG_MAX_STOP_BYTES)
      ng_cli_exit(2, "--stop takes a text of 1 to %d bytes, up to %d times", NG_MAX_STOP_BYTES,
                  NG_MAX_STOPS);
}

const char *ng_cli_tools(void) {
  const ng_description *model = ng_describe();
  bool only_value = ng_cli_value("--schema") && model->calls_tools && !model->schema_replaces_tools;
  return only_value ? "[]" : ng_cli_text_of("--tools");
}

ng_query ng_cli_settle(ng_session *session) {
  ng_query query = ng_default_query(session);
  const char *think = ng_cli_value("--think");
  for (const struct number *at = numbers; at < numbers + sizeof numbers / sizeof *numbers; at++)
    if (ng_cli_value(at->flag))
      ng_set_number(session, &query, at->name, read_number(at, ng_cli_value(at->flag)));
  query.kind = ng_cli_value("--raw") ? NG_ASK_RAW : NG_ASK_TEXT;
  query.options.seed = ng_cli_integer("--seed", 0, UINT64_MAX, query.options.seed);
  query.options.tools = ng_cli_value("--only");
  query.truncate = ng_cli_value("--truncate") != NULL;
  query.logprobs = ng_cli_value("--logprobs") != NULL;
  query.top_logprobs = ng_cli_integer("--logprobs", 0, NG_MAX_TOP_LOGPROBS, 0);
  read_stops(&query);
  if (ng_cli_value("--logit-bias"))
    read_biases(&query, ng_cli_value("--logit-bias"));
  if (ng_cli_value("--tool-choice"))
    ng_set_tool_choice(&query, ng_cli_value("--tool-choice"));
  if (think && strcmp(think, "on") != 0 && strcmp(think, "off") != 0)
    ng_cli_exit(2, "--think takes on or off, not '%s'", think);
  if (think)
    ng_cli_check(session, ng_set_thinking(session, query.thinks = strcmp(think, "on") == 0),
                 "--think");
  ng_cli_set(session, "--system", ng_set_system);
  ng_cli_set(session, "--schema", ng_set_schema);
  if (ng_cli_value("--schema") && ng_cli_tools())
    ng_set_tools(session, ng_cli_tools());
  return query;
}
