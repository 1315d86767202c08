/* Turns on the command line: --prompt, and the conversation on standard input. */
#define _POSIX_C_SOURCE 200809L
#include "../support/utf8.h"
#include "text.h"

#include <errno.h>
#include <unistd.h>

static float read_real(const char *flag, double least, double most, const char *range) {
  const char *text = ng_cli_value(flag);
  if (!text)
    return 0;
  char *end = NULL;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= least && value <= most))
    ng_cli_exit(2, "%s takes a number %s, not '%s'", flag, range, text);
  return (float)value;
}

static int print_piece(const char *text, size_t size, void *user) {
  (void)user;
  return fwrite(text, 1, size, stdout) != size || fflush(stdout);
}

static ng_options read_options(void) {
  return (ng_options){.max_tokens = ng_cli_integer("--max", 1, INT32_MAX, 512),
                      .temperature = read_real("--temperature", 0, 1000, "from 0 to 1000"),
                      .top_k = ng_cli_integer("--top-k", 0, INT32_MAX, 0),
                      .top_p = read_real("--top-p", 1e-30, 1, "above 0, up to 1"),
                      .seed =
                          ng_cli_integer("--seed", 0, UINT64_MAX, (uint64_t)(ng_seconds() * 1e9)),
                      .callback = print_piece,
                      .tools = ng_describe()->calls_tools ? ng_cli_value("--only") : NULL};
}

static const char *tidy(struct ng_buffer *buffer, const char *where) {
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
    tidy(&flag->file, flag->value);
  }
  return flag->file.data;
}

void ng_cli_set(ng_session *session, const char *flag, int (*set)(ng_session *, const char *)) {
  if (ng_cli_value(flag))
    ng_cli_check(session, set(session, ng_cli_text_of(flag)), ng_cli_value(flag));
}

/* False if the turn failed, but the conversation can go on. */
static bool take_turn(ng_session *session, const char *text, const ng_options *options,
                      const char *where) {
  ng_answer answer;
  int status = (ng_cli_value("--raw") ? ng_continue : ng_chat)(session, text, options, &answer);
  /* A report says for itself that the turn did not fit. */
  bool reported = ng_describe()->reports && !ng_cli_value("--raw") && !ng_cli_value("--schema");
  ng_cli_check(session, reported && status == NG_CONTEXT_OVERFLOW ? NG_OK : status, where);
  if (!status && ng_describe()->calls_tools && ng_cli_value("--show-tools"))
    fprintf(stderr, "%s\n", ng_selected_tools(session));
  if (answer.ending == NG_ENDED_BY_CALLBACK || print_piece("\n", 1, NULL))
    ng_cli_exit(1, "standard output: %s", strerror(errno));
  if (status) {
    fprintf(stderr, "%s: %s: %s\n", ng_describe()->name, where, ng_error(session));
    return false;
  }
  if (strcmp(ng_overruled(session), "[]") != 0)
    fprintf(stderr, "%s: the schema overruled the model at %s\n", ng_describe()->name,
            ng_overruled(session));
  if (ng_cli_value("--show-ids")) {
    fputs("{\"prompt\":[", stderr);
    ng_cli_print_ids(stderr, answer.prompt_ids, answer.prompt_count, ",");
    fputs("],\"answer\":[", stderr);
    ng_cli_print_ids(stderr, answer.ids, answer.count, ",");
    fputs("]}\n", stderr);
  }
  if (answer.ending == NG_ENDED_BY_CONTEXT)
    ng_cli_exit(1, "%s: context overflow: the answer was cut at the context of %zu (max_seq_len)",
                where, ng_describe()->context);
  if (answer.ending != NG_ENDED_BY_MODEL && ng_cli_value("--schema"))
    ng_cli_exit(1, "%s: truncated: the answer was cut after %zu tokens, before its value was whole",
                where, answer.count);
  if (answer.ending == NG_ENDED_BY_MAX_TOKENS && !ng_cli_value("--max"))
    fprintf(stderr, "%s: the answer was cut at %zu tokens; --max allows more\n",
            ng_describe()->name, answer.count);
  return true;
}

/* False at the end of the input. */
static bool read_line(struct ng_buffer *line, const char *where) {
  ng_buffer_clear(line);
  for (int byte = 0; byte != '\n' && (byte = getchar()) != EOF;) {
    ng_buffer_append(line, &(char){(char)byte}, 1);
    if (line->size > NG_CLI_MAX_TEXT)
      ng_cli_exit(1, "%s: longer than the limit of 16 MiB", where);
  }
  if (ferror(stdin) || line->failed)
    ng_cli_exit(1, "%s: %s", where, strerror(errno));
  return line->size > 0;
}

static bool take_turns(ng_session *session, const ng_options *options) {
  struct ng_buffer line = {0};
  bool all = true;
  for (size_t number = 1;; number++) {
    char where[64];
    snprintf(where, sizeof where, "standard input, line %zu", number);
    if (isatty(STDIN_FILENO))
      fputs("> ", stderr);
    if (!read_line(&line, where))
      break;
    const char *text = tidy(&line, where);
    if (*text)
      all &= take_turn(session, text, options, where);
  }
  free(line.data);
  return all;
}

ng_options ng_cli_settle(ng_session *session) {
  ng_options options = read_options();
  ng_cli_set(session, "--system", ng_set_system);
  ng_cli_set(session, "--schema", ng_set_schema);
  return options;
}

void ng_cli_converse(ng_session *session, const ng_options *options) {
  const char *prompt = ng_cli_value("--prompt");
  if (!(prompt ? take_turn(session, prompt, options, "--prompt") : take_turns(session, options)))
    exit(1);
}
