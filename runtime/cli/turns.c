/* Turns on the command line: --prompt, and the conversation on standard input. */
#define _POSIX_C_SOURCE 200809L
#include "text.h"

#include <errno.h>
#include <unistd.h>

static int print_piece(const char *text, size_t size, void *user) {
  (void)user;
  return fwrite(text, 1, size, stdout) != size || fflush(stdout);
}

/* False if the turn failed, but the conversation can go on. */
static bool take_turn(ng_session *session, const char *text, const ng_options *options,
                      const char *where) {
  ng_answer answer;
  int status = (ng_cli_value("--raw") ? ng_continue : ng_chat)(session, text, options, &answer);
  /* A report says for itself that the turn did not fit. */
  bool reported = ng_describe()->reports && !ng_cli_value("--raw") && !ng_cli_value("--schema");
  ng_cli_check(session, reported && status == NG_CONTEXT_OVERFLOW ? NG_OK : status, where);
  if (!status && ng_cli_value("--show-tools"))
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
    const char *text = ng_cli_tidy(&line, where);
    if (*text)
      all &= take_turn(session, text, options, where);
  }
  free(line.data);
  return all;
}

/* Thinking is no part of the answer, so it goes to standard error. */
static int print_thought(int event, const char *text, size_t size, void *thinking) {
  if (event == NG_EVENT_THOUGHT)
    fwrite(text, 1, size, stderr);
  else if (*(bool *)thinking)
    fputc('\n', stderr);
  *(bool *)thinking = event == NG_EVENT_THOUGHT;
  return 0;
}

void ng_cli_converse(ng_session *session, ng_options options) {
  static bool thinking;
  const char *prompt = ng_cli_value("--prompt");
  options.callback = print_piece;
  if (!ng_describe()->reports)
    ng_set_listener(session, print_thought, &thinking);
  if (!(prompt ? take_turn(session, prompt, &options, "--prompt") : take_turns(session, &options)))
    exit(1);
}
