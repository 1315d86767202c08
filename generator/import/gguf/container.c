/* Parses a GGUF file's header. The file is "GGUF", a version, the numbers of tensors and of
 * keys, the keys with their values, a record of each tensor, and after padding the tensors'
 * data. A string is a 64-bit length and that many bytes of UTF-8. The header is requested in
 * growing pieces, so a remote file can be inspected without downloading its weights. */
#include "gguf.h"

#include "../../../runtime/support/utf8.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_HEADER_BYTES = MAX_JSON_BYTES, MAX_ITEMS = 1 << 23, MAX_DIMENSIONS = 4 };
enum { MAX_NESTING = 32 }; /* of arrays, which are read by recursion */
enum { COUNTS_AT = 8, DEFAULT_ALIGNMENT = 32, FIRST_REQUEST = 1 << 20, MAX_SPLITS = 99999 };

enum value_type {
  VALUE_FLOAT32 = 6,
  VALUE_BOOLEAN,
  VALUE_STRING,
  VALUE_ARRAY,
  VALUE_FLOAT64 = 12,
  VALUE_TYPES
};

/* The size and signedness of each type of value, indexed by GGUF's number for the type. */
static const struct {
  size_t bytes;
  bool is_signed;
} value_types[VALUE_TYPES] = {{1, false}, {1, true},  {2, false}, {2, true},  {4, false},
                              {4, true},  {4, false}, {1, false}, {0, false}, {0, false},
                              {8, false}, {8, true},  {8, false}};

#define BLOCKS(kind) #kind, true, ELEMENT_BLOCKS, BLOCK_##kind

static const struct tensor_type {
  const char *name;
  bool supported;
  enum element element;
  enum block_kind blocks;
} tensor_types[] = {
    {"F32", true, .element = ELEMENT_FLOAT32},
    {"F16", true, .element = ELEMENT_FLOAT16},
    {BLOCKS(Q4_0)},
    {BLOCKS(Q4_1)},
    [6] = {BLOCKS(Q5_0)},
    {BLOCKS(Q5_1)},
    {BLOCKS(Q8_0)},
    {.name = "Q8_1"},
    {BLOCKS(Q2_K)},
    {BLOCKS(Q3_K)},
    {BLOCKS(Q4_K)},
    {BLOCKS(Q5_K)},
    {BLOCKS(Q6_K)},
    {.name = "Q8_K"},
    {BLOCKS(IQ2_XXS)},
    {BLOCKS(IQ2_XS)},
    {BLOCKS(IQ3_XXS)},
    {BLOCKS(IQ1_S)},
    {BLOCKS(IQ4_NL)},
    {BLOCKS(IQ3_S)},
    {BLOCKS(IQ2_S)},
    {BLOCKS(IQ4_XS)},
    {.name = "I8"},
    {.name = "I16"},
    {.name = "I32"},
    {.name = "I64"},
    {.name = "F64"},
    {BLOCKS(IQ1_M)},
    {"BF16", true, .element = ELEMENT_BFLOAT16},
    {.name = "Q4_0_4_4"},
    {.name = "Q4_0_4_8"},
    {.name = "Q4_0_8_8"},
    {BLOCKS(TQ1_0)},
    {BLOCKS(TQ2_0)},
    [39] = {BLOCKS(MXFP4)},
    {.name = "NVFP4"},
    {.name = "Q1_0"},
    {BLOCKS(Q2_0)},
    {.name = "F8_E4M3"},
    [142] = {BLOCKS(PQ2_0)}, /* this and the next are from Prism ML's fork of llama.cpp */
    {.name = "PTQ1_0"}};

struct reader {
  const struct file *file;
  size_t at, arrived; /* the bytes read, and those already requested from a remote file */
  size_t items, nesting;
};

static const char *take(struct reader *reader, uint64_t size) {
  const struct file *file = reader->file;
  if (size > file->size - reader->at)
    fail("%s: the file is cut: it has %zu bytes, and its header goes on past them from byte %zu",
         file->path, file->size, reader->at);
  if (size > MAX_HEADER_BYTES - reader->at)
    fail("%s: the header is larger than the limit of 100 MiB", file->path);
  reader->at += size;
  if (reader->at > reader->arrived) {
    size_t wanted = larger(2 * reader->at, FIRST_REQUEST);
    need_bytes(file, reader->arrived, wanted - reader->arrived);
    reader->arrived = wanted;
  }
  return file->data + reader->at - size;
}

static uint64_t read_number(struct reader *reader, size_t bytes) {
  uint64_t number = 0;
  memcpy(&number, take(reader, bytes), bytes);
  return number;
}

static size_t read_count(struct reader *reader) {
  uint64_t count = read_number(reader, sizeof count);
  if (count > MAX_ITEMS - reader->items)
    fail("%s: byte %zu: the header has more than the limit of %d values and tensors",
         reader->file->path, reader->at - sizeof count, MAX_ITEMS);
  reader->items += count;
  return count;
}

static const char *read_string(struct reader *reader, size_t *size) {
  *size = read_number(reader, sizeof(uint64_t));
  return copy(take(reader, *size), *size);
}

static const char *read_name(struct reader *reader) {
  size_t start = reader->at, size = 0;
  const char *name = read_string(reader, &size);
  if (strlen(name) != size || ng_utf8_valid(name, size) != size)
    fail("%s: byte %zu: this name is not UTF-8 text", reader->file->path, start);
  return name;
}

static enum value_type read_type(struct reader *reader) {
  uint64_t type = read_number(reader, sizeof(uint32_t));
  if (type >= VALUE_TYPES)
    fail("%s: byte %zu: no value has the type %" PRIu64, reader->file->path,
         reader->at - sizeof(uint32_t), type);
  return (enum value_type)type;
}

/* Returns a scalar as JSON text. A float gets enough digits to be read back exactly. */
static const char *scalar_text(enum value_type type, uint64_t bits) {
  uint64_t sign = UINT64_C(1) << (8 * value_types[type].bytes - 1);
  double real = 0;
  memcpy(&real, &bits, sizeof real);
  if (type == VALUE_BOOLEAN)
    return bits ? "true" : "false";
  if (type == VALUE_FLOAT32)
    return format("%.9g", bits_float((uint32_t)bits));
  if (type == VALUE_FLOAT64)
    return format("%.17g", real);
  if (value_types[type].is_signed && bits & sign)
    return format("-%" PRIu64, 2 * sign - bits);
  return format("%" PRIu64, bits);
}

static struct ng_json *read_value(struct reader *reader, enum value_type type);

static void read_items(struct reader *reader, struct ng_json *array) {
  enum value_type type = read_type(reader);
  if (++reader->nesting > MAX_NESTING)
    fail("%s: byte %zu: arrays are nested deeper than the limit of %d", reader->file->path,
         reader->at, MAX_NESTING);
  array->size = read_count(reader);
  struct ng_json **link = &array->first;
  for (size_t i = 0; i < array->size; i++, link = &(*link)->next)
    *link = read_value(reader, type);
  reader->nesting--;
}

static struct ng_json *read_value(struct reader *reader, enum value_type type) {
  struct ng_json *value = allocate(1, sizeof *value);
  value->offset = reader->at - COUNTS_AT;
  if (type == VALUE_ARRAY) {
    value->type = NG_JSON_ARRAY;
    read_items(reader, value);
  } else if (type == VALUE_STRING) {
    value->type = NG_JSON_STRING;
    value->text = read_string(reader, &value->size);
  } else {
    value->type = type == VALUE_BOOLEAN ? NG_JSON_BOOLEAN : NG_JSON_NUMBER;
    value->text = scalar_text(type, read_number(reader, value_types[type].bytes));
    value->size = strlen(value->text);
  }
  return value;
}

/* Offsets count from after the version, whose last byte is zero. That is how fail_on_node knows to
 * give a byte and not a line. */
static struct node read_metadata(struct reader *reader) {
  struct ng_json *object = allocate(1, sizeof *object), **link = &object->first;
  *object = (struct ng_json){NG_JSON_OBJECT, .offset = reader->at - COUNTS_AT};
  object->size = read_count(reader);
  for (size_t i = 0; i < object->size; i++, link = &(*link)->next) {
    const char *key = read_name(reader);
    *link = read_value(reader, read_type(reader));
    (*link)->key = key;
    (*link)->key_size = strlen(key);
  }
  return (struct node){object, reader->file, COUNTS_AT, object->offset, "the metadata"};
}

static const struct tensor_type *find_type(uint64_t number) {
  if (number < COUNT(tensor_types) && tensor_types[number].name)
    return &tensor_types[number];
  return KEEP((struct tensor_type){.name = format("number %" PRIu64, number)});
}

static struct tensor_type type_of(const struct entry *entry) {
  return *(const struct tensor_type *)entry->type;
}

/* Returns the size of a tensor's data, or SIZE_MAX if that overflows. */
static size_t count_bytes(const struct entry *entry) {
  struct tensor_type type = type_of(entry);
  size_t count = entry->shape[entry->rank - 1], bytes = type.element == ELEMENT_FLOAT32 ? 4 : 2;
  if (type.blocks) {
    if (count % block_columns(type.blocks))
      fail("%s: tensor %s: its rows of %zu values are not whole blocks of %s", entry->file->path,
           entry->name, count, type.name);
    count /= block_columns(type.blocks);
    bytes = block_bytes(type.blocks, block_columns(type.blocks));
  }
  for (size_t i = 0; i < entry->rank; i++)
    if (__builtin_mul_overflow(bytes, i + 1 < entry->rank ? entry->shape[i] : count, &bytes))
      return SIZE_MAX;
  return bytes;
}

/* Reads a tensor's record. GGUF lists the dimensions innermost first, so they are reversed here.
 * The offset is relative to the start of the tensor data, until locate_entries adds that start. */
static struct entry read_entry(struct reader *reader) {
  struct entry entry = {read_name(reader), .file = reader->file};
  entry.rank = read_number(reader, sizeof(uint32_t));
  if (!entry.rank || entry.rank > MAX_DIMENSIONS)
    fail("%s: tensor %s: it must have from 1 to %d dimensions", entry.file->path, entry.name,
         MAX_DIMENSIONS);
  for (size_t i = entry.rank; i--;)
    entry.shape[i] = read_number(reader, sizeof(uint64_t));
  entry.type = find_type(read_number(reader, sizeof(uint32_t)));
  entry.first = read_number(reader, sizeof(uint64_t));
  entry.bytes = type_of(&entry).supported ? count_bytes(&entry) : 0;
  return entry;
}

static void locate_entries(struct entry *entries, size_t count, size_t start) {
  sort_by_position(entries, count);
  for (size_t i = 0, end = 0; i < count; i++) {
    struct entry *entry = &entries[i];
    const struct file *file = entry->file;
    if (__builtin_add_overflow(entry->first, start, &entry->first) || entry->first > file->size ||
        entry->bytes > file->size - entry->first)
      fail("%s: tensor %s: the file is cut: it has %zu bytes, and the tensor ends past them",
           file->path, entry->name, file->size);
    if (entry->first < end)
      fail("%s: tensor %s: its bytes overlap those before them", file->path, entry->name);
    end = entry->first + entry->bytes;
  }
}

static void read_version(struct reader *reader) {
  const char *path = reader->file->path, *magic = copy(take(reader, 4), 4);
  if (equal(magic, "vers"))
    fail("%s: this is a Git LFS pointer, not the weights: run 'git lfs pull'", path);
  if (!equal(magic, "GGUF"))
    fail("%s: byte 0: not a GGUF file, which starts with 'GGUF'", path);
  uint64_t version = read_number(reader, sizeof(uint32_t));
  if (version && !(version & UINT16_MAX))
    fail("%s: byte 4: the file is big-endian, which is not supported", path);
  if (version != 2 && version != 3)
    fail("%s: byte 4: GGUF's version %" PRIu64 " is not supported; 2 and 3 are", path, version);
}

/* Reads one file's header, adds its tensors to `stored`, and returns its metadata. */
static struct node read_file(struct tensor_source *stored, const struct file *file) {
  struct reader reader = {.file = file};
  read_version(&reader);
  size_t count = read_count(&reader), before = stored->count;
  struct node metadata = read_metadata(&reader);
  size_t alignment =
      whole_or(member(metadata, "general.alignment"), 1, 1U << 31, DEFAULT_ALIGNMENT);
  for (size_t i = 0; i < count; i++)
    PUSH(stored->entries, stored->count) = read_entry(&reader);
  if (count)
    locate_entries(stored->entries + before, count, round_up(reader.at, alignment));
  return metadata;
}

/* Reads the other parts of a split model. The user may name any part, but only the first has the
 * model's metadata. */
static void read_parts(struct gguf *gguf, struct source *source, size_t count) {
  struct node named = member(gguf->metadata, "split.no");
  size_t known = json_whole(named, 0, count - 1);
  const char *end = format("-%05zu-of-%05zu.gguf", known + 1, count);
  if (!ends_with(source->weights, end))
    fail_on_node(named, "this is part %zu of %zu; to find the others, its name must end in %s",
                 known + 1, count, end);
  const char *stem = copy(source->weights, strlen(source->weights) - strlen(end));
  for (size_t part = 0; part < count; part++) {
    if (part == known)
      continue;
    const char *name = format("%s-%05zu-of-%05zu.gguf", stem, part + 1, count);
    struct node metadata = read_file(&gguf->tensors, required_file(source, name));
    if (json_whole(member(metadata, "split.no"), 0, MAX_SPLITS) != part)
      fail_on_node(member(metadata, "split.no"), "split.no is not that of part %zu", part + 1);
    if (!part)
      gguf->metadata = metadata;
  }
}

static void check_type(const struct entry *entry) {
  if (type_of(entry).supported)
    return;
  const char *names[COUNT(tensor_types)];
  size_t count = 0;
  for (size_t i = 0; i < COUNT(tensor_types); i++)
    if (tensor_types[i].supported)
      names[count++] = tensor_types[i].name;
  fail("%s: tensor %s: its type is %s; %s are supported", entry->file->path, entry->name,
       type_of(entry).name, join_words(names, count, " and "));
}

static void attach(const struct entry *entry, struct tensor *tensor) {
  tensor->element = type_of(entry).element;
  tensor->blocks = type_of(entry).blocks;
  tensor->data = (const uint8_t *)entry->file->data + entry->first;
  if (tensor->blocks && tensor->transposed)
    fail("%s: tensor %s: it must not be quantised", entry->file->path, entry->name);
}

struct gguf *open_gguf(const struct spec *spec, struct source *source) {
  struct gguf *gguf = allocate(1, sizeof *gguf);
  struct file *file = required_file(source, source->weights);
  gguf->tensors = (struct tensor_source){file->path, .check = check_type, .attach = attach};
  gguf->metadata = read_file(&gguf->tensors, file);
  size_t count = whole_or(member(gguf->metadata, "split.count"), 0, MAX_SPLITS, 1);
  check_sha256(spec, source, count > 1 ? NULL : file);
  if (count > 1)
    read_parts(gguf, source, count);
  source->sealed = true;
  sort_unique_entries(&gguf->tensors);
  mark_folded(gguf);
  return gguf;
}
