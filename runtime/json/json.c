/* The JSON parser, by recursive descent, and the functions that query a tree. Values are
 * allocated in blocks. All the strings share one allocation of the source's size plus one, which
 * is enough because no scalar's text, with its NUL, is longer than its source and the byte that
 * follows it. */
#include "json.h"

#include "../support/ascii.h"
#include "../support/utf8.h"

enum { VALUES_PER_BLOCK = 128 };

struct ng_json_block {
  struct ng_json_block *previous;
  size_t used;
  struct ng_json values[VALUES_PER_BLOCK];
};

struct reader {
  const char *text;
  size_t size, at;
  char *out;
  struct ng_json_document document;
};

static bool refuse(struct reader *reader, const char *error) {
  reader->document.error = reader->at < reader->size ? error : "the JSON ends too early";
  reader->document.error_offset = reader->at;
  return false;
}

/* Consumes the next byte if it is one of `set`. */
static bool take(struct reader *reader, const char *set) {
  if (reader->at == reader->size || !reader->text[reader->at] ||
      !strchr(set, reader->text[reader->at]))
    return false;
  reader->at++;
  return true;
}

static bool take_all(struct reader *reader, const char *set) {
  size_t start = reader->at;
  while (take(reader, set))
    continue;
  return reader->at > start;
}

static bool take_word(struct reader *reader, const char *word) {
  size_t size = strlen(word);
  if (reader->size - reader->at < size || memcmp(reader->text + reader->at, word, size) != 0)
    return false;
  reader->at += size;
  return true;
}

static bool take_after_space(struct reader *reader, const char *set) {
  take_all(reader, " \t\r\n");
  return take(reader, set);
}

static bool read_hex(struct reader *reader, uint32_t *code) {
  *code = 0;
  for (int i = 0; i < 4; i++) {
    if (!take(reader, "0123456789abcdefABCDEF"))
      return refuse(reader, "\\u needs four hexadecimal digits");
    uint32_t digit = (uint8_t)reader->text[reader->at - 1];
    *code = *code << 4 | (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
  }
  return true;
}

static bool read_escape(struct reader *reader) {
  static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  if (take(reader, names)) {
    *reader->out++ = meanings[strchr(names, reader->text[reader->at - 1]) - names];
    return true;
  }
  uint32_t code = 0, low = 0;
  if (!take(reader, "u"))
    return refuse(reader, "unknown escape");
  if (!read_hex(reader, &code))
    return false;
  if (code >> 11 == 0xD800 >> 11) {
    if (code >= 0xDC00 || !take_word(reader, "\\u") || !read_hex(reader, &low) ||
        low >> 10 != 0xDC00 >> 10)
      return refuse(reader, "half of a surrogate pair");
    code = ng_join_surrogates(code, low);
  }
  reader->out += ng_utf8_encode(code, reader->out);
  return true;
}

/* Decodes a string, starting after its opening quote. */
static bool read_string(struct reader *reader, const char **text, size_t *size) {
  *text = reader->out;
  while (!take(reader, "\"")) {
    if (take(reader, "\\")) {
      if (!read_escape(reader))
        return false;
      continue;
    }
    if (reader->at == reader->size || (uint8_t)reader->text[reader->at] < ' ')
      return refuse(reader, "a control character in a string");
    struct ng_character next = ng_utf8_decode(reader->text + reader->at, reader->size - reader->at);
    if (next.code < 0)
      return refuse(reader, "not UTF-8");
    memcpy(reader->out, reader->text + reader->at, next.size);
    reader->out += next.size;
    reader->at += next.size;
  }
  *size = (size_t)(reader->out - *text);
  *reader->out++ = 0;
  return true;
}

static bool take_number(struct reader *reader) {
  static const char digits[] = "0123456789";
  take(reader, "-");
  if (!take(reader, "0") && !take_all(reader, digits))
    return false;
  if (take(reader, ".") && !take_all(reader, digits))
    return false;
  if (!take(reader, "eE"))
    return true;
  take(reader, "+-");
  return take_all(reader, digits);
}

static bool read_scalar(struct reader *reader, struct ng_json *value) {
  if (take_word(reader, "null"))
    value->type = NG_JSON_NULL;
  else if (take_word(reader, "true") || take_word(reader, "false"))
    value->type = NG_JSON_BOOLEAN;
  else if (take_number(reader))
    value->type = NG_JSON_NUMBER;
  else
    return refuse(reader, "expected a JSON value");
  value->size = reader->at - value->offset;
  value->text = memcpy(reader->out, reader->text + value->offset, value->size);
  reader->out += value->size;
  *reader->out++ = 0;
  return true;
}

static struct ng_json *new_value(struct reader *reader) {
  struct ng_json_block *block = reader->document.blocks;
  if (!block || block->used == VALUES_PER_BLOCK) {
    block = calloc(1, sizeof *block);
    if (!block) {
      reader->document.error = "out of memory";
      return NULL;
    }
    block->previous = reader->document.blocks;
    reader->document.blocks = block;
  }
  return &block->values[block->used++];
}

static bool read_key(struct reader *reader, struct ng_json *member) {
  if (!take_after_space(reader, "\""))
    return refuse(reader, "expected a key in double quotes");
  if (!read_string(reader, &member->key, &member->key_size))
    return false;
  return take_after_space(reader, ":") || refuse(reader, "expected ':'");
}

static bool read_value(struct reader *reader, struct ng_json *value, int depth) {
  take_all(reader, " \t\r\n");
  value->offset = reader->at;
  if (take(reader, "\"")) {
    value->type = NG_JSON_STRING;
    return read_string(reader, &value->text, &value->size);
  }
  if (!take(reader, "[{"))
    return read_scalar(reader, value);
  if (depth == NG_JSON_MAX_DEPTH)
    return refuse(reader, "nested more than 64 levels deep");
  bool object = reader->text[value->offset] == '{';
  const char *close = object ? "}" : "]";
  value->type = object ? NG_JSON_OBJECT : NG_JSON_ARRAY;
  if (take_after_space(reader, close))
    return true;
  struct ng_json **link = &value->first;
  do {
    struct ng_json *child = new_value(reader);
    if (!child || (object && !read_key(reader, child)) || !read_value(reader, child, depth + 1))
      return false;
    *link = child;
    link = &child->next;
    value->size++;
  } while (take_after_space(reader, ","));
  return take(reader, close) ||
         refuse(reader, object ? "expected ',' or '}'" : "expected ',' or ']'");
}

struct ng_json_document ng_json_parse(const char *text, size_t size) {
  struct reader reader = {.text = text, .size = size, .at = ng_utf8_bom(text, size)};
  reader.out = reader.document.strings = malloc(size + 1);
  struct ng_json *root = reader.out ? new_value(&reader) : NULL;
  if (!root) {
    reader.document.error = "out of memory";
  } else if (size >= 2 && ((uint8_t)text[0] >= 0xFE || !text[1])) {
    refuse(&reader, "not UTF-8 (is it UTF-16?)");
  } else if (read_value(&reader, root, 0)) {
    take_all(&reader, " \t\r\n");
    if (reader.at == size)
      reader.document.root = root;
    else
      refuse(&reader, "more text after the JSON value");
  }
  return reader.document;
}

void ng_json_free(struct ng_json_document *document) {
  while (document->blocks) {
    struct ng_json_block *block = document->blocks;
    document->blocks = block->previous;
    free(block);
  }
  free(document->strings);
  *document = (struct ng_json_document){0};
}

const struct ng_json *ng_json_get(const struct ng_json *object, const char *key) {
  if (!object || object->type != NG_JSON_OBJECT)
    return NULL;
  const struct ng_json *found = NULL;
  size_t size = strlen(key);
  NG_EACH_JSON(member, object)
    if (member->key_size == size && memcmp(member->key, key, size) == 0)
      found = member;
  return found;
}

bool ng_json_is(const struct ng_json *value, const char *text) {
  return value && value->type == NG_JSON_STRING && value->size == strlen(text) &&
         strcmp(value->text, text) == 0;
}

bool ng_json_is_in_any_case(const struct ng_json *value, const char *word) {
  bool same = ng_is_text(value) && value->size == strlen(word);
  for (size_t i = 0; same && word[i]; i++)
    same = ng_lower(value->text[i]) == word[i];
  return same;
}

void ng_json_remove(struct ng_json *object, const char *key) {
  for (struct ng_json **link = &object->first; *link;) {
    if (strcmp((*link)->key, key) == 0) {
      *link = (*link)->next;
      object->size--;
    } else {
      link = &(*link)->next;
    }
  }
}

void ng_json_rename(struct ng_json *member, const char *key) {
  member->key = key;
  member->key_size = strlen(key);
}
