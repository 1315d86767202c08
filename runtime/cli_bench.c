/* --bench */
#include "cli.h"

/* Tokens a second for `steps` calls of `count` tokens each, after `depth` cached tokens. */
static double rate(ng_session *session, size_t depth, size_t steps, size_t count) {
  if (!steps || !count)
    return 0;
  ng_reset(session);
  if (depth)
    ng_cli_time(session, depth);
  double seconds = 0;
  for (size_t i = 0; i < steps; i++)
    seconds += ng_cli_time(session, count);
  return (double)(steps * count) / seconds;
}

void ng_cli_bench(ng_session *session) {
  size_t context = ng_describe()->context;
  size_t depth = ng_cli_integer("--depth", 0, context - 1, 0), room = context - depth;
  size_t prefill = ng_cli_integer("--prefill", 0, room, room < 256 ? room : 256);
  size_t decode = ng_cli_integer("--decode", 0, room, room < 64 ? room : 64);
  rate(session, 0, 1, prefill ? prefill : 1); /* maps the weights and the buffers */
  double prefill_rate = rate(session, depth, 1, prefill);
  double decode_rate = rate(session, depth, decode, 1);
  printf("{\"prefill_tps\":%.1f,\"decode_tps\":%.1f,\"prefill\":%zu,\"decode\":%zu,"
         "\"depth\":%zu,\"threads\":%d,\"kernels\":\"%s\"}\n",
         prefill_rate, decode_rate, prefill, decode, depth, ng_threads(session), ng_kernels_name(session));
}
