/* --bench measures the speed of prefill and of decoding, and --profile divides that among the
 * parts of a forward pass. */
#include "cli.h"

struct workload {
  size_t depth, steps, count; /* `steps` calls of `count` tokens each, after `depth` cached ones */
  double rate;                /* tokens a second */
  double *seconds;            /* of each part, with --profile */
};

static void measure(ng_session *session, ng_cli_timer *time, struct workload *workload) {
  double seconds = 0;
  if (!workload->steps || !workload->count)
    return;
  ng_reset(session);
  for (size_t done = 0, context = ng_describe()->context; done < workload->depth; done += context)
    time(session, workload->depth - done < context ? workload->depth - done : context);
  if (ng_cli_value("--profile"))
    ng_profile(session, workload->seconds = ng_cli_allocate(ng_describe()->parts, sizeof(double)));
  for (size_t i = 0; i < workload->steps; i++)
    seconds += time(session, workload->count);
  ng_profile(session, NULL);
  workload->rate = (double)(workload->steps * workload->count) / seconds;
}

/* Each figure is for one token. The bytes are those that decoding it would read. */
static void print_profile(const char *name, const struct workload *workload) {
  const ng_description *model = ng_describe();
  size_t tokens = workload->steps * workload->count;
  if (!workload->seconds)
    return;
  printf(",\"%s_profile\":[", name);
  for (size_t part = 0; part < model->parts; part++) {
    const ng_cost *cost = &model->costs[part];
    size_t reach = cost->reach ? cost->reach : 1;
    double times = 0;
    for (size_t seen = workload->depth + 1; seen <= workload->depth + tokens; seen++)
      times += (double)(seen < reach ? seen : reach) / (double)tokens;
    if (!part || cost->bytes)
      printf("%s{\"part\":\"%s\",\"microseconds\":%.2f,\"bytes\":%.0f,\"multiply_adds\":%.0f}",
             part ? "," : "", cost->part, workload->seconds[part] * 1e6 / (double)tokens,
             (double)cost->bytes * times, (double)cost->multiply_adds * times);
  }
  putchar(']');
  free(workload->seconds);
}

void ng_cli_bench(ng_session *session, ng_cli_timer *time) {
  size_t context = ng_describe()->context;
  size_t depth = ng_cli_integer("--depth", 0, ng_describe()->endless ? 1 << 30 : context - 1, 0),
         room = ng_describe()->endless ? context : context - depth;
  struct workload prefill = {
      depth, 1, .count = ng_cli_integer("--prefill", 0, room, room < 256 ? room : 256)};
  struct workload decode = {depth, ng_cli_integer("--decode", 0, room, room < 64 ? room : 64),
                            .count = 1};
  time(session, prefill.count ? prefill.count : 1); /* maps the weights and the buffers */
  measure(session, time, &prefill);
  measure(session, time, &decode);
  printf("{\"prefill_tps\":%.1f,\"decode_tps\":%.1f,\"prefill\":%zu,\"decode\":%zu,\"depth\":%zu,"
         "\"threads\":%d,\"kernels\":\"%s\"",
         prefill.rate, decode.rate, prefill.count, decode.steps, depth, ng_threads(session),
         ng_kernels_name(session));
  print_profile("prefill", &prefill);
  print_profile("decode", &decode);
  puts("}");
}
