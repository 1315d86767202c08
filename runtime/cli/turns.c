/* Turns on the command line: --prompt, --prompt-file, and the lines of standard input. */
#include "text.h"

#include <errno.h>
#include <unistd.h>

#define OVERFLOW_ADVICE "give less text, or build with a larger max_seq_len"

static int print_piece(const char *text, size_t size, void *user) {
  double *first = user;
  if (*first == 0)
    *first = ng_seconds();
  return fwrite(text, 1, size, stdout) != size || fflush(stdout);
}

/* Thinking is no part of the answer, so it goes to standard error. */
static int print_thought(int event, const char *text, size_t size, void *user) {
  static bool thinking;
  (void)user;
  if (event == NG_EVENT_THOUGHT)
    fwrite(text, 1, size, stderr);
  else if (thinking)
    fputc('\n', stderr);
  thinking = event == NG_EVENT_THOUGHT;

  return 0;
}

static void print_notes(const ng_session *session, const ng_result *answer) {
  if (answer->overruled_count)
    ng_cli_warn("the schema overruled the model at %s", ng_overruled(session));
  if (ng_cli_value("--show-ids")) {
    fputs("{\"prompt\":[", stderr);
    ng_cli_print_ids(stderr, answer->prompt_ids, answer->prompt_count, ",");
    fputs("],\"answer\":[", stderr);
    ng_cli_print_ids(stderr, answer->ids, answer->count, ",");
    fputs("]}\n", stderr);
  }
  if (answer->ending == NG_ENDED_BY_MAX_TOKENS && !ng_cli_value("--max"))
    ng_cli_warn("the answer was cut at %zu tokens; --max allows more", answer->count);
}

int ng_cli_answer(ng_session *session, ng_query query, double *first) {
  query.options.callback = print_piece;
  query.options.user = first;
  query.listener = ng_describe()->writes_text ? print_thought : NULL;
  int status = ng_ask(session, &query);
  if (status &&
      !ng_last_result(session)->report) /* which says for itself that the turn did not fit */
    return status;
  if (ferror(stdout) || putchar('\n') == EOF || fflush(stdout))
    ng_cli_exit(1, "standard output: %s", strerror(errno));
  if (status)
    return status;
  if (ng_cli_value("--show-tools"))
    fprintf(stderr, "%s\n", ng_selected_tools(session));
  print_notes(session, ng_last_result(session));
  return NG_OK;
}

/* False if the turn failed, but the conversation can go on. */
static bool take_turn(ng_session *session, const char *text, ng_query query, const char *where) {
  const ng_result *result = ng_last_result(session);
  query.text = text;
  int status = ng_cli_answer(session, query, &(double){0});
  if (status == NG_CONTEXT_OVERFLOW) {
    ng_cli_warn("%s: %s; " OVERFLOW_ADVICE, where, ng_error(session));
    if (!result->report)
      exit(1);
    return false;
  }
  ng_cli_check(session, status, where);
  if (result->ending == NG_ENDED_BY_CONTEXT)
    ng_cli_exit(1, "%s: context overflow: the answer was cut at the context of %zu; %s", where,
                ng_describe()->context, OVERFLOW_ADVICE);
  if (result->ending != NG_ENDED_BY_MODEL && ng_cli_value("--schema"))
    ng_cli_exit(1, "%s: truncated: the answer was cut after %zu tokens, before its value was whole",
                where, result->count);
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

static bool take_lines(ng_session *session, const ng_query *query) {
  struct ng_buffer line = {0};
  bool all = true;
  for (size_t number = 1;; number++) {
    char where[64];
    snprintf(where, sizeof where, "standard input, line %zu", number);
    if (!read_line(&line, where))
      break;
    const char *text = ng_cli_tidy(&line, where);
    if (*text)
      all &= take_turn(session, text, *query, where);
  }
  free(line.data);
  return all;
}

static bool take_file(ng_session *session, const ng_query *query, const char *path) {
  bool piped = strcmp(path, "-") == 0;
  const char *where = piped ? "standard input" : path;
  struct ng_buffer file = ng_cli_read(piped ? NULL : path, NG_CLI_MAX_TEXT);
  if (piped && isatty(STDIN_FILENO) && ng_cli_may_be_cut(ng_buffer_text(&file, "")))
    ng_cli_exit(1, "%s: " NG_CLI_CUT "; give the text in a file or through a pipe", where);
  const char *text = ng_cli_tidy(&file, where);
  if (!*text)
    ng_cli_exit(1, "%s: holds no text", where);
  bool answered = take_turn(session, text, *query, where);
  free(file.data);
  return answered;
}

void ng_cli_converse(ng_session *session, const ng_query *query) {
  bool answered = false;
  if (ng_cli_value("--prompt"))
    answered = take_turn(session, ng_cli_value("--prompt"), *query, "--prompt");
  else if (ng_cli_value("--prompt-file"))
    answered = take_file(session, query, ng_cli_value("--prompt-file"));
  else
    answered = take_lines(session, query);
  if (!answered)
    exit(1);
}
