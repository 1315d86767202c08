/* The command line of an embedding model, which prints each vector as a line of JSON. */
#include "../embedding/embedding.h"
#include "../support/names.h"
#include "text.h"

struct ng_flag ng_cli_embedding_flags[] = {
    {"--embed",
     .help = "print the embedding of --prompt, --prompt-file, --ids or each line of input",
     .excludes = "--bench --self-test "},
    {"--prompt-name", "NAME", "put this prompt of the model's before each text, such as query",
     .needs = "--embed", .excludes = "--ids "},
    {"--dimensions", "N", "keep the first N values of each embedding", .needs = "--embed"},
    {0}};

/* The other flags of a language model stay known, so that the error for one can give its cause. */
void ng_cli_reword_for_embedding(void) {
  static const struct {
    const char *name, *help;
  } kept[] = {{"--prompt", "embed this text"},
              {"--prompt-file", "embed all of this file, or with - of standard input"},
              {"--ids", "embed these decimal token ids"},
#ifdef NG_SERVE
              {"--truncate", "with --serve, cut a text that is longer than the context"},
#endif
              {"--tokenize", "print the token ids of standard input"}};
  for (struct ng_flag *flag = ng_cli_text_flags; flag->name; flag++) {
    flag->help = NULL;
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
      if (strcmp(flag->name, kept[i].name) == 0)
        flag->help = kept[i].help;
  }
}

static size_t count_dimensions(void) {
  size_t size = ng_describe()->embedding_size;
  return ng_cli_integer("--dimensions", 1, size, size);
}

static void print_embedding(ng_session *session, const int32_t *ids, size_t count,
                            const char *where) {
  size_t size = count_dimensions();
  float *vector = ng_cli_allocate(size, sizeof *vector);
  ng_cli_check(session, ng_embed_encoded(session, ids, count, size, vector), where);
  for (size_t i = 0; i < size; i++)
    printf("%s%.9g", i ? "," : "[", (double)vector[i]);
  puts("]");
  fflush(stdout);
  free(vector);
}

static void embed_text(ng_session *session, const char *prompt, const char *text,
                       const char *where) {
  struct ng_buffer ids = {0};
  ng_cli_check(session, ng_check_string(session, text), where);
  ng_encode_prompted(prompt, text, &ids);
  if (ids.failed)
    ng_cli_exit(1, "out of memory");
  if (ng_cut_to_context(&ids))
    ng_cli_warn("%s: the text was cut to the context of %zu tokens (max_seq_len)", where,
                ng_describe()->context);
  print_embedding(session, ids.data, ng_count(&ids), where);
  free(ids.data);
}

/* A blank line is a text too, so that line N of the output is for line N of the input. */
static void embed_lines(ng_session *session, const char *prompt) {
  struct ng_buffer line = {0};
  for (size_t number = 1;; number++) {
    char where[64];
    snprintf(where, sizeof where, "standard input, line %zu", number);
    if (!ng_cli_read_line(&line, where))
      break;
    embed_text(session, prompt, ng_cli_tidy(&line, where), where);
  }
  free(line.data);
}

static void embed_file(ng_session *session, const char *prompt, const char *path) {
  bool piped = strcmp(path, "-") == 0;
  const char *where = piped ? "standard input" : path;
  struct ng_buffer file = ng_cli_read(piped ? NULL : path, NG_CLI_MAX_TEXT);
  embed_text(session, prompt, ng_cli_tidy(&file, where), where);
  free(file.data);
}

static void embed_ids(ng_session *session, const char *path) {
  size_t count = 0;
  int32_t *ids = ng_cli_read_ids(path, &count);
  print_embedding(session, ids, count, path);
  free(ids);
}

void ng_cli_embed(ng_session *session) {
  const char *prompt = NULL;
  if (!ng_cli_value("--embed"))
    ng_cli_exit(2, NG_ONLY_EMBEDS "; add --embed");
  for (const struct ng_flag *flag = ng_cli_text_flags; flag->name; flag++)
    if (flag->value && !ng_is_listed(flag->name, "--prompt --prompt-file --ids"))
      ng_cli_exit(2, "%s cannot go with --embed", flag->name);
  count_dimensions(); /* so that a wrong one is reported before any input is awaited */
  if (ng_find_prompt(session, ng_cli_value("--prompt-name"), &prompt))
    ng_cli_exit(2, "--prompt-name: %s", ng_error(session));
  if (ng_cli_value("--ids"))
    embed_ids(session, ng_cli_value("--ids"));
  else if (ng_cli_value("--prompt"))
    embed_text(session, prompt, ng_cli_value("--prompt"), "--prompt");
  else if (ng_cli_value("--prompt-file"))
    embed_file(session, prompt, ng_cli_value("--prompt-file"));
  else
    embed_lines(session, prompt);
}

double ng_cli_time_embedding(ng_session *session, size_t count) {
  int32_t *ids = ng_cli_bench_ids(session, count);
  double start = ng_seconds();
  ng_cli_check(session, ng_embed_encoded(session, ids, count, 1, &(float){0}), "--bench");
  double seconds = ng_seconds() - start;
  free(ids);
  return seconds;
}
