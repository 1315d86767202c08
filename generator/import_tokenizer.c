/* Byte-level BPE from tokenizer.json. A setting that would change the ids and is not supported is
 * an error. */
#include "import.h"

#include "../runtime/utf8.h"
#include "vocabulary.h"

#include <string.h>

struct importer {
  struct vocabulary *vocabulary;
  struct tokens written; /* the model's tokens, as the file spells them */
  size_t limit;          /* of ids */
  int byte_of[0x144];    /* the byte that a character stands for, plus one */
};

static _Noreturn void unsupported(struct node node, const char *what) {
  fail_on_node(node, "%s is not supported; the tokenizer must be byte-level BPE with GPT-2's words",
               what);
}

static bool is_type(struct node node, const char *type) {
  return ng_json_is(member(node, "type").value, type);
}

/* The first of a stage's steps, which may be one alone or a Sequence with the list `key`. */
static struct node first_step(struct node stage, const char *key) {
  return is_type(stage, "Sequence") ? first_child(member(stage, key), NG_JSON_ARRAY) : stage;
}

static struct node next_step(struct node step) {
  return step.value->key ? (struct node){0} : next_sibling(step);
}

static enum ng_digits read_pre_tokenizer(struct node stage) {
  struct node step = first_step(stage, "pretokenizers");
  enum ng_digits digits = NG_DIGITS_KEPT;
  if (is_type(step, "Digits")) {
    digits =
        json_flag(member(step, "individual_digits"), false) ? NG_DIGITS_SINGLE : NG_DIGITS_RUNS;
    step = next_step(step);
  }
  if (!is_type(step, "ByteLevel") || next_step(step).value ||
      !json_flag(member(step, "use_regex"), true))
    unsupported(stage, "this pre_tokenizer");
  if (json_flag(member(step, "add_prefix_space"), true))
    unsupported(step, "add_prefix_space");
  return digits;
}

static int32_t read_bos(struct node stage, size_t limit) {
  int32_t bos = -1;
  for (struct node step = first_step(stage, "processors"); step.value; step = next_step(step)) {
    if (is_type(step, "ByteLevel"))
      continue; /* it changes offsets only */
    struct node item = first_child(member(step, "single"), NG_JSON_ARRAY);
    if (member(item, "SpecialToken").value) {
      const char *name = json_text(member(member(item, "SpecialToken"), "id"));
      struct node ids = member(member(member(step, "special_tokens"), name), "ids");
      bos = (int32_t)json_whole(first_child(ids, NG_JSON_ARRAY), 0, limit - 1);
      item = next_sibling(item);
    }
    if (!member(item, "Sequence").value || next_sibling(item).value)
      unsupported(step, "a post_processor that adds more than a first token");
  }
  return bos;
}

static void check_model(struct node root) {
  static const char *const unset[] = {"dropout", "continuing_subword_prefix", "end_of_word_suffix",
                                      "byte_fallback", "ignore_merges"};
  struct node model = member(root, "model");
  if (!member(model, "merges").value || !member(model, "vocab").value)
    unsupported(model, "a model without vocab and merges");
  for (size_t i = 0; i < COUNT(unset); i++) {
    const struct ng_json *value = member(model, unset[i]).value;
    if (value && (!value->text || !strstr("  false 0 0.0 ", format(" %s ", value->text))))
      unsupported(member(model, unset[i]), unset[i]);
  }
  if (first_step(member(root, "normalizer"), "normalizers").value)
    unsupported(member(root, "normalizer"), "a normalizer");
  if (member(root, "decoder").value && !is_type(member(root, "decoder"), "ByteLevel"))
    unsupported(member(root, "decoder"), "this decoder");
}

/* Each byte is written as a visible character: itself if it is one, else the next from U+0100. */
static void map_bytes(struct importer *importer, struct node model) {
  for (uint32_t byte = 0, spare = 0x100; byte < 256; byte++) {
    bool visible = byte > ' ' && (byte < 0x7F || byte > 0xA0) && byte != 0xAD;
    uint32_t code = visible ? byte : spare++;
    char written[4];
    importer->byte_of[code] = (int)byte + 1;
    int32_t id = find_token(&importer->written, written, ng_utf8_encode(code, written));
    if (id < 0 && member(model, "unk_token").value)
      unsupported(member(model, "unk_token"), "an unk_token for bytes that the vocab lacks");
    importer->vocabulary->byte_ids[byte] = id;
  }
}

/* A token with a character that stands for no byte decodes to its own text. */
static struct token decode(const struct importer *importer, struct token token) {
  char *bytes = allocate(token.size, 1);
  size_t size = 0;
  for (size_t at = 0; at < token.size;) {
    struct ng_character next = ng_utf8_decode(token.bytes + at, token.size - at);
    if ((size_t)next.code >= COUNT(importer->byte_of) || !importer->byte_of[next.code])
      return token;
    bytes[size++] = (char)(importer->byte_of[next.code] - 1);
    at += next.size;
  }
  return (struct token){bytes, size, token.id, 0};
}

static struct token read_token(struct importer *importer, struct node id, const char *text,
                               size_t size) {
  uint64_t number = json_whole(id, 0, INT32_MAX);
  if (number >= importer->limit)
    fail_on_node(id, "the id %zu is outside the model's vocab_size of %zu", (size_t)number,
                 importer->limit);
  if (!size || size > MAX_TOKEN_BYTES)
    fail_on_node(id, "a token must have from 1 to %d bytes", MAX_TOKEN_BYTES);
  importer->vocabulary->count = larger(importer->vocabulary->count, number + 1);
  return (struct token){text, size, (int32_t)number, 0};
}

static void read_vocab(struct importer *importer, struct node model) {
  struct tokens *written = &importer->written;
  for (struct node id = first_child(member(model, "vocab"), NG_JSON_OBJECT); id.value;
       id = next_sibling(id))
    PUSH(written->items, written->count) =
        read_token(importer, id, id.value->key, id.value->key_size);
  sort_tokens(written);
  map_bytes(importer, model);
  for (size_t i = 0; i < written->count; i++)
    importer->vocabulary->by_id[written->items[i].id] = decode(importer, written->items[i]);
}

static void read_added(struct importer *importer, struct node list) {
  struct vocabulary *vocabulary = importer->vocabulary;
  for (struct node item = first_child(list, NG_JSON_ARRAY); item.value; item = next_sibling(item)) {
    const char *content = json_text(member(item, "content"));
    struct token token = read_token(importer, member(item, "id"), content, strlen(content));
    bool special = json_flag(member(item, "special"), false);
    if (json_flag(member(item, "single_word"), false))
      unsupported(member(item, "single_word"), "single_word");
    token.flags = (special ? NG_ADDED_CONTROL : 0) |
                  (json_flag(member(item, "lstrip"), false) ? NG_ADDED_STRIP_LEFT : 0) |
                  (json_flag(member(item, "rstrip"), false) ? NG_ADDED_STRIP_RIGHT : 0) |
                  (json_flag(member(item, "normalized"), !special) ? NG_ADDED_LATE : 0);
    PUSH(vocabulary->added.items, vocabulary->added.count) = vocabulary->by_id[token.id] = token;
  }
}

/* A merge is "left right" or ["left", "right"]. */
static void read_merge(struct importer *importer, struct node item, uint32_t rank) {
  struct vocabulary *vocabulary = importer->vocabulary;
  const char *left = NULL, *right = NULL;
  if (has_type(item, NG_JSON_ARRAY)) {
    left = json_text(first_child(item, NG_JSON_ARRAY));
    right = json_text(next_sibling(first_child(item, NG_JSON_ARRAY)));
  } else {
    left = copy(json_text(item), strcspn(json_text(item), " "));
    right = item.value->text + strlen(left);
    right += *right == ' ';
  }
  const char *both = format("%s%s", left, right);
  struct pair pair = {find_token(&importer->written, left, strlen(left)),
                      {find_token(&importer->written, right, strlen(right)), rank,
                       find_token(&importer->written, both, strlen(both))}};
  if (pair.left < 0 || pair.merge.right < 0 || pair.merge.result < 0)
    fail_on_node(item, "this merge has or makes a token that is not in the vocab");
  if (!(vocabulary->by_id[pair.merge.result].flags & NG_ADDED_CONTROL)) /* or text could spell it */
    PUSH(vocabulary->pairs, vocabulary->pair_count) = pair;
}

struct ng_tokenizer *import_tokenizer(const struct file *file, size_t limit) {
  struct node root = read_json(file), model = member(root, "model");
  struct importer importer = {allocate(1, sizeof *importer.vocabulary), .limit = limit};
  importer.vocabulary->by_id = allocate(limit, sizeof(struct token));
  check_model(root);
  enum ng_digits digits = read_pre_tokenizer(member(root, "pre_tokenizer"));
  read_vocab(&importer, model);
  read_added(&importer, member(root, "added_tokens"));
  uint32_t rank = 0;
  for (struct node item = first_child(member(model, "merges"), NG_JSON_ARRAY); item.value;
       item = next_sibling(item))
    read_merge(&importer, item, rank++);
  struct ng_tokenizer *tokenizer = lay_out_tokenizer(importer.vocabulary);
  tokenizer->digits = digits;
  tokenizer->eos = -1;
  tokenizer->bos = read_bos(member(root, "post_processor"), limit);
  classify_characters(tokenizer);
  return tokenizer;
}
