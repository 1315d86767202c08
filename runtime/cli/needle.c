/* The flags that only Needle's programs have, which expose its attention sink and its heads. */
#include "../api/needle.h"
#include "text.h"

struct ng_flag ng_cli_needle_flags[] = {
    {"--tool-index", "FILE", .help = "accepted as Cactus's runner does, and not used"},
    {"--sink", "N", "the first N ids are the attention sink (default 0)", .needs = "--ids"},
    {"--heads", .help = "print the heads' outputs for the ids, as JSON", .needs = "--ids",
     .excludes = "--logits "},
    {0}};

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
  NG_FREE(embedding, ids);
}

bool ng_cli_run_needle(ng_session *session) {
  size_t sink = ng_cli_integer("--sink", 0, INT32_MAX, 0);
  ng_cli_check(session, ng_start(session, sink), "--sink");
  if (ng_cli_value("--heads"))
    print_heads(session, sink);
  return ng_cli_value("--heads");
}
