/* Turns stored values into floats, a row at a time, so that no tensor is ever held whole: plain
 * numbers, GGUF's blocks, Needle's codes, random values that depend on a seed and an index alone,
 * or another tensor's with an adapter's change. */
#include "tensor.h"

#include <math.h>
#include <string.h>

/* Loops over a row take this many values at a time, since compilers vectorise fixed lengths at
 * -O2. */
enum { STEP = 16 };

/* SplitMix64's increment, and its finaliser. */
#define GOLDEN_GAMMA 0x9E3779B97F4A7C15U

static uint64_t mix(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

uint64_t seed_for(uint64_t seed, const char *name) {
  for (; *name; name++)
    seed = mix(seed + GOLDEN_GAMMA * (uint8_t)*name);
  return seed;
}

/* Approximates a normal distribution by the sum of four uniform numbers. That needs no C library,
 * and so gives the same bits everywhere. */
static float random_value(const struct tensor *tensor, size_t index) {
  enum { SUM_MEAN = 2 * UINT16_MAX, SUM_DEVIATION = 37837 };
  uint64_t bits = mix(tensor->seed + GOLDEN_GAMMA * index);
  uint64_t sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
  return tensor->mean + ((float)sum - SUM_MEAN) / SUM_DEVIATION * tensor->deviation;
}

void hadamard(float *values, size_t size) {
  for (size_t half = 1; half < size; half *= 2)
    for (float *low = values; low < values + size; low += 2 * half)
      for (size_t i = 0; i < half; i++) {
        float a = low[i], b = low[half + i];
        low[i] = a + b;
        low[half + i] = a - b;
      }
}

unsigned code_bits(unsigned kind) {
  return kind == TERNARY ? 2 : kind;
}

/* A row's indices are one stream of bits, the lowest first. */
unsigned code_at(const struct tensor *tensor, size_t row, size_t column) {
  unsigned bits = code_bits(tensor->kind);
  size_t group = tensor->codes->group;
  size_t at = (row * ((tensor->columns + group - 1) & ~(group - 1)) + column) * bits;
  if (!tensor->data)
    return mix(tensor->seed + GOLDEN_GAMMA * at) >> (64 - bits);
  const uint8_t *byte = tensor->data + at / 8;
  unsigned code = (byte[0] | (at % 8 + bits > 8 ? byte[1] << 8 : 0)) >> at % 8 & ((1U << bits) - 1);
  if (tensor->kind == TERNARY && code == 2)
    fail("%s: tensor %s: row %zu has the code 2, which ternary lacks", tensor->file->path,
         tensor->name, row);
  return code;
}

uint16_t norm_at(const struct tensor *tensor, size_t row, size_t group) {
  size_t size = tensor->codes->group;
  if (!tensor->data)
    return nearest_half(tensor->deviation * sqrtf((float)size));
  uint16_t norm = 0;
  memcpy(&norm, tensor->norms + 2 * (row * (round_up(tensor->columns, size) / size) + group), 2);
  return norm;
}

static void decode_row(const struct tensor *tensor, size_t row, float *out) {
  size_t size = tensor->codes->group;
  float values[MAX_GROUP_SIZE] = {0};
  for (size_t at = 0; at < tensor->columns; at += size) {
    float scale = half_value(norm_at(tensor, row, at / size)) / sqrtf((float)size);
    for (size_t i = 0; i < size; i++)
      values[i] = tensor->codes->values[tensor->kind][code_at(tensor, row, at + i)] * scale;
    hadamard(values, size);
    memcpy(out + at, values, smaller(size, tensor->columns - at) * sizeof *out);
  }
}

size_t element_bytes(enum element element) {
  if (element >= ELEMENT_E4M3 && element <= ELEMENT_E8M0)
    return 1;
  return element == ELEMENT_FLOAT32 ? sizeof(float) : sizeof(uint16_t);
}

/* E5M2 is the upper byte of a half. E4M3's bits fit into a half too, whose exponent has a bias that
 * is greater by 8; it has no infinity, and its only NaN has every bit set. E8M0 has no sign. */
static float byte_value(enum element element, uint32_t byte) {
  if (element == ELEMENT_E5M2)
    return half_value(byte << 8);
  if (element == ELEMENT_E8M0)
    return byte == 0xFF ? NAN : ldexpf(1, (int)byte - 127);
  return (byte & 0x7F) == 0x7F ? NAN : half_value((byte & 0x80) << 8 | (byte & 0x7F) << 7) * 0x1p8F;
}

static float stored_value(enum element element, const uint8_t *data, size_t index) {
  if (element_bytes(element) == 1)
    return byte_value(element, data[index]);
  if (element == ELEMENT_FLOAT32) {
    float value = 0;
    memcpy(&value, data + 4 * index, sizeof value);
    return value;
  }
  uint16_t half = 0;
  memcpy(&half, data + 2 * index, sizeof half);
  return element == ELEMENT_BFLOAT16 ? bfloat16_value(half) : half_value(half);
}

static float value_at(const struct tensor *tensor, size_t row, size_t column) {
  size_t index = tensor->transposed ? column * tensor->rows + row : row * tensor->columns + column;
  if (tensor->element == ELEMENT_RANDOM)
    return random_value(tensor, index);
  return stored_value(tensor->element, tensor->data, index);
}

static void widen(enum element element, const uint8_t *halves, size_t count, float *out) {
  for (; count >= STEP; count -= STEP, halves += 2 * (size_t)STEP, out += STEP) {
    uint16_t step[STEP];
    memcpy(step, halves, sizeof step);
    if (element == ELEMENT_BFLOAT16)
      for (size_t i = 0; i < STEP; i++)
        out[i] = bfloat16_value(step[i]);
    else
      for (size_t i = 0; i < STEP; i++)
        out[i] = half_value(step[i]);
  }
  for (size_t i = 0; i < count; i++)
    out[i] = stored_value(element, halves, i);
}

/* Reads part of a row of plain floats or of random values. */
static void read_values(const struct tensor *tensor, size_t row, size_t first, size_t count,
                        float *out) {
  size_t index = row * tensor->columns + first;
  if (tensor->transposed || tensor->element == ELEMENT_RANDOM)
    for (size_t i = 0; i < count; i++)
      out[i] = value_at(tensor, row, first + i);
  else if (tensor->element == ELEMENT_FLOAT32)
    memcpy(out, tensor->data + 4 * index, count * sizeof *out);
  else if (element_bytes(tensor->element) == 1)
    for (size_t i = 0; i < count; i++)
      out[i] = byte_value(tensor->element, tensor->data[index + i]);
  else
    widen(tensor->element, tensor->data + 2 * index, count, out);
}

static void apply_scales(const struct tensor *tensor, size_t row, float *values) {
  const struct scales *scales = tensor->scales;
  for (size_t first = 0; first < tensor->columns; first += scales->columns) {
    float factor = value_at(scales->factors, row / scales->rows, first / scales->columns);
    for (size_t i = first; i < smaller(first + scales->columns, tensor->columns); i++)
      values[i] *= factor;
  }
}

static size_t stored_row(const struct tensor *tensor, size_t row) {
  return stored_index(tensor->row_order, row);
}

static const uint8_t *blocks_of(const struct tensor *tensor, size_t row) {
  return tensor->data + stored_row(tensor, row) * block_bytes(tensor->blocks, tensor->columns);
}

float factor_to_length(float length, double squares) {
  return squares ? (float)(length / sqrt(squares)) : 0;
}

/* Adds one row of LoRA's product. Each sum goes in the order of the ranks, so that every host gives
 * the same bits. */
static void add_product(const struct merge *merge, size_t row, float *out) {
  enum { RUN = 256 };
  for (size_t first = 0; first < merge->down->columns; first += RUN) {
    size_t count = smaller(RUN, merge->down->columns - first);
    float sums[RUN] = {0}, values[RUN] = {0};
    for (size_t rank = 0; rank < merge->down->rows; rank++) {
      float weight = value_at(merge->up, row, rank);
      read_values(merge->down, rank, first, count, values);
      for (size_t i = 0; i < RUN; i++)
        sums[i] += weight * values[i];
    }
    for (size_t i = 0; i < count; i++)
      out[first + i] += merge->scale * sums[i];
  }
}

static void stretch(float *values, size_t count, float length) {
  double squares = 0;
  for (size_t i = 0; i < count; i++)
    squares += (double)values[i] * values[i];
  float factor = factor_to_length(length, squares);
  for (size_t i = 0; i < count; i++)
    values[i] *= factor;
}

static void merge_row(const struct merge *merge, size_t row, float *out) {
  if (merge->row_sources && merge->row_sources[row])
    read_row(merge->new_rows, merge->row_sources[row] - 1, out);
  else
    read_row(merge->base, row, out);
  if (merge->up)
    add_product(merge, row, out);
  if (merge->row_lengths)
    stretch(out, merge->base->columns, merge->row_lengths[row]);
  for (size_t i = 0; merge->column_factors && i < merge->base->columns; i++)
    out[i] *= merge->column_factors[i];
}

static _Noreturn void fail_on_value(const struct tensor *tensor, size_t row, size_t column) {
  if (tensor->merge)
    fail("%s: tensor %s: merged into row %zu, it gives a value that is not finite",
         tensor->merge->up->file->path, tensor->merge->up->name, row);
  fail("%s: tensor %s: value %zu is not finite", tensor->file->path, tensor->name,
       tensor->transposed ? column * tensor->rows + row
                          : stored_row(tensor, row) * tensor->columns + column);
}

static void check_finite(const struct tensor *tensor, size_t row, const float *values) {
  uint32_t exponent = float_bits(INFINITY), found[STEP] = {0}, any = 0;
  size_t at = 0;
  for (; at + STEP <= tensor->columns; at += STEP)
    for (size_t i = 0; i < STEP; i++)
      found[i] |= (float_bits(values[at + i]) & exponent) == exponent;
  for (size_t i = 0; i < STEP; i++)
    any |= found[i];
  for (at = any ? 0 : at; at < tensor->columns; at++)
    if (!isfinite(values[at]))
      fail_on_value(tensor, row, at);
}

void read_row(const struct tensor *tensor, size_t row, float *out) {
  if (tensor->element == ELEMENT_CODE) {
    decode_row(tensor, row, out);
    return;
  }
  if (tensor->element == ELEMENT_MERGED)
    merge_row(tensor->merge, row, out);
  else if (tensor->element == ELEMENT_TRANSPOSE)
    read_transposed(tensor, row, out);
  else if (tensor->element == ELEMENT_BLOCKS)
    decode_blocks(tensor->blocks, blocks_of(tensor, row), tensor->columns, out);
  else
    read_values(tensor, stored_row(tensor, row), 0, tensor->columns, out);
  if (tensor->scales)
    apply_scales(tensor, row, out);
  if (tensor->fold)
    unfold_row(tensor->fold, out);
  check_finite(tensor, row, out);
  unshuffle(tensor->column_order, out, tensor->columns, sizeof *out);
}

/* Columns can be put back in order only by whole groups, and only if no rotation has mixed them. */
struct integer_form stored_form(const struct tensor *tensor) {
  struct integer_form none = {0}, form = integer_form(tensor->blocks);
  size_t run = tensor->column_order.run;
  if (tensor->element != ELEMENT_BLOCKS)
    return none;
  return run && (tensor->fold || run % larger(form.run, SMALL_BLOCK)) ? none : form;
}

void read_integers(const struct tensor *tensor, size_t row, int8_t *integers,
                   struct run_scales *scales) {
  size_t runs = tensor->columns / SHORTEST_RUN;
  split_blocks(tensor->blocks, blocks_of(tensor, row), tensor->columns, integers, scales);
  for (size_t i = 0; i < 2 * runs; i++)
    if ((scales[i / 2].units[i % 2] & HALF_EXPONENT) == HALF_EXPONENT)
      fail_on_value(tensor, row, i / 2 * SHORTEST_RUN);
  struct shuffle of_runs = tensor->column_order;
  of_runs.run /= SHORTEST_RUN;
  unshuffle(tensor->column_order, integers, tensor->columns, sizeof *integers);
  unshuffle(of_runs, scales, runs, sizeof *scales);
}

float *all_values(const struct tensor *tensor) {
  float *values = allocate(tensor->rows * tensor->columns, sizeof *values);
  for (size_t row = 0; row < tensor->rows; row++)
    read_row(tensor, row, values + row * tensor->columns);
  return values;
}

void need_start(const struct tensor *tensor) {
  enum { VALUES = 1024 };
  if (tensor->merge) {
    const struct tensor *parts[] = {tensor->merge->base, tensor->merge->up, tensor->merge->down};
    for (size_t i = 0; i < COUNT(parts) && parts[i]; i++)
      need_start(parts[i]);
    return;
  }
  if (tensor->scales)
    need_start(tensor->scales->factors);
  size_t bytes = VALUES * element_bytes(tensor->element);
  /* Values that were made here are outside the file, so nothing is fetched for them. */
  need_bytes(tensor->file, (uintptr_t)tensor->data - (uintptr_t)tensor->file->data,
             tensor->blocks ? block_bytes(tensor->blocks, VALUES) : bytes);
}

struct tensor *merged(struct merge merge, size_t rows) {
  struct tensor *tensor = with_values(merge.base, rows, merge.base->columns, NULL);
  tensor->element = ELEMENT_MERGED;
  tensor->merge = KEEP(merge);
  return tensor;
}

struct tensor *with_values(const struct tensor *like, size_t rows, size_t columns,
                           const float *values) {
  return KEEP((struct tensor){like->name, rows, columns, like->use, ELEMENT_FLOAT32,
                              .addend = like->addend, .file = like->file,
                              .data = (const uint8_t *)values});
}

bool same_values(const struct tensor *a, const struct tensor *b) {
  float *first = allocate(a->columns, sizeof *first),
        *second = allocate(a->columns, sizeof *second);
  need_start(a);
  need_start(b);
  for (size_t row = 0; row < a->rows; row++) {
    read_row(a, row, first);
    read_row(b, row, second);
    for (size_t i = 0; i < a->columns; i++)
      if (first[i] != second[i])
        return false;
  }
  return true;
}
