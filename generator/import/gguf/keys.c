/* Looks up the keys that start with the architecture's name, and copies their values to the config.
 * See converter.h. */
#include "converter.h"

struct node own_key(const struct converter *converter, const char *key) {
  add_name(converter->asked, key);
  return member(converter->metadata, format("%s.%s", converter->prefix, key));
}

void rename_keys(const struct converter *converter, struct node object, const struct renaming *keys,
                 size_t count) {
  for (size_t i = 0; i < count; i++)
    put(object, keys[i].json, own_key(converter, keys[i].gguf));
}

void put_number(const struct converter *converter, const char *key, struct node place,
                double number) {
  put(converter->config, key, made_value(place, NG_JSON_NUMBER, format("%.17g", number)));
}

/* A size may be listed by layer, with 0 for a layer that has no use for it. The other layers must
 * agree. */
static size_t read_size(struct node node, enum key key) {
  if (!has_type(node, NG_JSON_ARRAY))
    return json_whole(node, 1, key_rules[key].most);
  size_t size = 0;
  EACH_NODE(item, node, NG_JSON_ARRAY) {
    size_t next = json_whole(item, 0, key_rules[key].most);
    if (size && next && next != size)
      fail_on_node(item, "%s differs from layer to layer, which is not supported", node.name);
    size = larger(size, next);
  }
  if (!size)
    fail_on_node(node, "%s is 0 in every layer", node.name);
  return size;
}

size_t convert_size(const struct converter *converter, const char *gguf, const char *json,
                    enum key key, size_t absent) {
  struct node node = own_key(converter, gguf);
  size_t size = node.value || !absent ? read_size(node, key) : absent;
  put_number(converter, json, node, (double)size);
  return size;
}

void convert_real(const struct converter *converter, const char *gguf, const char *json,
                  double absent) {
  struct node node = own_key(converter, gguf);
  put_number(converter, json, node, node.value || !absent ? json_real(node, 1e-30, 1e12) : absent);
}

bool was_asked(const struct converter *converter, const char *key) {
  for (size_t i = 0; i < converter->asked->count; i++)
    if (equal(converter->asked->items[i], key))
      return true;
  return false;
}
