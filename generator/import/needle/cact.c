/* Reads the header and the directory of a .cact archive, checking every offset and size against the
 * file. What the fields and the records mean is for archive.c and tensors.c. */
#include "needle.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { NEEDLE2_HEADER_BYTES = 120, NEEDLE3_HEADER_BYTES = 196 };

/* Where a record's fields start, after a byte each of type and rank. */
enum { SHAPE_AT = 4, OFFSET_AT = 20, SIZE_AT = 28, GROUP_AT = 36, KIND_AT = 40, RECORD_BYTES = 44 };

enum { CODEBOOK_VALUES = 4 + 8 + 16, STANDARD_GROUP = 128 };

static uint32_t word_at(const struct file *file, size_t offset) {
  uint32_t word = 0;
  memcpy(&word, file->data + offset, sizeof word);
  return word;
}

/* One-bit and ternary codebooks are in no header: they are Lloyd-Max's for a normal distribution. A
 * ternary code is a signed number of two bits. */
static void set_group(struct codes *codes, size_t group) {
  float unit = 1 / sqrtf((float)group);
  codes->group = group;
  codes->values[1][0] = -(codes->values[1][1] = 0.7978845608F * unit);
  codes->values[TERNARY][3] = -(codes->values[TERNARY][1] = 1.2240064F * unit);
}

struct codes *standard_codes(void) {
  static const float positive[][8] = {
      [2] = {0.4528F, 1.5104F},
      [4] = {0.1284F, 0.388F, 0.6568F, 0.9423F, 1.2562F, 1.618F, 2.069F, 2.7326F}};
  struct codes *codes = allocate(1, sizeof *codes);
  set_group(codes, STANDARD_GROUP);
  for (size_t bits = 2; bits <= 4; bits += 2)
    for (size_t half = (size_t)1 << (bits - 1), i = 0; i < half; i++) {
      codes->values[bits][half + i] = positive[bits][i] / sqrtf(STANDARD_GROUP);
      codes->values[bits][half - 1 - i] = -codes->values[bits][half + i];
    }
  return codes;
}

static _Noreturn void fail_on_cut(const struct file *file, const char *place, uint64_t end) {
  fail("%s: %s: the file is cut: it has %zu bytes, and this ends at %" PRIu64, file->path, place,
       file->size, end);
}

static const char *describe_tag(uint32_t tag) {
  if (tag == CACT_TAG_NEEDLE2 - 1)
    return ", an older format";
  return memcmp(&tag, "vers", sizeof tag) == 0 ? ", a Git LFS pointer" : "";
}

struct cact open_cact(const struct file *file) {
  need_bytes(file, 0, sizeof(uint32_t));
  uint32_t tag = file->size >= 4 ? word_at(file, 0) : 0;
  if (tag != CACT_TAG_NEEDLE2 && tag != CACT_TAG_NEEDLE3)
    fail(
        "%s: byte 0: the tag is 0x%08X%s; supported are Needle 2's, 0x%08X, and Needle 3's, 0x%08X",
        file->path, tag, describe_tag(tag), CACT_TAG_NEEDLE2, CACT_TAG_NEEDLE3);
  size_t header = tag == CACT_TAG_NEEDLE2 ? NEEDLE2_HEADER_BYTES : NEEDLE3_HEADER_BYTES;
  struct cact cact = {file, tag, 1, header + CODEBOOK_VALUES * sizeof(float),
                      .codes = allocate(1, sizeof *cact.codes)};
  if (file->size < cact.directory)
    fail_on_cut(file, "the header", cact.directory);
  need_bytes(file, 0, cact.directory);
  cact.count = read_field(&cact, "num_tensors", 1, 1 << 20);
  read_field(&cact, "codebook_len", CODEBOOK_VALUES, CODEBOOK_VALUES);
  cact.end = cact.directory + cact.count * RECORD_BYTES;
  if (file->size < cact.end)
    fail_on_cut(file, "the directory", cact.end);
  need_bytes(file, 0, cact.end);
  for (size_t bits = 2, at = header; bits <= 4; bits++)
    for (size_t i = 0; i < (size_t)1 << bits; i++, at += sizeof(float)) {
      float value = cact.codes->values[bits][i] = bits_float(word_at(file, at));
      if (!(fabsf(value) < 1e4F) || (i && value <= cact.codes->values[bits][i - 1]))
        fail("%s: byte %zu: the %zu-bit codebook must be finite and ascending", file->path, at,
             bits);
    }
  return cact;
}

size_t read_field(struct cact *cact, const char *name, size_t least, size_t most) {
  size_t offset = 4 * cact->field++, value = word_at(cact->file, offset);
  if (value < least || value > most)
    fail("%s: byte %zu: the header's %s is %zu; it must be from %zu to %zu", cact->file->path,
         offset, name, value, least, most);
  return value;
}

struct cact_record peek_record(const struct cact *cact, const char *name) {
  if (cact->next == cact->count)
    fail("%s: tensor %s is missing: the archive has only %zu", cact->file->path, name, cact->count);
  size_t at = cact->directory + cact->next * RECORD_BYTES;
  const uint8_t *bytes = (const uint8_t *)cact->file->data + at;
  struct cact_record record = {bytes[0], bytes[1], word_at(cact->file, at + GROUP_AT),
                               .kind = word_at(cact->file, at + KIND_AT)};
  for (size_t i = 0; i < RECORD_RANK; i++)
    record.shape[i] =
        i < record.rank ? word_at(cact->file, at + SHAPE_AT + sizeof(uint32_t) * i) : 1;
  memcpy(&record.offset, bytes + OFFSET_AT, sizeof record.offset);
  memcpy(&record.bytes, bytes + SIZE_AT, sizeof record.bytes);
  return record;
}

const uint8_t *take_bytes(struct cact *cact, const char *name, size_t *size) {
  struct cact_record record = peek_record(cact, name);
  const char *place = format("tensor %s", name);
  if (record.offset > INT64_MAX || record.bytes > INT64_MAX)
    fail("%s: %s: its offset or size overflows", cact->file->path, place);
  if (record.offset + record.bytes > cact->file->size)
    fail_on_cut(cact->file, place, record.offset + record.bytes);
  if (record.offset < cact->end)
    fail("%s: %s: its bytes overlap those before them", cact->file->path, place);
  cact->next++;
  cact->end = record.offset + record.bytes;
  *size = record.bytes;
  return (const uint8_t *)cact->file->data + record.offset;
}

/* Returns the bytes of a row's indices. */
static size_t take_codes(struct cact *cact, struct cact_record record, struct tensor *tensor,
                         const char *place) {
  if (record.kind < 1 || record.kind >= CODE_KINDS)
    fail("%s: its width is %u; supported are 1 to 4 bits, and 5 for ternary", place, record.kind);
  if (record.group < 16 || record.group > MAX_GROUP_SIZE || record.group & (record.group - 1))
    fail("%s: its group size is %u; it must be a power of two from 16 to 256", place, record.group);
  if (cact->codes->group && cact->codes->group != record.group)
    fail("%s: its group size is %u, but that of earlier tensors is %zu", place, record.group,
         cact->codes->group);
  set_group(cact->codes, record.group);
  tensor->element = ELEMENT_CODE;
  tensor->codes = cact->codes;
  tensor->kind = record.kind;
  return round_up(tensor->columns, record.group) * code_bits(record.kind) / 8;
}

void take_record(struct cact *cact, struct tensor *tensor, size_t copies) {
  struct cact_record record = peek_record(cact, tensor->name);
  const char *place = format("%s: tensor %s", cact->file->path, tensor->name);
  size_t rows = copies * tensor->rows, values = 1, size = 0, needed = 0;
  bool coded = record.type == RECORD_CODE, fits = record.rank <= RECORD_RANK;
  for (size_t i = 0; i < RECORD_RANK; i++)
    fits &= !__builtin_mul_overflow(values, record.shape[i], &values);
  if (record.type < RECORD_HALF || record.type > RECORD_CODE ||
      (tensor->use == USE_MATRIX && !coded))
    fail("%s: its type is %u, where %s is expected", place, record.type,
         tensor->use == USE_MATRIX ? "3 (quantised)" : "1, 2 or 3");
  if (!fits || values != rows * tensor->columns || (coded && record.shape[0] != rows))
    fail("%s: its shape is %zu x %zu x %zu x %zu, but the header makes it %zu x %zu", place,
         record.shape[0], record.shape[1], record.shape[2], record.shape[3], rows, tensor->columns);
  tensor->element = record.type == RECORD_HALF ? ELEMENT_FLOAT16 : ELEMENT_FLOAT32;
  size_t halves = record.type == RECORD_HALF ? values : 0; /* which end the record */
  if (coded) {
    needed = rows * take_codes(cact, record, tensor, place);
    halves = rows * round_up(tensor->columns, record.group) / record.group;
  } else if (!halves) {
    needed = values * sizeof(float);
  }
  tensor->file = cact->file;
  tensor->data = take_bytes(cact, tensor->name, &size);
  if (size != needed + 2 * halves)
    fail("%s: its shape needs %zu bytes, but its record gives %zu", place, needed + 2 * halves,
         size);
  tensor->norms = tensor->data + needed;
  for (size_t i = 0; i < halves; i++)
    if ((tensor->norms[2 * i + 1] << 8 & HALF_EXPONENT) == HALF_EXPONENT)
      fail("%s: %s %zu is not finite", place, coded ? "scale" : "value", i);
}

struct tensor *nth_copy(const struct tensor *tensor, size_t index) {
  struct tensor *nth = KEEP(*tensor);
  size_t rows = index * tensor->rows;
  if (tensor->element == ELEMENT_CODE) {
    size_t padded = round_up(tensor->columns, tensor->codes->group);
    nth->data += rows * padded * code_bits(tensor->kind) / 8;
    nth->norms += rows * padded / tensor->codes->group * 2;
  } else {
    nth->data += rows * tensor->columns * (tensor->element == ELEMENT_FLOAT16 ? 2 : 4);
  }
  return nth;
}
