/* Builds JSON values whose errors point into a GGUF file. See gguf.h. */
#include "gguf.h"

#include <string.h>

struct node made_json(struct node origin, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *text = format_list(pattern, arguments);
  va_end(arguments);
  origin.value = read_json(&(struct file){origin.file->path, text, .size = strlen(text)}).value;
  return origin;
}

struct node made_value(struct node origin, enum ng_json_type type, const char *text) {
  origin.value = KEEP((struct ng_json){type, origin.offset, text, .size = text ? strlen(text) : 0});
  return origin;
}

struct ng_json *put(struct node parent, const char *key, struct node value) {
  if (!value.value)
    return NULL;
  struct ng_json *container = (struct ng_json *)parent.value, *child = KEEP(*value.value);
  child->offset = value.offset;
  child->key = key;
  child->key_size = key ? strlen(key) : 0;
  child->next = container->first;
  container->first = child;
  container->size++;
  return child;
}
