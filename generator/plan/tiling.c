/* Sizes each tile so that its sums fit the instruction set's registers, and so that there are
 * enough independent sums to hide the latency of an addition. */
#include "tiling.h"

enum { INDEPENDENT_SUMS = 4 }; /* hide the latency of an addition */
/* This many query heads fit the L1 cache, beside two blocks of the KV cache. */
enum { TILE_HEADS = 24 };
enum { AMPLE_REGISTERS = 32 };

/* The fewest bytes of weights that are worth giving to another thread when there is one token. */
enum { SHARED_BYTES = 16384 };
/* The tokens that repay unpacking weights to memory: for turns, for panels where one instruction
 * takes two tokens, and for other panels. */
enum { LEAST_TURNS = 4, LEAST_PAIRED = 6, LEAST_PANEL = 12 };
enum { PANEL_BYTES = 20480 }; /* leaves room for the activations in an L1 cache of 32 KiB */

size_t tile_tokens(const struct plan *plan, const struct isa *isa) {
  size_t tokens = plan->group_size ? isa->integer_tokens : isa->float_tokens;
  return smaller(spec_number(plan->spec, KEY_TILE_TOKENS, tokens), plan->batch);
}

struct strip plan_strip(const struct plan *plan, const struct isa *isa, const struct kernel *kernel,
                        size_t tokens, size_t vectors) {
  struct strip strip = {tokens, vectors, 1, larger(4 * vectors * isa->lanes / CACHE_LINE, 1)};
  if (!plan->group_size)
    return strip;
  size_t strips = plan->tile_rows / isa->lanes / vectors;
  bool prefetches = tokens > 1 || (!isa->prefetches_itself && strips == 1);
  strip.lines =
      prefetches * round_up(kernel->share_bytes / kernel->stride / strips, CACHE_LINE) / CACHE_LINE;
  if (tokens == 1 && vectors <= 2) /* too few sums to hide the latency of a dot product */
    strip.chains = smaller(kernel->weights.run / 16, INDEPENDENT_SUMS);
  return strip;
}

/* Returns the vectors of rows that a strip takes. Unpacked integer weights need four registers for
 * each vector, so only an ample register file takes two. A strip with at most half of the usual
 * tokens has room for twice the vectors, and a single token takes the whole tile. */
static size_t strip_vectors(const struct plan *plan, const struct isa *isa, size_t tokens) {
  size_t all = plan->tile_rows / isa->lanes;
  size_t vectors = (isa->registers >= AMPLE_REGISTERS || !plan->group_size) && all % 2 == 0 ? 2 : 1;
  if (2 * tokens <= tile_tokens(plan, isa) && all % (2 * vectors) == 0)
    vectors *= 2;
  return tokens == 1 ? all : vectors;
}

/* Cuts a tile into equal panels. sdot takes 8-bit weights as they are stored, so it gains nothing
 * from a copy of them, and a split LM head has too few tokens. */
static size_t panel_groups(const struct plan *plan, const struct isa *isa,
                           const struct kernel *kernel) {
  if (!isa->dot_product || !plan->group_size || !kernel->multiplies || kernel->weights.split ||
      (kernel->weights.bits == 8 && !isa->pairs_tokens))
    return 0;
  size_t most = larger(PANEL_BYTES / (plan->tile_rows * plan->group_size), 1);
  size_t panels = round_up(kernel->stride, most) / most;
  return round_up(kernel->stride, panels) / panels;
}

/* The strips take the usual number of tokens, then 2, then 1. A strip of 4 is generated only for
 * weights in bit fields, which are slow to unpack. If an algorithm of turns.c.in takes the large
 * batches, strips serve only those of fewer than LEAST_TURNS tokens. */
struct matrix_tiling tile_matrix(const struct plan *plan, const struct isa *isa,
                                 const struct kernel *kernel) {
  struct matrix_tiling tiling = {encoding_for(plan, isa, kernel), panel_groups(plan, isa, kernel),
                                 LEAST_TURNS,
                                 .least_tiles = larger(SHARED_BYTES / kernel->tile_bytes, 1)};
  if (tiling.panel_groups)
    tiling.least_unpacked = isa->pairs_tokens ? LEAST_PAIRED : LEAST_PANEL;
  size_t tokens = smaller(tile_tokens(plan, isa), tiling.encoding ? 2 : SIZE_MAX);
  /* ENCODING_FLIPPED needs no strips: it does little before the tokens, and so suits any number. */
  for (; tokens && tiling.encoding != ENCODING_FLIPPED;
       tokens = tokens > 4 && has_fields(kernel) ? 4 : smaller(tokens - 1, 2))
    tiling.strips[tiling.strip_count++] =
        plan_strip(plan, isa, kernel, tokens, strip_vectors(plan, isa, tokens));
  return tiling;
}

/* Half of the registers hold sums. */
size_t tile_delta(const struct model *model, const struct isa *isa, size_t sums) {
  size_t all = model->delta.value_dim / isa->lanes, vectors = 1;
  while (2 * vectors * sums <= isa->registers / 2 && all % (2 * vectors) == 0)
    vectors *= 2;
  return vectors;
}

struct strip tile_transform(const struct model *model, const struct isa *isa) {
  size_t columns = model->transform / larger(model->factor, 1);
  size_t vectors = smaller(larger(columns / isa->lanes, 1), model->factor ? isa->registers / 8 : 8);
  return (struct strip){smaller(model->factor, isa->registers / 2 / vectors), .vectors = vectors};
}

struct attention_tiling tile_attention(const struct plan *plan, const struct isa *isa,
                                       size_t layer) {
  const struct attention *attention = &plan->model->layer[layer].attention;
  size_t lanes = isa->lanes, registers = isa->registers;
  struct attention_tiling tiling;
  /* With few query heads there are too few independent sums, so each takes two vectors of keys at
   * once, unless something else hides the latency. */
  size_t heads = plan->flash ? attention->heads / attention->kv_heads : 1;
  bool waits = !isa->slow_loads && !(isa->integer_scores && plan->kv_bits == 8);
  size_t keys =
      spec_number(plan->spec, KEY_TILE_KEYS, heads < INDEPENDENT_SUMS && waits ? 2 * lanes : lanes);
  for (tiling.keys = lanes; tiling.keys < keys;)
    tiling.keys *= 2;
  tiling.queries = plan->flash ? smaller(larger(TILE_HEADS / heads, 1), plan->batch) : 1;

  size_t vectors = round_up(attention->value_dim, lanes) / lanes;
  size_t fitting = larger((plan->kv_bits == 8 ? registers / 2 : registers * 3 / 4) / heads, 1);
  size_t passes = round_up(vectors, fitting) / fitting;
  tiling.value_slice = round_up(vectors, passes) / passes * lanes;
  return tiling;
}
