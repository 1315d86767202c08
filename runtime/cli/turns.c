/* Answers what does not come from a terminal: --prompt, --prompt-file, and the lines of standard
 * input, either as one conversation or under --many. */
#include "text.h"

#include "../json/json.h"
#include "../session/batch.h"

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

/* Prints on standard error what goes with the last answer. `where` starts each warning. */
static void print_notes(const ng_session *session, const char *where) {
  const ng_result *answer = ng_last_result(session);
  if (ng_cli_value("--show-tools"))
    fprintf(stderr, "%s\n", ng_selected_tools(session));
  if (answer->dropped_messages)
    ng_cli_warn("%sthe context was full, so the %zu oldest message%s dropped", where,
                answer->dropped_messages, answer->dropped_messages == 1 ? " was" : "s were");
  if (answer->overruled_count)
    ng_cli_warn("%sthe schema overruled the model at %s", where, ng_overruled(session));
  if (ng_cli_value("--show-ids")) {
    fputs("{\"prompt\":[", stderr);
    ng_cli_print_ids(stderr, answer->prompt_ids, answer->prompt_count, ",");
    fputs("],\"answer\":[", stderr);
    ng_cli_print_ids(stderr, answer->ids, answer->count, ",");
    fputs("]}\n", stderr);
  }
  if (answer->ending == NG_ENDED_BY_MAX_TOKENS && !ng_cli_value("--max"))
    ng_cli_warn("%sthe answer was cut at %zu tokens; --max allows more", where, answer->count);
}

/* Prints the buffer and a newline, and frees the buffer. */
static void finish_line(struct ng_buffer *line) {
  if (line->failed)
    ng_cli_exit(1, "out of memory");
  if (ferror(stdout) || puts(ng_buffer_text(line, "")) == EOF || fflush(stdout))
    ng_cli_exit(1, "standard output: %s", strerror(errno));
  free(line->data);
}

int ng_cli_answer(ng_session *session, ng_query query, double *first) {
  struct ng_buffer line = {0};
  query.options.callback = query.logprobs ? NULL : print_piece;
  query.options.user = first;
  query.listener = ng_describe()->writes_text ? print_thought : NULL;
  int status = ng_ask(session, &query);
  /* Needle's report says for itself that the turn did not fit. */
  if (status && !ng_last_result(session)->report)
    return status;
  if (query.logprobs)
    ng_write_answer(&line, ng_last_result(session), &query);
  finish_line(&line);
  if (status)
    return status;
  print_notes(session, "");
  return NG_OK;
}

static int print_choice(ng_session *session, const ng_query *query) {
  struct ng_buffer line = {0};
  size_t count = 0;
  const char *const *choices = ng_cli_values("--choose", &count);
  int status = ng_write_choice(&line, session, query, choices, count);
  if (!status)
    finish_line(&line);
  return status;
}

/* Returns false if the turn failed but later ones may be tried. After any other failure it
 * exits. */
static bool take_turn(ng_session *session, const char *text, ng_query query, const char *where) {
  const ng_result *result = ng_last_result(session);
  query.text = text;
  if (ng_cli_value("--choose")) {
    ng_cli_check(session, print_choice(session, &query), where);
    return true;
  }
  int status = ng_cli_answer(session, query, &(double){0});
  if (status == NG_CONTEXT_OVERFLOW) {
    ng_cli_warn("%s: %s; " OVERFLOW_ADVICE, where, ng_error(session));
    if (!result->report)
      exit(1);
    return false;
  }
  ng_cli_check(session, status, where);
  if (result->ending == NG_ENDED_BY_CONTEXT) {
    ng_cli_warn("%s: context overflow: the answer was cut at the context of %zu; %s", where,
                ng_describe()->context, OVERFLOW_ADVICE);
    if (!query.truncate)
      exit(1);
    return false;
  }
  if (result->ending != NG_ENDED_BY_MODEL && ng_cli_value("--schema"))
    ng_cli_exit(1, "%s: truncated: the answer was cut after %zu tokens, before its value was whole",
                where, result->count);
  return true;
}

bool ng_cli_read_line(struct ng_buffer *line, const char *where) {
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
    if (!ng_cli_read_line(&line, where))
      break;
    const char *text = ng_cli_tidy(&line, where);
    if (*text)
      all &= take_turn(session, text, *query, where);
  }
  free(line.data);
  return all;
}

/* --many reads and answers its input in groups of this many lines, which bounds its memory. */
enum { GROUP_LINES = 1024 };

/* The lines of one group, and their answers, which finish in any order. */
struct line_group {
  size_t first; /* the number of its first line in the input */
  size_t count, printed;
  struct {
    struct ng_buffer input, output;
    bool done;
  } lines[GROUP_LINES];
  /* A query for each line that is not blank, and that line's index. */
  size_t query_count, line_of[GROUP_LINES];
  ng_query queries[GROUP_LINES];
  bool failed; /* some line, of this group or an earlier one, has no whole answer */
};

static void print_finished_lines(struct line_group *group) {
  for (; group->printed < group->count && group->lines[group->printed].done; group->printed++) {
    finish_line(&group->lines[group->printed].output);
    free(group->lines[group->printed].input.data);
  }
}

static int receive_line(size_t index, int status, const ng_answer *answer, const ng_session *slot,
                        void *user) {
  struct line_group *group = user;
  const ng_result *result = ng_last_result(slot);
  const ng_query *query = &group->queries[index];
  size_t line = group->line_of[index];
  struct ng_buffer *out = &group->lines[line].output;
  const char *error = status ? ng_error(slot) : NULL;
  char where[64];
  snprintf(where, sizeof where, "standard input, line %zu: ", group->first + line);
  if (!status && ng_cli_value("--schema") && result->ending != NG_ENDED_BY_MODEL)
    error = "truncated: the answer was cut before its value was whole";
  else if (!status && result->ending == NG_ENDED_BY_CONTEXT)
    error = "context overflow: the answer was cut at the end of the context";
  if (error) {
    ng_cli_warn("%s%s", where, error);
    ng_json_print(out, "{\"error\":%q}", error);
    group->failed = true;
  } else {
    print_notes(slot, where);
    if (ng_cli_value("--schema") && !query->logprobs)
      ng_buffer_add(out, answer->text);
    else
      ng_write_answer(out, result, query);
  }
  group->lines[line].done = true;
  print_finished_lines(group);
  return 0;
}

/* Reads the next group of lines. Returns false at the end of the input. */
static bool read_group(struct line_group *group, const ng_query *query) {
  group->first += group->count;
  group->printed = group->query_count = 0;
  memset(group->lines, 0, sizeof group->lines);
  for (group->count = 0; group->count < GROUP_LINES; group->count++) {
    struct ng_buffer *input = &group->lines[group->count].input;
    char where[64];
    snprintf(where, sizeof where, "standard input, line %zu", group->first + group->count);
    if (!ng_cli_read_line(input, where))
      break;
    /* A NUL would end the program. As a byte that is not UTF-8 it fails only its own line. */
    for (char *nul = input->data; (nul += strlen(nul)) < (char *)input->data + input->size;)
      *nul = '\xFF';
    group->queries[group->query_count] = *query;
    group->queries[group->query_count].text = ng_cli_tidy(input, where);
    if (*group->queries[group->query_count].text)
      group->line_of[group->query_count++] = group->count;
    else
      group->lines[group->count].done = true;
  }
  return group->count;
}

/* --many. Line N of the output answers line N of the input, and is blank if that is. */
static bool take_separate_lines(ng_session *session, const ng_query *query) {
  size_t parallel = ng_cli_integer("--parallel", 1, NG_MAX_SLOTS, 0);
  struct line_group *group = ng_cli_allocate(1, sizeof *group);
  for (group->first = 1; read_group(group, query); print_finished_lines(group))
    ng_cli_check(
        session,
        ng_ask_many(session, group->queries, group->query_count, parallel, receive_line, group),
        "--many");
  bool answered = !group->failed;
  free(group);
  return answered;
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
  else if (ng_cli_value("--many"))
    answered = take_separate_lines(session, query);
  else
    answered = take_lines(session, query);
  if (!answered)
    exit(1);
}
