/* Tiles are sized to the registers. They change the speed, and never a result. */
#include "tiling.h"

enum { INDEPENDENT_SUMS = 4 }; /* hide the latency of an addition */
enum { TILE_HEADS = 24 };      /* whose queries and sums fit the first cache beside two blocks */
enum { AMPLE_REGISTERS = 32 };

struct tiling choose_tiling(const struct plan *plan, const struct isa *isa) {
  const struct model *model = plan->model;
  size_t lanes = isa->lanes, registers = isa->registers;
  struct tiling tiling = {isa, .pairs = isa->pairs_tokens && plan->group_size};
  /* A strip of quantised weights takes four registers for each vector; sums get half of the
   * rest. */
  tiling.strip = registers >= AMPLE_REGISTERS || !plan->group_size ? 2 : 1;
  size_t tokens = plan->group_size ? isa->integer_tokens : isa->float_tokens;
  tiling.tokens = smaller(spec_number(plan->spec, KEY_TILE_TOKENS, tokens), plan->batch);
  tiling.pairs &= tiling.tokens % 2 == 0;

  /* Where additions wait for each other, a few heads take two vectors of keys at once. */
  size_t heads = plan->flash ? model->heads / model->kv_heads : 1;
  bool waits = !isa->slow_loads && !(isa->integer_scores && plan->kv_bits == 8);
  size_t keys =
      spec_number(plan->spec, KEY_TILE_KEYS, heads < INDEPENDENT_SUMS && waits ? 2 * lanes : lanes);
  for (tiling.keys = lanes; tiling.keys < keys;)
    tiling.keys *= 2;
  tiling.queries = plan->flash ? smaller(larger(TILE_HEADS / heads, 1), plan->batch) : 1;

  size_t vectors = round_up(model->value_dim, lanes) / lanes;
  size_t fitting = larger((plan->kv_bits == 8 ? registers / 2 : registers * 3 / 4) / heads, 1);
  size_t passes = round_up(vectors, fitting) / fitting;
  tiling.value_slice = round_up(vectors, passes) / passes * lanes;
  return tiling;
}
