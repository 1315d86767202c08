/* What a Needle model adds to the command line. */
#include "../api/needle.h"
#include "text.h"

#include <stdlib.h>

static struct ng_flag flags[] = {
    {"--tools", "FILE", "a JSON list of tools (default: those of the spec)",
     .excludes = NO_TURN "--raw --schema "},
    {"--only", "NAMES", "offer just these tools, between commas",
     .excludes = NO_TURN "--raw --schema "},
    {"--show-tools", .help = "print each turn's tools as JSON on standard error",
     .excludes = NO_TURN "--raw "},
    {"--tool-index", "FILE", .help = "accepted as Cactus's runner does, and not used"},
    {"--sink", "N", "the first N ids stay in view (default 0)", .needs = "--ids"},
    {"--heads", .help = "print the heads' outputs for the ids, as JSON", .needs = "--ids",
     .excludes = "--logits "},
    {0}};

struct ng_flag *const ng_cli_tables[] = {ng_cli_text_flags, flags, ng_cli_common_flags, SERVE_FLAGS,
                                         NULL};

static void print_heads(ng_session *session, size_t sink) {
  const ng_description *model = ng_describe();
  const char *path = ng_cli_value("--ids");
  size_t count = 0;
  int32_t *ids = ng_cli_read_ids(path, &count);
  float *embedding = ng_cli_allocate(model->embedding_size, sizeof *embedding), logit = 0;
  if (model->embedding_size)
    ng_cli_check(session, ng_embed_ids(session, ids, count, sink, embedding), path);
  if (model->has_confidence)
    ng_cli_check(session, ng_judge_ids(session, ids, count, sink, &logit), path);
  printf(model->has_confidence ? "{\"confidence_logit\":%.9g" : "{\"confidence_logit\":null",
         (double)logit);
  fputs(",\"embedding\":[", stdout);
  for (size_t i = 0; i < model->embedding_size; i++)
    printf("%s%.9g", i ? "," : "", (double)embedding[i]);
  puts("]}");
  free(embedding);
  free(ids);
}

/* An answer says for itself that it was cut or did not fit, unless it is only a schema's value. */
int ng_cli_turn(ng_session *session, const char *text, ng_options options, ng_answer *answer,
                bool *fatal) {
  options.tools = ng_cli_value("--only");
  int status = ng_chat(session, text, &options, answer);
  *fatal = status != NG_CONTEXT_OVERFLOW || ng_cli_value("--schema");
  if (!status && ng_cli_value("--show-tools"))
    fprintf(stderr, "%s\n", ng_selected_tools(session));
  return status;
}

void ng_cli_run(ng_session *session) {
  ng_cli_set(session, "--tools", ng_set_tools);
  size_t sink = ng_cli_integer("--sink", 0, INT32_MAX, 0);
  ng_cli_check(session, ng_start(session, sink), "--sink");
  if (ng_cli_value("--heads"))
    print_heads(session, sink);
  else
    ng_cli_run_text(session);
}
