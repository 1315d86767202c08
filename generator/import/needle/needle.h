/* Imports Needle models. This header has a part for each file of the folder. */
#ifndef IMPORT_NEEDLE_H
#define IMPORT_NEEDLE_H

#include "../../model/model.h"
#include "../../model/tensor.h"

/* archive.c imports a Needle 2 or Needle 3 model. "Upstream" in this folder is Needle's own Python
 * package. */

/* Fills in the model from a .cact archive. If `file` is NULL it sets only the sizes and a byte
 * tokenizer, for a model with random weights. */
void import_needle(struct model *model, const struct spec *spec, struct file *file);

/* cact.c reads the container of a .cact archive: a header of 32-bit fields, codebooks, and a
 * directory of tensors that have no names and are told apart by their order. */

enum { CACT_TAG_NEEDLE2 = 0x05E12A83, CACT_TAG_NEEDLE3 };
enum { RECORD_RANK = 4 };
enum record_type { RECORD_HALF = 1, RECORD_FLOAT, RECORD_CODE, RECORD_RAW };

struct cact_record {
  unsigned type, rank, group, kind;
  size_t shape[RECORD_RANK];
  uint64_t offset, bytes;
};

/* An archive that is being read. Its header fields and its records are each taken in order. */
struct cact {
  const struct file *file;
  uint32_t tag;
  size_t field;       /* the index of the next header field to read */
  size_t directory;   /* the directory's offset in the file */
  size_t count, next; /* the number of records, and the index of the next */
  size_t end;         /* the offset after the last byte that has been taken */
  struct codes *codes;
};

/* Checks the tag, and that the header and the directory are whole. */
struct cact open_cact(const struct file *file);

/* Returns codebooks for random weights, which have no archive to give them. */
struct codes *standard_codes(void);

/* Returns the header's next field, and fails unless it is within these bounds. */
size_t read_field(struct cact *cact, const char *name, size_t least, size_t most);

/* Returns the next record without taking it. `name` is for the error if there is none. */
struct cact_record peek_record(const struct cact *cact, const char *name);

/* Takes the next record, and points `tensor` at its values. It fails unless the record is `copies`
 * tensors of that shape, end to end. */
void take_record(struct cact *cact, struct tensor *tensor, size_t copies);

/* Returns one of the tensors of a record that holds several copies. */
struct tensor *nth_copy(const struct tensor *tensor, size_t index);

/* Takes the next record, and returns its bytes with no interpretation. */
const uint8_t *take_bytes(struct cact *cact, const char *name, size_t *size);

/* tensors.c binds the tensors of a Needle archive. */

enum { MAX_SITES = 16 };

/* The layers that have an engram, in the archive's order. */
struct sites {
  size_t layers[MAX_SITES], count;
};

/* Binds all of the archive's records to the model, whose sizes must be known. Only the first
 * `outputs` rows of the embedding are kept. */
void take_tensors(struct cact *cact, struct model *model, const struct sites *sites,
                  size_t outputs);

/* ladder.c applies Needle 3's depth ladder: the model is trained so that subsets of its layers,
 * called rungs, work as smaller models. */

/* Reduces the model to the rung of `depth` layers, which must be at least 2. */
void take_rung(struct model *model, size_t depth);

#endif
