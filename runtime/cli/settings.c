/* The flags of a conversation: its files, its sampling and its tools. */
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

static float read_real(const char *flag, double least, double most, const char *range,
                       float absent) {
  const char *text = ng_cli_value(flag);
  if (!text)
    return absent;
  char *end = NULL;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= least && value <= most))
    ng_cli_exit(2, "%s takes a number %s, not '%s'", flag, range, text);
  return (float)value;
}

float ng_cli_repeat_penalty(float temperature) {
  float advised = temperature > 0 ? ng_advised_sampling(&(ng_options){0}).repeat_penalty : 0;
  return read_real("--repeat-penalty", 1e-30, 100, "above 0, up to 100", advised);
}

static void read_sampling(ng_options *options, ng_sampling *sampling) {
  *sampling = ng_advised_sampling(options);
  options->temperature =
      read_real("--temperature", 0, 1000, "from 0 to 1000", options->temperature);
  options->top_k = ng_cli_integer("--top-k", 0, INT32_MAX, options->top_k);
  options->top_p = read_real("--top-p", 1e-30, 1, "above 0, up to 1", options->top_p);
  options->seed = ng_cli_integer("--seed", 0, UINT64_MAX, (uint64_t)(ng_seconds() * 1e9));
  sampling->min_p = read_real("--min-p", 0, 1, "from 0 to 1", sampling->min_p);
  sampling->repeat_penalty = ng_cli_repeat_penalty(options->temperature);
  sampling->presence_penalty = read_real("--presence-penalty", -2, 2, "from -2 to 2", 0);
  sampling->frequency_penalty = read_real("--frequency-penalty", -2, 2, "from -2 to 2", 0);
}

static void read_tool_choice(ng_options *options) {
  const char *choice = ng_cli_value("--tool-choice");
  options->tools = ng_cli_value("--only");
  if (!choice || strcmp(choice, "auto") == 0)
    return;
  options->must_call = strcmp(choice, "none") != 0;
  options->one_call = options->must_call && strcmp(choice, "required") != 0;
  if (!options->must_call || options->one_call)
    options->tools = options->one_call ? choice : "";
}

struct ng_settings ng_cli_settle(ng_session *session) {
  struct ng_settings settings = {.options.max_tokens =
                                     ng_cli_integer("--max", 1, INT32_MAX, NG_DEFAULT_LIMIT)};
  const char *think = ng_cli_value("--think");
  read_sampling(&settings.options, &settings.sampling);
  read_tool_choice(&settings.options);
  if (think && strcmp(think, "on") != 0 && strcmp(think, "off") != 0)
    ng_cli_exit(2, "--think takes on or off, not '%s'", think);
  if (think)
    ng_cli_check(session, ng_set_thinking(session, strcmp(think, "on") == 0), "--think");
  ng_cli_check(session, ng_set_sampling(session, &settings.sampling), "sampling");
  ng_set_speculation(session, ng_cli_integer("--speculate", 0, INT32_MAX, INT32_MAX));
  ng_set_min_confidence(session, read_real("--min-confidence", 0, 1, "from 0 to 1", -1));
  ng_cli_set(session, "--system", ng_set_system);
  ng_cli_set(session, "--schema", ng_set_schema);
  if (ng_cli_value("--schema") && ng_describe()->calls_tools &&
      !ng_describe()->schema_replaces_tools)
    ng_set_tools(session, "[]"); /* the value is all that is asked for */
  return settings;
}
