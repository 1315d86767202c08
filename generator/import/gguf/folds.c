/* Reads the prism.hadamard.* keys, which say that some matrices are stored rotated: see struct
 * fold. A file that was run without the rotation would write gibberish, so any doubt is an error.
 */
#include "gguf.h"

#include "../../../runtime/support/names.h"

#include <string.h>

#define PREFIX "prism.hadamard."
#define KNOWN_KEYS                                                                                 \
  "axis block_size gdn_v_grouped inverse_weight_names sign_mode sign_values sign_widths "          \
  "tied_output transform version weight_names"
#define EMBEDDING "token_embd.weight"

/* The kernels rotate a block on the stack, and then quantise it in whole groups of up to 128. */
enum { LEAST_BLOCK = 128, MOST_BLOCK = 4096, MOST_WIDTH = 1 << 20 };

struct folder {
  struct gguf *gguf;
  size_t block;
  bool has_signs;
  struct fold **folds; /* one for each width */
  size_t count;
};

static struct node prism_key(const struct gguf *gguf, const char *key) {
  return member(gguf->metadata, format(PREFIX "%s", key));
}

static struct node required_key(const struct gguf *gguf, const char *key) {
  struct node node = prism_key(gguf, key);
  if (!node.value)
    fail_on_node(node, "%s is missing", node.name);
  return node;
}

static const struct fold *find_fold(const struct folder *folder, size_t width) {
  for (size_t i = 0; i < folder->count; i++)
    if (folder->folds[i]->width == width)
      return folder->folds[i];
  return NULL;
}

/* Adds a fold whose signs are all positive, and returns its factors. */
static float *add_fold(struct folder *folder, size_t width) {
  float *factors = allocate(width, sizeof *factors);
  for (size_t i = 0; i < width; i++)
    factors[i] = 1 / sqrtf((float)folder->block);
  PUSH(folder->folds, folder->count) = KEEP((struct fold){
      width, folder->block, factors, json_flag(prism_key(folder->gguf, "gdn_v_grouped"), false)});
  return factors;
}

/* The signs of all widths are in one list, end to end. */
static void read_signs(struct folder *folder) {
  struct node values = required_key(folder->gguf, "sign_values");
  struct node sign = first_child(values, NG_JSON_ARRAY);
  EACH_NODE(item, required_key(folder->gguf, "sign_widths"), NG_JSON_ARRAY) {
    size_t width = json_whole(item, 1, MOST_WIDTH);
    if (width % folder->block || find_fold(folder, width))
      fail_on_node(item, PREFIX "sign_widths must be different multiples of the block size, %zu",
                   folder->block);
    float *factors = add_fold(folder, width);
    for (size_t i = 0; i < width; i++, sign = next_sibling(sign)) {
      if (!sign.value)
        fail_on_node(values, "%s has fewer signs than the widths add up to", values.name);
      if (fabs(json_real(sign, -1, 1)) != 1)
        fail_on_node(sign, "%s must all be 1 or -1", values.name);
      factors[i] *= (float)json_real(sign, -1, 1);
    }
  }
  if (sign.value)
    fail_on_node(values, "%s has more signs than the widths add up to", values.name);
}

static void fold_entry(struct folder *folder, struct node name) {
  struct entry *entry = find_entry(&folder->gguf->tensors, json_text(name));
  if (!entry || entry->rank != 2 || entry->fold)
    fail_on_node(name, "%s must name each of its matrices once, and %.80s is %s", name.name,
                 json_text(name), entry && entry->fold ? "named twice" : "no matrix of this file");
  size_t width = entry->shape[1];
  if (width % folder->block || width > MOST_WIDTH)
    fail_on_node(name, "the rows of %s, of %zu values, cannot be rotated in blocks of %zu",
                 entry->name, width, folder->block);
  if (!folder->has_signs && !find_fold(folder, width))
    add_fold(folder, width);
  entry->fold = find_fold(folder, width);
  if (!entry->fold)
    fail_on_node(name, PREFIX "sign_widths lacks %zu, the width of %s", width, entry->name);
}

/* Version 2 differs from 1 only in that a rotated embedding may also be the LM head. */
static void check_version(const struct gguf *gguf) {
  struct node version = required_key(gguf, "version");
  const struct entry *embedding = find_entry(&gguf->tensors, EMBEDDING);
  bool tied = embedding && embedding->fold && !find_entry(&gguf->tensors, "output.weight");
  refuse_unless(version, "1 2");
  if ((json_whole(version, 1, 2) == 2) != tied ||
      json_flag(prism_key(gguf, "tied_output"), false) != tied)
    fail_on_node(version,
                 "%s must be 2, with tied_output, if and only if the rotated embedding is "
                 "also the LM head",
                 version.name);
}

static bool has_prism_keys(const struct gguf *gguf) {
  bool any = false;
  EACH_NODE(node, gguf->metadata, NG_JSON_OBJECT) {
    if (!starts_with(node.name, PREFIX))
      continue;
    if (!ng_is_listed(node.name + strlen(PREFIX), KNOWN_KEYS))
      fail_on_node(node, "%.80s may change the mathematics, and is not supported", node.name);
    any = true;
  }
  return any;
}

void mark_folded(struct gguf *gguf) {
  if (!has_prism_keys(gguf))
    return;
  struct node size = required_key(gguf, "block_size"), mode = required_key(gguf, "sign_mode");
  refuse_unless(required_key(gguf, "transform"), "normalized-sylvester-walsh-hadamard");
  refuse_unless(required_key(gguf, "axis"), "input-last-dimension");
  refuse_unless(mode, "identity explicit");
  struct folder folder = {gguf, json_whole(size, LEAST_BLOCK, MOST_BLOCK),
                          .has_signs = ng_json_is(mode.value, "explicit")};
  if (folder.block & (folder.block - 1))
    fail_on_node(size, "%s must be a power of two", size.name);
  if (folder.has_signs)
    read_signs(&folder);
  EACH_NODE(name, required_key(gguf, "weight_names"), NG_JSON_ARRAY)
    fold_entry(&folder, name);
  /* A table that is looked up is rotated just as a matrix is. */
  EACH_NODE(name, prism_key(gguf, "inverse_weight_names"), NG_JSON_ARRAY) {
    refuse_unless(name, EMBEDDING);
    fold_entry(&folder, name);
  }
  check_version(gguf);
}
