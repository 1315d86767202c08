/* The command line of a language model: its flags, and the modes that deal in token ids. */
#include "text.h"

#include "../support/utf8.h"
#include "npy.h"

struct ng_flag ng_cli_text_flags[] = {
    {"--prompt", "TEXT", "answer this; without it, each line of standard input is a turn",
     .excludes = NO_TURN},
    {"--prompt-file", "FILE", "answer all of this file, or with - of standard input",
     .excludes = NO_TURN "--prompt "},
    {"--system", "FILE", "the system message", .excludes = NO_TURN "--raw "},
    {"--schema", "FILE", "the answer is JSON that satisfies this JSON Schema",
     .excludes = NO_TURN "--raw "},
    {"--raw",
     .help = "continue the text as it stands: no chat template, and special tokens are read",
     .excludes = NO_TURN},
    {"--max", "N", "the most tokens in an answer (default: 512 after any thoughts)",
     .excludes = NO_TURN},
    {"--temperature", "T",
     "sample at this temperature (default: as the model's makers advise; 0: greedy)",
     .excludes = NO_TURN},
    {"--top-k", "K", "sample among the K likeliest tokens", .excludes = NO_TURN},
    {"--top-p", "P", "sample among the likeliest tokens that add up to P", .excludes = NO_TURN},
    {"--min-p", "P", "sample among tokens at least P times as likely as the likeliest",
     .excludes = NO_TURN},
    {"--repeat-penalty", "R", "divide the logit of each token in the context by R",
     .excludes = NO_TURN},
    {"--presence-penalty", "P", "subtract P from the logit of each token in the answer",
     .excludes = NO_TURN},
    {"--frequency-penalty", "F", "subtract F from a token's logit for each use in the answer",
     .excludes = NO_TURN},
    {"--think", "on|off", "for a model whose template has the switch (default: the template's)",
     .excludes = NO_TURN "--raw "},
    {"--speculate", "N", "the most draft tokens that one pass verifies (default 15; 0: none)",
     .excludes = NO_TURN},
    {"--seed", "N", "make sampling repeatable (default: the clock)", .excludes = NO_TURN},
    {"--stop", "TEXT", "end the answer before this text; may be repeated", .excludes = NO_TURN,
     .repeats = true},
    {"--logit-bias", "ID=BIAS,...", "add a bias from -100 to 100 to the logits of these tokens",
     .excludes = NO_TURN},
    {"--logprobs", "N", "print JSON with each token's log-probability, and the top N (0 to 20)",
     .excludes = NO_TURN},
    {"--choose", "TEXT", "repeat for each possible answer; prints their probabilities as JSON",
     .excludes = NO_TURN "--raw --schema --stop --logit-bias --logprobs --think --only "
                         "--tool-choice --show-ids --many ",
     .repeats = true},
    {"--many", .help = "answer each line of standard input separately, as a line of JSON",
     .excludes = NO_TURN "--prompt --prompt-file --raw "},
    {"--parallel", "N", "requests to decode at once, with --many or --serve (default 8)",
     .excludes = NO_TURN "--prompt --prompt-file --raw --choose "},
    {"--state", "FILE", "go on from this saved conversation, if it exists, and save it at the end",
     .excludes = NO_TURN "--many "},
    {"--truncate", .help = "when the context is full, drop the oldest turns",
     .excludes = NO_TURN "--raw --many --choose "},
    {"--show-ids", .help = "print each turn's token ids as JSON on standard error",
     .excludes = NO_TURN},
    {"--tokenize", .help = "print the token ids of standard input", .excludes = "--bench --ids "},
    {"--ids", "FILE", "feed these decimal token ids", .excludes = "--bench "},
    {"--logits", "FILE", "receives float32 .npy of [tokens, vocabulary]", .needs = "--ids"},
    {"--batch", "N", "feed N ids at a time (default 64)", .needs = "--ids"},
    {"--tools", "FILE", "a JSON list of tools (default: those of the spec)",
     .excludes = NO_TURN "--raw --schema "},
    {"--only", "NAMES", "offer just these tools, between commas",
     .excludes = NO_TURN "--raw --schema "},
    {"--tool-choice", "WHICH", "auto (the default), none, required or a tool's name",
     .excludes = NO_TURN "--raw --schema --only "},
    {"--min-confidence", "P", "list calls under P in suppressed_calls, and do not make them",
     .excludes = NO_TURN "--raw --schema "},
    {"--show-tools", .help = "print each turn's tools as JSON on standard error",
     .excludes = NO_TURN "--raw "},
    {"--editor", .argument = "FD",
     .help = "a chat takes its lines from this socket, as under needlegen run"},
    {0}};

int32_t *ng_cli_bench_ids(const ng_session *session, size_t count) {
  int32_t *ids = ng_cli_allocate(count, sizeof *ids);
  for (size_t i = 0; i < count; i++)
    ids[i] = (int32_t)((ng_position(session) + i + 1) * 7919 % ng_describe()->vocabulary);
  return ids;
}

double ng_cli_time_ids(ng_session *session, size_t count) {
  int32_t *ids = ng_cli_bench_ids(session, count);
  float *logits = ng_cli_allocate(ng_describe()->vocabulary, sizeof *logits);
  double start = ng_seconds();
  ng_cli_check(session, ng_feed(session, ids, count, logits, 1), "--bench");
  double seconds = ng_seconds() - start;
  NG_FREE(ids, logits);
  return seconds;
}

void ng_cli_print_ids(FILE *stream, const int32_t *ids, size_t count, const char *separator) {
  for (size_t i = 0; i < count; i++)
    fprintf(stream, "%s%ld", i ? separator : "", (long)ids[i]);
}

static void tokenize(ng_session *session) {
  struct ng_buffer text = ng_cli_read(NULL, NG_CLI_MAX_TEXT);
  const int32_t *ids = NULL;
  size_t count = 0;
  ng_cli_check(session, ng_tokenize(session, text.data, text.size, &ids, &count), "standard input");
  ng_cli_print_ids(stdout, ids, count, " ");
  putchar('\n');
  free(text.data);
}

/* Takes a JSON list too, as --show-ids prints. */
int32_t *ng_cli_read_ids(const char *path, size_t *count) {
  static const char separators[] = " \t\r\n,[]";
  struct ng_buffer file = ng_cli_read(path, NG_CLI_MAX_TEXT);
  const char *text = file.data, *end = text + file.size;
  size_t vocabulary = ng_describe()->vocabulary;
  int32_t *ids = ng_cli_allocate(file.size / 2 + 1, sizeof *ids);
  text += ng_utf8_bom(text, file.size);
  for (*count = 0; (text += strspn(text, separators)) < end;) {
    size_t length = strcspn(text, separators);
    unsigned long id = strtoul(text, NULL, 10);
    if (!length || strspn(text, "0123456789") != length || id >= vocabulary)
      ng_cli_exit(1, "%s: item %zu: '%.*s' is not a token id from 0 to %zu", path, *count + 1,
                  length < 24 ? (int)length : 24, text, vocabulary - 1);
    ids[(*count)++] = (int32_t)id;
    text += length;
  }
  free(file.data);
  if (!*count)
    ng_cli_exit(1, "%s: holds no token id", path);
  if (*count > ng_describe()->context && !ng_describe()->endless)
    ng_cli_exit(1, "%s: context overflow: %zu tokens do not fit the context of %zu (max_seq_len)",
                path, *count, ng_describe()->context);
  return ids;
}

static void write_logits(ng_session *session) {
  const char *path = ng_cli_value("--ids");
  if (!ng_cli_value("--logits"))
    ng_cli_exit(2, "--ids goes with --logits");
  size_t batch = ng_cli_integer("--batch", 1, INT32_MAX, 64), count = 0;
  size_t vocabulary = ng_describe()->vocabulary;
  int32_t *ids = ng_cli_read_ids(path, &count);
  float *logits = ng_cli_allocate(batch < count ? batch : count, vocabulary * sizeof *logits);
  char header[NG_NPY_HEADER_BYTES];
  ng_npy_write_header(&(struct ng_shape){2, {count, vocabulary}}, header);
  ng_cli_create(ng_cli_value("--logits"));
  ng_cli_write(header, sizeof header);
  for (size_t at = 0; at < count; at += batch) {
    size_t rows = batch < count - at ? batch : count - at;
    ng_cli_check(session, ng_feed(session, ids + at, rows, logits, rows), path);
    ng_cli_write(logits, rows * vocabulary * sizeof *logits);
  }
  ng_cli_commit();
  NG_FREE(logits, ids);
}

bool ng_cli_run_ids(ng_session *session) {
  if (ng_cli_value("--tokenize"))
    tokenize(session);
  else if (ng_cli_value("--ids"))
    write_logits(session);
  return ng_cli_value("--tokenize") || ng_cli_value("--ids");
}
