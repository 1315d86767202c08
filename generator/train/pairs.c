/* Keeps pairs in scratch files. The index has a header for each pair, which says where its three
 * texts are among the records. */
#include "dataset.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct header {
  uint64_t line, offset, sizes[3];
};

FILE *open_scratch(const char *path) {
  make_folders(folder_of(path));
  FILE *stream = fopen(path, "w+b");
  if (!stream)
    fail_on(path);
  return stream;
}

void read_at(FILE *stream, const char *path, uint64_t offset, void *bytes, size_t size) {
  memset(bytes, 0, size);
  if (pread(fileno(stream), bytes, size, (off_t)offset) < 0)
    fail_on(path);
}

void write_at(FILE *stream, const char *path, uint64_t offset, const void *bytes, size_t size) {
  if (fseeko(stream, (off_t)offset, SEEK_SET))
    fail_on(path);
  write_bytes(stream, path, bytes, size);
  if (fflush(stream))
    fail_on(path);
}

struct pairs open_pairs(const char *path) {
  return (struct pairs){open_scratch(path), open_scratch(format("%s.index", path)), .path = path};
}

void add_pair(struct pairs *pairs, const struct pair *pair) {
  const struct ng_buffer *texts[] = {&pair->messages, &pair->text, &pair->calls};
  struct header header = {pair->line, .offset = (uint64_t)ftello(pairs->records)};
  for (size_t i = 0; i < COUNT(texts); i++) {
    if (texts[i]->failed)
      fail("out of memory");
    write_bytes(pairs->records, pairs->path, ng_buffer_text(texts[i], ""), texts[i]->size);
    header.sizes[i] = texts[i]->size;
  }
  if (fflush(pairs->records))
    fail_on(pairs->path);
  write_at(pairs->index, pairs->path, pairs->count++ * sizeof header, &header, sizeof header);
}

void read_pair(const struct pairs *pairs, size_t index, struct pair *pair) {
  struct ng_buffer *texts[] = {&pair->messages, &pair->text, &pair->calls};
  struct header header;
  read_at(pairs->index, pairs->path, index * sizeof header, &header, sizeof header);
  pair->line = (size_t)header.line;
  for (size_t i = 0; i < COUNT(texts); header.offset += header.sizes[i++]) {
    size_t size = (size_t)header.sizes[i];
    ng_buffer_clear(texts[i]);
    if (!ng_buffer_reserve(texts[i], size + 1))
      fail("out of memory");
    read_at(pairs->records, pairs->path, header.offset, texts[i]->data, size);
    ((char *)texts[i]->data)[texts[i]->size = size] = 0;
  }
}

void free_pair(struct pair *pair) {
  NG_FREE(pair->messages.data, pair->text.data, pair->calls.data);
}

struct ng_json_document parse_own(const struct ng_buffer *text) {
  struct ng_json_document document = ng_json_parse(ng_buffer_text(text, ""), text->size);
  if (!document.root)
    fail("cannot read an example again: %s", document.error);
  return document;
}

const struct ng_json *opening_request(const struct ng_json *messages) {
  const struct ng_json *last = messages->first;
  if (last->next && ng_json_is_in_any_case(ng_json_get(last, "role"), "system"))
    last = last->next;
  const struct ng_json *content = ng_json_get(last, "content");
  bool opens = !last->next && ng_json_is_in_any_case(ng_json_get(last, "role"), "user");
  return opens && ng_is_text(content) ? content : NULL;
}
