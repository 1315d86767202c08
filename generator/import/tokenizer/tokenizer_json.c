/* Reads the vocabulary, the added tokens and the merges of a tokenizer.json; pipeline.c reads
 * the rest. The model is either byte-level BPE, whose file writes each byte as a visible
 * character, or SentencePiece BPE with byte fallback, whose file writes a space as U+2581. Both
 * are decoded here, so that the runtime's tables hold the real bytes. */
#include "tokenizer.h"

#include "../../../runtime/support/utf8.h"

#include <float.h>
#include <string.h>

struct importer {
  struct vocabulary *vocabulary;
  struct tokens written; /* the model's tokens, as the file spells them */
  size_t limit;          /* the model's vocabulary size */
  struct tokens *unembedded;
  bool pieces;        /* SentencePiece, not byte-level */
  int byte_of[0x144]; /* the byte that a character stands for, plus one */
};

/* Builds GPT-2's mapping between bytes and characters, and finds each byte's token. A byte that
 * is a visible character stands for itself, and the others take the code points from U+0100 in
 * order. */
static void map_bytes(struct importer *importer, struct node model) {
  for (uint32_t byte = 0, spare = 0x100; byte < 256; byte++) {
    bool visible = byte > ' ' && (byte < 0x7F || byte > 0xA0) && byte != 0xAD;
    uint32_t code = visible ? byte : spare++;
    char written[4];
    importer->byte_of[code] = (int)byte + 1;
    int32_t id = find_token(&importer->written, written, ng_utf8_encode(code, written));
    if (id < 0 && member(model, "unk_token").value)
      fail_on_node(member(model, "unk_token"),
                   "an unk_token for bytes that the vocab lacks is not supported");
    importer->vocabulary->byte_ids[byte] = id;
  }
}

static void find_fallbacks(struct importer *importer, struct node model) {
  for (unsigned byte = 0; byte < 256; byte++) {
    int32_t id = importer->vocabulary->byte_ids[byte] =
        find_token(&importer->written, format("<0x%02X>", byte), 6);
    /* Some vocabularies spell out a byte that is a token already, such as the tab. */
    if (id < 0 && (byte >= 0x80 || find_token(&importer->written, &(char){(char)byte}, 1) < 0))
      fail_on_node(model, "byte_fallback needs the token <0x%02X>", byte);
    if (id >= 0)
      importer->vocabulary->by_id[id] = (struct token){copy(&(char){(char)byte}, 1), 1, id, 0};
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

static bool lacks_embedding(const struct importer *importer, struct node id) {
  return json_whole(id, 0, INT32_MAX) >= importer->limit;
}

static void find_unembedded(struct importer *importer, struct node list) {
  struct tokens *tokens = importer->unembedded;
  EACH_NODE(item, list, NG_JSON_ARRAY) {
    const char *content = json_text(member(item, "content"));
    if (lacks_embedding(importer, member(item, "id")))
      PUSH(tokens->items, tokens->count) = (struct token){content, strlen(content), 0, 0};
  }
  sort_tokens(tokens);
}

static bool is_unembedded(const struct importer *importer, const char *text, size_t size) {
  return find_token(importer->unembedded, text, size) >= 0;
}

static void read_vocab(struct importer *importer, struct node model) {
  struct tokens *written = &importer->written;
  EACH_NODE(id, member(model, "vocab"), NG_JSON_OBJECT)
    if (!lacks_embedding(importer, id) ||
        !is_unembedded(importer, id.value->key, id.value->key_size))
      PUSH(written->items, written->count) =
          read_token(importer, id, id.value->key, id.value->key_size);
  sort_tokens(written);
  if (!importer->pieces)
    map_bytes(importer, model);
  for (size_t i = 0; i < written->count; i++)
    importer->vocabulary->by_id[written->items[i].id] =
        importer->pieces ? with_spaces(written->items[i]) : decode(importer, written->items[i]);
  if (importer->pieces)
    find_fallbacks(importer, model);
}

static void add_token(struct importer *importer, struct node item, struct node id) {
  struct vocabulary *vocabulary = importer->vocabulary;
  const char *content = json_text(member(item, "content"));
  struct token token = read_token(importer, id, content, strlen(content));
  bool special = json_flag(member(item, "special"), false);
  if (json_flag(member(item, "single_word"), false))
    fail_on_node(member(item, "single_word"), "single_word is not supported");
  token.flags = (special ? NG_ADDED_CONTROL : 0) |
                (json_flag(member(item, "lstrip"), false) ? NG_ADDED_STRIP_LEFT : 0) |
                (json_flag(member(item, "rstrip"), false) ? NG_ADDED_STRIP_RIGHT : 0) |
                (json_flag(member(item, "normalized"), !special) ? NG_ADDED_LATE : 0);
  vocabulary->by_id[token.id] = importer->pieces ? with_spaces(token) : token;
  PUSH(vocabulary->added.items, vocabulary->added.count) =
      token.flags & NG_ADDED_LATE ? vocabulary->by_id[token.id] : token;
}

static void read_added(struct importer *importer, struct node list) {
  EACH_NODE(item, list, NG_JSON_ARRAY)
    if (!lacks_embedding(importer, member(item, "id")))
      add_token(importer, item, member(item, "id"));
}

/* tokenizer_config.json lists added tokens by id, and transformers adds those that tokenizer.json
 * lacks. */
static void read_configured(struct importer *importer, struct node map) {
  struct vocabulary *vocabulary = importer->vocabulary;
  sort_tokens(&vocabulary->added);
  size_t known = vocabulary->added.count;
  EACH_NODE(item, map, NG_JSON_OBJECT) {
    const char *content = json_text(member(item, "content"));
    struct ng_json key = {.type = NG_JSON_STRING, .text = item.name, .size = strlen(item.name)};
    struct node id = item;
    id.value = &key;
    struct tokens earlier = {vocabulary->added.items, known};
    if (lacks_embedding(importer, id) || find_token(&earlier, content, strlen(content)) >= 0)
      continue;
    size_t number = json_whole(id, 0, INT32_MAX);
    if (!vocabulary->by_id[number].size ||
        find_token(&importer->written, content, strlen(content)) == (int32_t)number)
      add_token(importer, item, id);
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
  if (pair.merge.result < 0 && is_unembedded(importer, both, strlen(both)))
    return;
  if (pair.left < 0 || pair.merge.right < 0 || pair.merge.result < 0)
    fail_on_node(item, "this merge has or makes a token that is not in the vocab");
  /* No merge may make a special token, or a user's text could produce it. */
  if (!(vocabulary->by_id[pair.merge.result].flags & NG_ADDED_CONTROL))
    PUSH(vocabulary->pairs, vocabulary->pair_count) = pair;
}

static bool is_spaces(struct token token) {
  while (token.size && token.bytes[token.size - 1] == ' ')
    token.size--;
  return !token.size;
}

/* Derives the merges from scores. In a GGUF file that was converted without SentencePiece's
 * model, all the scores are equal. They are then reconstructed as Llama and Mistral have them:
 * falling as the ids rise, except that tokens of spaces merge last. */
static void read_scores(struct importer *importer, struct node list) {
  float *scores = allocate(importer->limit, sizeof *scores);
  size_t count = 0;
  bool alike = true;
  for (struct node item = first_child(list, NG_JSON_ARRAY); item.value && count < importer->limit;
       item = next_sibling(item), count++) {
    scores[count] = (float)json_real(item, -FLT_MAX, FLT_MAX);
    alike = alike && scores[count] == scores[0];
  }
  for (size_t id = 0; alike && id < count; id++)
    scores[id] = is_spaces(importer->vocabulary->by_id[id]) ? -FLT_MAX : -(float)id;
  struct tokens spellable = {0};
  for (size_t i = 0; i < importer->written.count; i++)
    if (!(importer->vocabulary->by_id[importer->written.items[i].id].flags & NG_ADDED_CONTROL))
      PUSH(spellable.items, spellable.count) = importer->written.items[i];
  merge_by_scores(importer->vocabulary, &spellable, scores);
}

struct ng_tokenizer *import_tokenizer(struct node root, struct node settings, size_t limit,
                                      struct tokens *unembedded) {
  struct node model = member(root, "model");
  struct importer importer = {allocate(1, sizeof *importer.vocabulary), .limit = limit,
                              .unembedded = unembedded};
  importer.vocabulary->by_id = allocate(limit, sizeof(struct token));
  struct node merges = member(model, "merges"), scores = member(model, "scores");
  if (!(merges.value || scores.value) || !member(model, "vocab").value)
    fail_on_node(model,
                 "a model without vocab and merges is not supported; the tokenizer must be BPE");
  importer.pieces = json_flag(member(model, "byte_fallback"), false);
  find_unembedded(&importer, member(root, "added_tokens"));
  read_vocab(&importer, model);
  read_added(&importer, member(root, "added_tokens"));
  read_configured(&importer, member(settings, "added_tokens_decoder"));
  uint32_t rank = 0;
  EACH_NODE(item, merges, NG_JSON_ARRAY)
    read_merge(&importer, item, rank++);
  if (!merges.value)
    read_scores(&importer, scores);
  struct ng_tokenizer *tokenizer = lay_out_tokenizer(importer.vocabulary);
  if (importer.pieces)
    use_characters(tokenizer, &importer.written);
  import_pipeline(tokenizer, root, limit);
  return tokenizer;
}
