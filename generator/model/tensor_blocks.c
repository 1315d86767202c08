/* Decodes GGUF's quantised blocks. Every type is first unpacked to the same representation: an
 * integer for each column, and a scale and an offset (`floor`) for each run of 16 columns. A weight
 * is scale * integer - floor, which rounds as llama.cpp's own decoding does. The inner loops have a
 * fixed length, so that compilers vectorise them at -O2. */
#include "tensor_blocks.h"

#include "../support/floats.h"

enum { RUN = SHORTEST_RUN, RUNS = LARGE_BLOCK / RUN };

struct unpacked {
  int8_t integers[RUNS][RUN];
  float scales[RUNS], floors[RUNS];
};

const int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                               1,    13,   25,  38,  53,  69,  89,  113};

static uint32_t short_at(const uint8_t *bytes) {
  return bytes[0] | (uint32_t)bytes[1] << 8;
}

static uint32_t word_at(const uint8_t *bytes) {
  return short_at(bytes) | short_at(bytes + 2) << 16;
}

static float half_at(const uint8_t *bytes) {
  return half_value(short_at(bytes));
}

static uint32_t nibble_at(const uint8_t *bytes, size_t index) {
  return bytes[index / 2] >> index % 2 * 4 & 15;
}

/* Adds to each integer the field of `width` bits at `shift` in its byte, moved up to `place`. */
static inline void add_field(int8_t *restrict run, const uint8_t *restrict bytes, size_t shift,
                             unsigned width, unsigned place) {
  for (size_t i = 0; i < RUN; i++)
    run[i] = (int8_t)(run[i] + ((bytes[i] >> shift & ((1U << width) - 1)) << place));
}

/* Starts two runs from the low and then the high halves of 16 bytes. */
static inline void take_nibbles(int8_t (*runs)[RUN], const uint8_t *bytes, int least) {
  memset(runs, least, 2 * sizeof *runs);
  add_field(runs[0], bytes, 0, 4, 0);
  add_field(runs[1], bytes, 4, 4, 0);
}

static void take_levels(int8_t (*runs)[RUN], const uint8_t *bytes, const int8_t *levels) {
  for (size_t i = 0; i < RUN; i++) {
    runs[0][i] = levels[bytes[i] & 15];
    runs[1][i] = levels[bytes[i] >> 4];
  }
}

/* Adds 16 to each of 32 integers whose bit is set. The lowest bit is the first column's. */
static void add_fifth_bits(int8_t (*runs)[RUN], const uint8_t *bytes) {
  static const uint16_t masks[RUN] = {0x1,   0x2,   0x4,   0x8,   0x10,   0x20,   0x40,   0x80,
                                      0x100, 0x200, 0x400, 0x800, 0x1000, 0x2000, 0x4000, 0x8000};
  for (size_t run = 0; run < 2; run++) {
    uint16_t bits = (uint16_t)(bytes[2 * run] | bytes[2 * run + 1] << 8);
    for (size_t i = 0; i < RUN; i++)
      runs[run][i] = (int8_t)(runs[run][i] + (bits & masks[i] ? 16 : 0));
  }
}

static void scale_pair(struct unpacked *out, size_t run, float scale, float floor) {
  out->scales[run] = out->scales[run + 1] = scale;
  out->floors[run] = out->floors[run + 1] = floor;
}

/* The comment above each unpack function lists the block's fields in order, each followed by its
 * size in bytes. So "scale 2, nibbles 16" is a 2-byte scale and then 16 bytes of 4-bit integers. A
 * "unit" is a half that multiplies the small integer scales of the block's runs. */

/* A byte holds four consecutive columns, the first in its lowest bits. */
static void unpack_two_bits(const uint8_t *block, size_t runs, struct unpacked *out) {
  for (size_t run = 0; run < runs; run++) {
    uint32_t codes = word_at(block + 2 + 4 * run);
    for (size_t i = 0; i < RUN; i++)
      out->integers[run][i] = (int8_t)((int)(codes >> 2 * i & 3) - 1);
    out->scales[run] = half_at(block);
  }
}

/* scale 2, codes 16 */
static void unpack_q2_0(const uint8_t *block, struct unpacked *out) {
  unpack_two_bits(block, 4, out);
}

/* scale 2, codes 32 */
static void unpack_pq2_0(const uint8_t *block, struct unpacked *out) {
  unpack_two_bits(block, 8, out);
}

/* scale 2, integers 32 */
static void unpack_q8_0(const uint8_t *block, struct unpacked *out) {
  memcpy(out->integers, block + 2, SMALL_BLOCK);
  scale_pair(out, 0, half_at(block), 0);
}

/* scale 2, fifth bits 4, nibbles 16 */
static void unpack_q5_0(const uint8_t *block, struct unpacked *out) {
  take_nibbles(out->integers, block + 6, -16);
  add_fifth_bits(out->integers, block + 2);
  scale_pair(out, 0, half_at(block), 0);
}

/* scale 2, nibbles 16 */
static void unpack_q4_0(const uint8_t *block, struct unpacked *out) {
  take_nibbles(out->integers, block + 2, -8);
  scale_pair(out, 0, half_at(block), 0);
}

/* scale 2, nibbles 16 */
static void unpack_iq4_nl(const uint8_t *block, struct unpacked *out) {
  take_levels(out->integers, block + 2, iq4_levels);
  scale_pair(out, 0, half_at(block), 0);
}

/* scale 2, least weight 2, nibbles 16 */
static void unpack_q4_1(const uint8_t *block, struct unpacked *out) {
  take_nibbles(out->integers, block + 4, 0);
  scale_pair(out, 0, half_at(block), -half_at(block + 2));
}

/* scale 2, least weight 2, fifth bits 4, nibbles 16 */
static void unpack_q5_1(const uint8_t *block, struct unpacked *out) {
  take_nibbles(out->integers, block + 8, 0);
  add_fifth_bits(out->integers, block + 4);
  scale_pair(out, 0, half_at(block), -half_at(block + 2));
}

/* Adds one bit field to all the integers of a large block. Such fields are stored in stripes of 32
 * bytes, with one column in each byte. A stripe thus holds 8 / width sets of 32 columns, the first
 * set in its lowest bits. */
static inline void add_striped(struct unpacked *out, const uint8_t *stripes, unsigned width,
                               unsigned place) {
  size_t fields = 8 / width;
  for (size_t run = 0; run < RUNS; run++)
    add_field(out->integers[run], stripes + run / 2 / fields * 2 * RUN + run % 2 * RUN,
              run / 2 % fields * width, width, place);
}

/* a nibble each of scale and floor for each run 16, two bits 64, their units 2 and 2 */
static void unpack_q2_k(const uint8_t *block, struct unpacked *out) {
  float scale = half_at(block + 80), floor = half_at(block + 82);
  memset(out->integers, 0, sizeof out->integers);
  add_striped(out, block + 16, 2, 0);
  for (size_t run = 0; run < RUNS; run++) {
    out->scales[run] = scale * (float)(block[run] & 15);
    out->floors[run] = floor * (float)(block[run] >> 4);
  }
}

/* third bits 32, two bits 64, the scales' low nibbles 8 and high two bits 4, their unit 2 */
static void unpack_q3_k(const uint8_t *block, struct unpacked *out) {
  float scale = half_at(block + 108);
  memset(out->integers, -4, sizeof out->integers);
  add_striped(out, block + 32, 2, 0);
  add_striped(out, block, 1, 2);
  for (size_t run = 0; run < RUNS; run++) {
    int low = block[96 + run % 8] >> run / 8 * 4 & 15;
    int high = block[104 + run % 4] >> run / 4 * 2 & 3;
    out->scales[run] = scale * (float)(low + 16 * high - 32);
  }
}

/* units of scale and floor 2 and 2, and six bits of each for every 32 columns 12. The first four
 * scales and floors have a byte each, whose top bits complete the nibbles of the last four. */
static void take_six_bit_scales(const uint8_t *block, struct unpacked *out) {
  float scale = half_at(block), floor = half_at(block + 2);
  const uint8_t *scales = block + 4, *floors = block + 8, *nibbles = block + 12;
  for (size_t i = 0; i < 4; i++) {
    scale_pair(out, 2 * i, scale * (float)(scales[i] & 63), floor * (float)(floors[i] & 63));
    scale_pair(out, 2 * i + RUNS / 2, scale * (float)((nibbles[i] & 15) | scales[i] >> 6 << 4),
               floor * (float)(nibbles[i] >> 4 | floors[i] >> 6 << 4));
  }
}

/* scales 16, nibbles 128 */
static void unpack_q4_k(const uint8_t *block, struct unpacked *out) {
  take_six_bit_scales(block, out);
  memset(out->integers, 0, sizeof out->integers);
  add_striped(out, block + 16, 4, 0);
}

/* scales 16, fifth bits 32, nibbles 128 */
static void unpack_q5_k(const uint8_t *block, struct unpacked *out) {
  take_six_bit_scales(block, out);
  memset(out->integers, 0, sizeof out->integers);
  add_striped(out, block + 48, 4, 0);
  add_striped(out, block + 16, 1, 4);
}

/* nibbles in stripes of 64 bytes 128, high two bits 64, signed scales 16, their unit 2 */
static void unpack_q6_k(const uint8_t *block, struct unpacked *out) {
  float scale = half_at(block + 208);
  memset(out->integers, -32, sizeof out->integers);
  add_striped(out, block + 128, 2, 4);
  for (size_t run = 0; run < RUNS; run++) {
    add_field(out->integers[run], block + run / 8 * 4 * RUN + run % 4 * RUN, run / 4 % 2 * 4, 4, 0);
    out->scales[run] = scale * (float)(int8_t)block[192 + run];
  }
}

/* the scales' unit 2, their high two bits 2 and low nibbles 4, nibbles 128 */
static void unpack_iq4_xs(const uint8_t *block, struct unpacked *out) {
  float scale = half_at(block);
  for (size_t pair = 0; pair < RUNS / 2; pair++) {
    int low = (int)nibble_at(block + 4, pair);
    int high = block[2 + pair / 4] >> pair % 4 * 2 & 3;
    take_levels(out->integers + 2 * pair, block + 8 + pair * RUN, iq4_levels);
    scale_pair(out, 2 * pair, scale * (float)(low + 16 * high - 32), 0);
  }
}

/* The types with a grid take their columns in groups of eight. A group is one point of the grid, or
 * in IQ3 two points of four coordinates. */
enum { GROUP = 8, HALF_GROUP = 4, GROUPS = LARGE_BLOCK / GROUP };

static int8_t *group_at(struct unpacked *out, size_t group) {
  return out->integers[group / 2] + group % 2 * GROUP;
}

/* A coordinate is negative where `signs` has its bit. */
static void take_point(int8_t *integers, const int8_t *grid, size_t size, size_t index,
                       uint32_t signs) {
  for (size_t i = 0; i < size; i++)
    integers[i] = (int8_t)(signs >> i & 1 ? -grid[index * size + i] : grid[index * size + i]);
}

/* Where only seven signs are stored, the eighth makes the number of negative weights even. */
static uint32_t eight_signs(uint32_t bits) {
  return (bits & 127) | (uint32_t)__builtin_parity(bits & 127) << 7;
}

/* A stored scale n stands for the odd multiple 2n + 1 of the block's unit. */
static float odd_scale(float unit, uint32_t stored) {
  return unit * (float)(2 * stored + 1);
}

/* IQ1 moves each group's -1, 0 and 1 up or down by an eighth, so its integers count eighths. */
static void take_shifted(int8_t *integers, const int8_t *grid, size_t index, uint32_t down) {
  for (size_t i = 0; i < GROUP; i++)
    integers[i] = (int8_t)(8 * grid[index * GROUP + i] + (down ? -1 : 1));
}

/* unit 2, indices 32, and for every four groups 2: three more bits of each index, three of scale
 * and one of shift */
static void unpack_iq1_s(const uint8_t *block, struct unpacked *out) {
  const int8_t *grid = grid_points(GRID_IQ1_S);
  for (size_t group = 0; group < GROUPS; group++) {
    uint32_t shared = short_at(block + 34 + group / 4 * 2);
    take_shifted(group_at(out, group), grid, block[2 + group] | (shared >> group % 4 * 3 & 7) << 8,
                 shared >> 15);
    out->scales[group / 2] = odd_scale(half_at(block) / 8, shared >> 12 & 7);
  }
}

/* indices 32, a nibble for each group with three more bits of its index and its shift 16, and for
 * every four runs 2: three bits of each scale and a nibble of the unit */
static void unpack_iq1_m(const uint8_t *block, struct unpacked *out) {
  const int8_t *grid = grid_points(GRID_IQ1_S);
  uint32_t unit = 0;
  for (size_t i = 0; i < 4; i++)
    unit |= nibble_at(block + 48, 4 * i + 3) << 4 * i;
  for (size_t group = 0; group < GROUPS; group++) {
    uint32_t more = nibble_at(block + 32, group);
    take_shifted(group_at(out, group), grid, block[group] | (more & 7) << 8, more >> 3);
  }
  for (size_t run = 0; run < RUNS; run++)
    out->scales[run] =
        odd_scale(half_value(unit) / 8, short_at(block + 48 + run / 4 * 2) >> run % 4 * 3 & 7);
}

/* unit 2, and for every four groups: indices 4, and seven signs of each with a nibble of scale 4 */
static void unpack_iq2_xxs(const uint8_t *block, struct unpacked *out) {
  const int8_t *grid = grid_points(GRID_IQ2_XXS);
  for (size_t group = 0; group < GROUPS; group++) {
    const uint8_t *indices = block + 2 + group / 4 * 8;
    uint32_t shared = word_at(indices + 4);
    take_point(group_at(out, group), grid, GROUP, indices[group % 4],
               eight_signs(shared >> group % 4 * 7));
    out->scales[group / 2] = odd_scale(half_at(block) / 8, shared >> 28);
  }
}

/* unit 2, nine bits of index and seven signs for each group 64, a nibble of scale for each run 8 */
static void unpack_iq2_xs(const uint8_t *block, struct unpacked *out) {
  const int8_t *grid = grid_points(GRID_IQ2_XS);
  for (size_t group = 0; group < GROUPS; group++) {
    uint32_t bits = short_at(block + 2 + 2 * group);
    take_point(group_at(out, group), grid, GROUP, bits & 511, eight_signs(bits >> 9));
    out->scales[group / 2] = odd_scale(half_at(block) / 8, nibble_at(block + 66, group / 2));
  }
}

/* unit 2, indices 32, signs 32, two more bits of each index 8, a nibble of scale for each run 8 */
static void unpack_iq2_s(const uint8_t *block, struct unpacked *out) {
  const int8_t *grid = grid_points(GRID_IQ2_S);
  for (size_t group = 0; group < GROUPS; group++) {
    size_t high = block[66 + group / 4] >> group % 4 * 2 & 3;
    take_point(group_at(out, group), grid, GROUP, block[2 + group] | high << 8, block[34 + group]);
    out->scales[group / 2] = odd_scale(half_at(block) / 8, nibble_at(block + 74, group / 2));
  }
}

/* unit 2, indices 64, and for every four groups 4: seven signs of each and a nibble of scale */
static void unpack_iq3_xxs(const uint8_t *block, struct unpacked *out) {
  const int8_t *grid = grid_points(GRID_IQ3_XXS);
  for (size_t group = 0; group < GROUPS; group++) {
    uint32_t shared = word_at(block + 66 + group / 4 * 4);
    for (size_t half = 0; half < 2; half++)
      take_point(group_at(out, group) + half * HALF_GROUP, grid, HALF_GROUP,
                 block[2 + 2 * group + half],
                 eight_signs(shared >> group % 4 * 7) >> half * HALF_GROUP);
    out->scales[group / 2] = odd_scale(half_at(block) / 4, shared >> 28);
  }
}

/* unit 2, indices 64, their ninth bits 8, signs 32, a nibble of scale for every four groups 4 */
static void unpack_iq3_s(const uint8_t *block, struct unpacked *out) {
  const int8_t *grid = grid_points(GRID_IQ3_S);
  for (size_t point = 0; point < LARGE_BLOCK / HALF_GROUP; point++) {
    size_t high = block[66 + point / 8] >> point % 8 & 1;
    take_point(group_at(out, point / 2) + point % 2 * HALF_GROUP, grid, HALF_GROUP,
               block[2 + point] | high << 8, nibble_at(block + 74, point));
  }
  for (size_t pair = 0; pair < RUNS / 2; pair++)
    scale_pair(out, 2 * pair, odd_scale(half_at(block), nibble_at(block + 106, pair)), 0);
}

/* Stripes of 32, 16 and 4 bytes, scale 2. A byte is a fraction of 256, and its first digits in base
 * 3 are weights: five of them, or four in the last stripe. */
static void unpack_tq1_0(const uint8_t *block, struct unpacked *out) {
  static const struct {
    size_t first, bytes, digits;
  } stripes[] = {{0, 32, 5}, {32, 16, 5}, {48, 4, 4}};
  for (size_t stripe = 0, column = 0; column < LARGE_BLOCK; stripe++)
    for (size_t digit = 0, power = 1; digit < stripes[stripe].digits; digit++, power *= 3)
      for (size_t i = 0; i < stripes[stripe].bytes; i++, column++) {
        int fraction = (uint8_t)(block[stripes[stripe].first + i] * power);
        out->integers[column / RUN][column % RUN] = (int8_t)((3 * fraction >> 8) - 1);
      }
  for (size_t run = 0; run < RUNS; run++)
    out->scales[run] = half_at(block + 52);
}

/* two bits 64, scale 2 */
static void unpack_tq2_0(const uint8_t *block, struct unpacked *out) {
  memset(out->integers, -1, sizeof out->integers);
  add_striped(out, block, 2, 0);
  for (size_t run = 0; run < RUNS; run++)
    out->scales[run] = half_at(block + 64);
}

/* the scale's exponent 1, nibbles 16. A nibble is a float of four bits, here doubled to be whole.
 */
static void unpack_mxfp4(const uint8_t *block, struct unpacked *out) {
  static const int8_t doubled[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  take_levels(out->integers, block + 1, doubled);
  scale_pair(out, 0, ldexpf(1, block[0] - 128), 0);
}

static const struct {
  size_t columns, bytes;
  void (*unpack)(const uint8_t *block, struct unpacked *out); /* may leave floors as they are */
  struct integer_form form;
  size_t units_at; /* the offset of the scales' unit, which that of the floors follows */
} kinds[BLOCK_KINDS] = {
    [BLOCK_Q2_0] = {64, 18, unpack_q2_0, .form = {2, 1, .run = 64}},
    [BLOCK_PQ2_0] = {128, 34, unpack_pq2_0, .form = {2, 1, .run = 128}},
    [BLOCK_Q8_0] = {SMALL_BLOCK, 34, unpack_q8_0, .form = {8, 128, .run = 32}},
    [BLOCK_Q5_0] = {SMALL_BLOCK, 22, unpack_q5_0, .form = {5, 16, .run = 32}},
    [BLOCK_Q4_0] = {SMALL_BLOCK, 18, unpack_q4_0, .form = {4, 8, .run = 32}},
    [BLOCK_IQ4_NL] = {SMALL_BLOCK, 18, unpack_iq4_nl, .form = {4, 0, .run = 32, .uneven = true}},
    [BLOCK_Q4_1] = {SMALL_BLOCK, 20, unpack_q4_1, .form = {4, 0, .run = 32, .floors = true}},
    [BLOCK_Q5_1] = {SMALL_BLOCK, 24, unpack_q5_1, .form = {5, 0, .run = 32, .floors = true}},
    [BLOCK_Q2_K] = {LARGE_BLOCK, 84, .unpack = unpack_q2_k},
    [BLOCK_Q3_K] = {LARGE_BLOCK, 110, unpack_q3_k, .form = {3, 4, .run = 16}, .units_at = 108},
    [BLOCK_Q4_K] = {LARGE_BLOCK, 144, unpack_q4_k, .form = {4, 0, .run = 32, .floors = true}},
    [BLOCK_Q5_K] = {LARGE_BLOCK, 176, unpack_q5_k, .form = {5, 0, .run = 32, .floors = true}},
    [BLOCK_Q6_K] = {LARGE_BLOCK, 210, unpack_q6_k, .form = {6, 32, .run = 16}, .units_at = 208},
    [BLOCK_IQ4_XS] = {LARGE_BLOCK, 136, unpack_iq4_xs, .form = {4, 0, .run = 32, .uneven = true}},
    [BLOCK_IQ1_S] = {LARGE_BLOCK, 50, .unpack = unpack_iq1_s},
    [BLOCK_IQ1_M] = {LARGE_BLOCK, 56, .unpack = unpack_iq1_m},
    [BLOCK_IQ2_XXS] = {LARGE_BLOCK, 66, .unpack = unpack_iq2_xxs},
    [BLOCK_IQ2_XS] = {LARGE_BLOCK, 74, .unpack = unpack_iq2_xs},
    [BLOCK_IQ2_S] = {LARGE_BLOCK, 82, .unpack = unpack_iq2_s},
    [BLOCK_IQ3_XXS] = {LARGE_BLOCK, 98, .unpack = unpack_iq3_xxs},
    [BLOCK_IQ3_S] = {LARGE_BLOCK, 110, .unpack = unpack_iq3_s},
    [BLOCK_TQ1_0] = {LARGE_BLOCK, 54, .unpack = unpack_tq1_0},
    [BLOCK_TQ2_0] = {LARGE_BLOCK, 66, .unpack = unpack_tq2_0},
    [BLOCK_MXFP4] = {SMALL_BLOCK, 17, .unpack = unpack_mxfp4}};

size_t block_columns(enum block_kind kind) {
  return kinds[kind].columns;
}

size_t block_bytes(enum block_kind kind, size_t columns) {
  return columns / kinds[kind].columns * kinds[kind].bytes;
}

static void scale_run(const int8_t *restrict run, float scale, float floor, float *restrict out) {
  for (size_t i = 0; i < RUN; i++)
    out[i] = scale * (float)run[i] - floor;
}

void decode_blocks(enum block_kind kind, const uint8_t *blocks, size_t columns, float *out) {
  struct unpacked block = {0};
  for (const float *end = out + columns; out < end; blocks += kinds[kind].bytes) {
    kinds[kind].unpack(blocks, &block);
    for (size_t run = 0; run < kinds[kind].columns / RUN; run++, out += RUN)
      scale_run(block.integers[run], block.scales[run], block.floors[run], out);
  }
}

struct integer_form integer_form(enum block_kind kind) {
  return kinds[kind].form;
}

/* A scale is the exact product of its unit and its factor, so dividing gives the factor back. */
static int16_t factor_of(float scale, float unit) {
  return (int16_t)(isnormal(unit) ? scale / unit : 0);
}

void split_blocks(enum block_kind kind, const uint8_t *blocks, size_t columns, int8_t *integers,
                  struct run_scales *scales) {
  struct unpacked block = {0};
  bool large = kinds[kind].columns == LARGE_BLOCK;
  for (size_t at = 0; at < columns; at += kinds[kind].columns, blocks += kinds[kind].bytes) {
    struct run_scales shared = {{(uint16_t)short_at(blocks + kinds[kind].units_at)}, {1, 1}};
    if (kinds[kind].form.floors) /* a small block stores its least weight, which is minus that */
      shared.units[FLOOR] = (uint16_t)(short_at(blocks + 2) ^ (large ? 0 : HALF_SIGN));
    float scale = half_value(shared.units[SCALE]), floor = half_value(shared.units[FLOOR]);
    kinds[kind].unpack(blocks, &block);
    memcpy(integers + at, block.integers, kinds[kind].columns);
    for (size_t run = 0; run < kinds[kind].columns / RUN; run++) {
      if (large) {
        shared.factors[SCALE] = factor_of(block.scales[run], scale);
        shared.factors[FLOOR] = factor_of(block.floors[run], floor);
      }
      *scales++ = shared;
    }
  }
}
