/* The container of a .cact archive: a header of 32-bit fields, codebooks, and a directory of
 * tensors that have no names and are told apart by their order. */
#ifndef CACT_H
#define CACT_H

#include "../../model/tensor.h"

enum { CACT_TAG_NEEDLE2 = 0x05E12A83, CACT_TAG_NEEDLE3 };
enum { RECORD_RANK = 4 };
enum record_type { RECORD_HALF = 1, RECORD_FLOAT, RECORD_CODE, RECORD_RAW };

struct cact_record {
  unsigned type, rank, group, kind;
  size_t shape[RECORD_RANK];
  uint64_t offset, bytes;
};

struct cact {
  const struct file *file;
  uint32_t tag;
  size_t field;       /* the next of the header to read */
  size_t directory;   /* where it starts */
  size_t count, next; /* records */
  size_t end;         /* of the bytes taken so far */
  struct codes *codes;
};

/* Checks the tag, and that the header and the directory are whole. */
struct cact open_cact(const struct file *file);

/* Codebooks for weights that have no archive. */
struct codes *standard_codes(void);

/* The header's next field, which must be within these bounds. */
size_t read_field(struct cact *cact, const char *name, size_t least, size_t most);

/* The next record, which stays the next. `name` is for the error if there is none. */
struct cact_record peek_record(const struct cact *cact, const char *name);

/* Fills in where `tensor` is stored, if the next record is `copies` of its shape, end to end. */
void take_record(struct cact *cact, struct tensor *tensor, size_t copies);

/* One of those copies. */
struct tensor *nth_copy(const struct tensor *tensor, size_t index);

/* The next record's bytes as they are. */
const uint8_t *take_bytes(struct cact *cact, const char *name, size_t *size);

#endif
