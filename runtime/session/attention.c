/* The session of a lone attention layer. It keeps nothing but the model's state. */
#include "../api/attention.h"
#include "../support/hash.h"
#include "session.h"

static uint64_t hash_rows(ng_session *session) {
  size_t values = ng_model.description.width * (ng_model.description.context < 72 ? 1 : 72);
  float *rows = malloc(2 * values * sizeof *rows);
  if (!rows)
    return 0;
  for (size_t i = 0; i < values; i++)
    rows[i] = (float)(i * 7919 % 257) / 128 - 1;
  session->machine.kernels->attend(&session->machine, rows, rows + values,
                                   values / ng_model.description.width);
  uint64_t hash = ng_hash(0, rows + values, values * sizeof *rows);
  free(rows);
  return hash;
}

static void reset(ng_session *session) {
  session->machine.state->position = 0;
}

const struct ng_kind ng_kind = {.reset = reset, .hash = hash_rows};

int ng_attend(ng_session *session, const float *input, float *output, size_t tokens) {
  size_t width = ng_model.description.width;
  if (!input || !output)
    return ng_fail(session, NG_BAD_ARGUMENT, "the input or the output is NULL");
  int status = ng_check_room(session, session->machine.state, tokens);
  if (status)
    return status;
  for (size_t i = 0; i < tokens * width; i++)
    if (!__builtin_isfinite(input[i]))
      return ng_fail(session, NG_BAD_ARGUMENT, "value %zu of token %zu is not finite", i % width,
                     i / width);
  if (session->machine.kernels->attend(&session->machine, input, output, tokens))
    return NG_OK;
  ng_reset(session);
  return ng_fail(
      session, NG_BAD_ARGUMENT,
      "a key or a value reaches 65504, the most that kv_bits 16 holds; build with kv_bits 32 or 8");
}
