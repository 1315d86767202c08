/* --bench, and its --profile. */
#include "cli.h"

struct run {
  size_t depth, steps, count; /* `steps` calls of `count` tokens each, after `depth` cached ones */
  double rate;                /* tokens a second */
  double *seconds;            /* of each part, with --profile */
};

static void measure(ng_session *session, ng_cli_timer *time, struct run *run) {
  double seconds = 0;
  if (!run->steps || !run->count)
    return;
  ng_reset(session);
  for (size_t done = 0, context = ng_describe()->context; done < run->depth; done += context)
    time(session, run->depth - done < context ? run->depth - done : context);
  if (ng_cli_value("--profile"))
    ng_profile(session, run->seconds = ng_cli_allocate(ng_describe()->parts, sizeof(double)));
  for (size_t i = 0; i < run->steps; i++)
    seconds += time(session, run->count);
  ng_profile(session, NULL);
  run->rate = (double)(run->steps * run->count) / seconds;
}

/* Each figure is for one token. The bytes are those that decoding it would read. */
static void print_profile(const char *name, const struct run *run) {
  const ng_description *model = ng_describe();
  size_t tokens = run->steps * run->count;
  if (!run->seconds)
    return;
  printf(",\"%s_profile\":[", name);
  for (size_t part = 0; part < model->parts; part++) {
    const ng_cost *cost = &model->costs[part];
    size_t reach = cost->reach ? cost->reach : 1;
    double times = 0;
    for (size_t seen = run->depth + 1; seen <= run->depth + tokens; seen++)
      times += (double)(seen < reach ? seen : reach) / (double)tokens;
    if (!part || cost->bytes)
      printf("%s{\"part\":\"%s\",\"microseconds\":%.2f,\"bytes\":%.0f,\"multiply_adds\":%.0f}",
             part ? "," : "", cost->part, run->seconds[part] * 1e6 / (double)tokens,
             (double)cost->bytes * times, (double)cost->multiply_adds * times);
  }
  putchar(']');
  free(run->seconds);
}

void ng_cli_bench(ng_session *session, ng_cli_timer *time) {
  size_t context = ng_describe()->context;
  size_t depth = ng_cli_integer("--depth", 0, ng_describe()->endless ? 1 << 30 : context - 1, 0),
         room = ng_describe()->endless ? context : context - depth;
  struct run prefill = {depth, 1,
                        .count = ng_cli_integer("--prefill", 0, room, room < 256 ? room : 256)};
  struct run decode = {depth, ng_cli_integer("--decode", 0, room, room < 64 ? room : 64),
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
