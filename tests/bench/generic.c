/* The flash attention of a generated layer, rewritten to take the number of query heads and KV
 * heads and their size as run-time arguments. It has the same KV cache, vectors, softmax and
 * prefetching, so timing the two shows what specialising the code for a shape gains. */
#include "../support/check.h"
#include "kernels.h"
#include "public.h"
#include "runtime/session/session.h"
#include "runtime/support/system.h"

enum { LANES = sizeof(floats) / sizeof(float), BLOCK = 64, SUMS = 4 };

struct shape {
  size_t kv_heads, group, size;
};

static floats load(const cached *from) {
  return load_half((const uint8_t *)from);
}

/* It keeps four sums in registers, as a careful engine would, and takes the heads in turn. */
static void multiply(const float *factors, size_t count, const cached *rows, size_t stride,
                     float *out, size_t ahead) {
  floats sums[SUMS] = {{0}};
  for (size_t i = 0; i < count; i++)
    for (size_t v = 0; v < SUMS; v++) {
      if (ahead && v * LANES % 32 == 0)
        prefetch(rows + i * stride + v * LANES, ahead * sizeof *rows);
      sums[v] = add_exact_product(sums[v], splat(factors[i]), load(rows + i * stride + v * LANES));
    }
  memcpy(out, sums, sizeof sums);
}

__attribute__((noinline)) static void attend_group(struct shape shape, const cached *cache,
                                                   size_t end, const float *q, float *out) {
  struct weights heads;
  struct reader reader = {.out = out, .next = &reader};
  model_softmax_start(&reader);
  for (size_t first = 0, values = BLOCK * shape.size; first < end;
       first += BLOCK, cache += 2 * values) {
    struct span span = reader.span =
        (struct span){.end = end - first < BLOCK ? end - first : BLOCK};
    for (size_t h = 0; h < shape.group; h++)
      for (size_t key = 0; key < span.end; key += SUMS * LANES)
        multiply(q + h * shape.size, shape.size, cache + key, BLOCK, heads.scores[h] + key,
                 h ? 0 : 2 * values);
    model_softmax_block(&reader, NULL, &heads);
    for (size_t h = 0; h < shape.group; h++)
      for (size_t d = 0; d < shape.size; d += SUMS * LANES) {
        float sums[SUMS * LANES], *own = out + h * shape.size + d;
        multiply(heads.scores[h], span.end, cache + values + d, shape.size, sums,
                 h ? 0 : 2 * values);
        for (size_t i = 0; i < SUMS * LANES; i++)
          own[i] = own[i] * heads.earlier[h] + sums[i] * heads.latest[h];
      }
  }
  model_softmax_finish(&reader);
}

double time_generic(model_session *session, const float *input, size_t position, size_t tokens);

/* The layer runs before each token, untimed, to leave the caches as the generated kernel found
 * them. */
double time_generic(model_session *session, const float *input, size_t position, size_t tokens) {
  static float out[768], output[768];
  static volatile size_t size = 64;
  struct work *work = ((struct scratch *)session->machine.work)->work;
  struct shape shape = {model_model.caches->heads, 12 / model_model.caches->heads, size};
  double seconds = 0;
  for (size_t token = 0; token < tokens; token++) {
    session->machine.state->position = (uint32_t)position;
    CHECK(model_attend(session, input, output, 1) == 0);
    double start = model_seconds();
    for (size_t g = 0, width = shape.group * shape.size; g < shape.kv_heads; g++)
      attend_group(shape, (const cached *)((struct state *)session->machine.state)->cache_00[g],
                   position + 1, *work->projected + g * width, out + g * width);
    seconds += model_seconds() - start;
  }
  model_gate(out, *work->projected + 768 + 2 * shape.kv_heads * shape.size);
  CHECK(memcmp((void *)out, (void *)*work->heads, sizeof out) == 0);
  return seconds / (double)tokens;
}
