/* Translates the tokenizer.* keys of a GGUF file. The file lists tokens with a type for each,
 * and either merges or SentencePiece's scores. It does not store the pre-tokenizer's regular
 * expression. Instead, tokenizer.ggml.pre names a model that has the same one, and `styles` maps
 * those names. */
#include "gguf.h"

#include "../../../runtime/support/names.h"
#include "../../../runtime/support/utf8.h"
#include "../tokenizer/tokenizer.h"

#include <string.h>

enum token_type {
  TOKEN_NORMAL = 1,
  TOKEN_UNKNOWN,
  TOKEN_CONTROL,
  TOKEN_ADDED,
  TOKEN_UNUSED,
  TOKEN_BYTE
};

/* llama.cpp's converter keeps only one of a model's stop tokens. A special token with one of
 * these spellings is taken as a stop token too. */
#define STOPS                                                                                      \
  "</s> <eos> <end_of_turn> <|endoftext|> <|end_of_text|> <|im_end|> <|eot_id|> <|eom_id|>"

#define BYTE_LEVEL(regex)                                                                          \
  "{\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"use_regex\": " regex "}"

/* What each value of tokenizer.ggml.pre implies. `names` lists the values that share the row. */
static const struct style {
  const char *names;
  enum ng_scheme scheme;
  enum ng_digits digits;
  bool whole_words;      /* as in struct ng_tokenizer */
  bool nfc, bos, prefix; /* defaults for NFC, adding BOS, and a leading space */
} styles[] = {
    {"gpt-2 phi-2 granite-docling", .scheme = NG_SCHEME_GPT2},
    {"smollm starcoder refact", NG_SCHEME_GPT2, .digits = NG_DIGITS_SINGLE},
    {"qwen2 deepseek-r1-qwen", NG_SCHEME_QWEN2, .nfc = true},
    {"qwen35", NG_SCHEME_QWEN35, .nfc = true},
    {"minicpm5", NG_SCHEME_LLAMA3, NG_DIGITS_RUNS, .whole_words = true},
    {"llama-bpe llama3 llama-v3 falcon3 lfm2", NG_SCHEME_LLAMA3, .whole_words = true, .bos = true},
    {"dbrx smaug-bpe", .scheme = NG_SCHEME_LLAMA3},
    {"tekken pixtral", NG_SCHEME_TEKKEN, .whole_words = true, .bos = true},
    /* Gemma's, when it is converted without its tokenizer.model */
    {"gemma4 granite-embed-multi-311m", NG_SCHEME_PIECES, .bos = true}};

static const struct style sentencepiece = {"", NG_SCHEME_PIECES, .bos = true, .prefix = true};

struct converter {
  struct node metadata, tokenizer, settings, stops;
  const struct style *style;
  bool to_embed;
};

static struct node tokenizer_key(const struct converter *converter, const char *key) {
  return member(converter->metadata, format("tokenizer.ggml.%s", key));
}

static const struct style *find_style(const struct converter *converter) {
  struct node model = tokenizer_key(converter, "model"), pre = tokenizer_key(converter, "pre");
  if (equal(json_text(model), "llama"))
    return &sentencepiece;
  if (!ng_is_listed(json_text(model), "gpt2 gemma4"))
    fail_on_node(model, "the tokenizer %.40s is not supported; gpt2 and llama are",
                 json_text(model));
  if (equal(json_text(model), "gemma4"))
    pre = model;
  if (!pre.value || equal(json_text(pre), "default"))
    fail_on_node(pre, "tokenizer.ggml.pre does not say how text is cut into words; convert the "
                      "model again with a newer llama.cpp");
  struct ng_buffer known = {0};
  for (const struct style *style = styles; style < styles + COUNT(styles); style++)
    if (ng_is_listed(json_text(pre), style->names))
      return style;
  for (size_t i = 0; i < COUNT(styles); i++)
    append(&known, format(" %s", styles[i].names));
  fail_on_node(pre, "the pre-tokenizer %.40s is not supported; these are:%s", json_text(pre),
               finish(&known));
}

static struct node checked_text(struct node node) {
  if (node.value && ng_utf8_valid(json_text(node), node.value->size) != node.value->size)
    fail_on_node(node, "%s is not UTF-8", node.name);
  return node;
}

/* Returns a list that must have one item for each token, unless it is absent. */
static struct node by_token(const struct converter *converter, const char *key) {
  struct node list = tokenizer_key(converter, key);
  size_t count = tokenizer_key(converter, "tokens").value->size;
  if (list.value && (!has_type(list, NG_JSON_ARRAY) || list.value->size != count))
    fail_on_node(list, "%s must have one item for each of %zu tokens", list.name, count);
  return list;
}

static struct node added_token(struct node token, struct node id, bool special) {
  struct node added = made_value(token, NG_JSON_OBJECT, NULL);
  put(added, "id", id);
  put(added, "content", token);
  put(added, "special", made_value(token, NG_JSON_BOOLEAN, special ? "true" : "false"));
  put(added, "normalized", made_value(token, NG_JSON_BOOLEAN, "false"));
  return added;
}

static void convert_added(const struct converter *converter, struct node token, struct node id,
                          bool special) {
  put(member(converter->tokenizer, "added_tokens"), NULL, added_token(token, id, special));
  if (special && ng_is_listed(json_text(token), STOPS))
    put(converter->stops, NULL, id);
}

/* llama.cpp corrects the type of a known stop token too. The exception is </s>, which is an HTML
 * tag in the vocabularies of Gemma and Qwen. */
static bool is_mistyped_stop(enum token_type type, const char *text) {
  return type == TOKEN_NORMAL && *text == '<' && ng_is_listed(text, STOPS) && !equal(text, "</s>");
}

static void convert_tokens(const struct converter *converter, struct node vocab) {
  struct node token = first_child(tokenizer_key(converter, "tokens"), NG_JSON_ARRAY);
  if (!token.value)
    fail_on_node(token, "tokenizer.ggml.tokens is missing or empty");
  struct node types = first_child(by_token(converter, "token_type"), NG_JSON_ARRAY);
  for (size_t number = 0; token.value;
       number++, token = next_sibling(token), types = next_sibling(types)) {
    enum token_type type = whole_or(types, 0, TOKEN_BYTE, TOKEN_NORMAL);
    struct node id = made_value(token, NG_JSON_NUMBER, format("%zu", number));
    const char *text = json_text(token);
    if (is_mistyped_stop(type, text))
      type = TOKEN_CONTROL;
    if ((type == TOKEN_NORMAL || type == TOKEN_UNUSED) && looks_special(text))
      put(member(converter->tokenizer, POSSIBLE_SPECIAL_TOKENS), NULL,
          added_token(token, id, true));
    if (type == TOKEN_UNUSED || !checked_text(token).value->size)
      continue;
    if (type == TOKEN_ADDED && converter->style->scheme == NG_SCHEME_PIECES)
      put(vocab, replace_all(text, " ", SPACE_MARK), id); /* as the merges spell it */
    else
      put(vocab, text, id)->key_size = token.value->size;
    if (type >= TOKEN_UNKNOWN && type <= TOKEN_ADDED)
      convert_added(converter, token, id, type != TOKEN_ADDED);
  }
}

static void convert_model(const struct converter *converter) {
  struct node model = member(converter->tokenizer, "model");
  convert_tokens(converter, member(model, "vocab"));
  struct node order = converter->style == &sentencepiece ? by_token(converter, "scores")
                                                         : tokenizer_key(converter, "merges");
  if (!order.value)
    fail_on_node(order, "%s is missing", order.name);
  put(model, converter->style == &sentencepiece ? "scores" : "merges", order);
}

static struct node byte_words(const struct style *style, struct node origin) {
  struct node steps = made_value(origin, NG_JSON_ARRAY, NULL);
  const char *split = split_pattern(style->scheme);
  put(steps, NULL, made_json(origin, BYTE_LEVEL("%s"), split ? "false" : "true"));
  if (split) {
    struct node step =
        made_json(origin, "{\"type\": \"Split\", \"behavior\": \"Isolated\", \"pattern\": {}}");
    put(member(step, "pattern"), "Regex", made_value(origin, NG_JSON_STRING, split));
    put(steps, NULL, step);
  }
  if (style->digits)
    put(steps, NULL,
        made_json(origin, "{\"type\": \"Digits\", \"individual_digits\": %s}",
                  style->digits == NG_DIGITS_SINGLE ? "true" : "false"));
  struct node sequence = made_json(origin, "{\"type\": \"Sequence\"}");
  put(sequence, "pretokenizers", steps);
  return sequence;
}

/* Translates where SentencePiece prepends a space. Older files have no scheme for that, and
 * llama.cpp then prepends one after every special token. */
static void convert_spaces(const struct converter *converter) {
  struct node scheme = tokenizer_key(converter, "metaspace.prepend_scheme");
  bool prefix = json_flag(tokenizer_key(converter, "add_space_prefix"), converter->style->prefix);
  refuse_unless(scheme, "never first always");
  if (scheme.value)
    put(converter->tokenizer, "pre_tokenizer",
        made_json(scheme,
                  "{\"type\": \"Metaspace\", \"replacement\": \"" SPACE_MARK
                  "\", \"split\": false, \"prepend_scheme\": \"%s\"}",
                  json_text(scheme)));
  else
    put(converter->tokenizer, "normalizer",
        made_json(scheme,
                  "{\"type\": \"Sequence\", \"normalizers\": [%s{\"type\": \"Replace\", "
                  "\"pattern\": {\"String\": \" \"}, \"content\": \"" SPACE_MARK "\"}]}",
                  prefix ? "{\"type\": \"Prepend\", \"prepend\": \"" SPACE_MARK "\"}, " : ""));
}

static void convert_pipeline(const struct converter *converter) {
  const struct style *style = converter->style;
  struct node nfc = tokenizer_key(converter, "normalizer.nfc");
  refuse_unless(tokenizer_key(converter, "normalizer.lowercase"), "false");
  refuse_unless(tokenizer_key(converter, "normalizer.strip_accents"), "false");
  refuse_unless(tokenizer_key(converter, "remove_extra_whitespaces"), "false");
  if (style->scheme == NG_SCHEME_PIECES) {
    refuse_unless(nfc, "false");
    convert_spaces(converter);
    return;
  }
  if (json_flag(nfc, style->nfc))
    put(converter->tokenizer, "normalizer", made_json(nfc, "{\"type\": \"NFC\"}"));
  put(converter->tokenizer, "pre_tokenizer", byte_words(style, converter->metadata));
}

/* Defines the template's variable for the token with this role, such as `bos_token` for "bos".
 * Returns the token's id, which is absent if the file has no such token. `sentencepiece_id` is
 * the default for a SentencePiece model, or NULL. */
static struct node convert_special(const struct converter *converter, const char *role,
                                   const char *sentencepiece_id) {
  struct node id = tokenizer_key(converter, format("%s_token_id", role)),
              tokens = tokenizer_key(converter, "tokens");
  if (!id.value && sentencepiece_id && converter->style == &sentencepiece)
    id = made_value(id, NG_JSON_NUMBER, sentencepiece_id);
  if (!id.value)
    return id;
  size_t number = json_whole(id, 0, UINT32_MAX);
  if (number >= tokens.value->size)
    return (struct node){0}; /* as in llama.cpp, an id out of range means none */
  struct node token = first_child(tokens, NG_JSON_ARRAY);
  while (number--)
    token = next_sibling(token);
  put(converter->settings, format("%s_token", role), checked_text(token));
  return id;
}

/* Writes the post_processor that puts these around a text. Either may be absent. */
static void convert_ends(const struct converter *converter, struct node bos, struct node eos) {
  put(converter->tokenizer, "post_processor",
      made_json(bos.value ? bos : converter->metadata,
                "{\"single\": [%s{\"Sequence\": {}}%s], "
                "\"special_tokens\": {\"bos\": {\"ids\": [%zu]}, \"eos\": {\"ids\": [%zu]}}}",
                bos.value ? "{\"SpecialToken\": {\"id\": \"bos\"}}, " : "",
                eos.value ? ", {\"SpecialToken\": {\"id\": \"eos\"}}" : "",
                whole_or(bos, 0, UINT32_MAX, 0), whole_or(eos, 0, UINT32_MAX, 0)));
}

static void convert_specials(const struct converter *converter) {
  struct node bos = convert_special(converter, "bos", "1");
  EACH_NODE(id, tokenizer_key(converter, "eos_token_ids"), NG_JSON_ARRAY)
    put(converter->stops, NULL, id); /* Ollama's list of them all */
  put(converter->stops, NULL, convert_special(converter, "eom", NULL));
  put(converter->stops, NULL, convert_special(converter, "eot", NULL));
  struct node eos = convert_special(converter, "eos", "2");
  put(converter->stops, NULL, eos);
  convert_special(converter, "unk", NULL);
  if (!bos.value || !json_flag(tokenizer_key(converter, "add_bos_token"), converter->style->bos))
    bos.value = NULL;
  if (!converter->to_embed || !json_flag(tokenizer_key(converter, "add_eos_token"), false))
    eos.value = NULL;
  convert_ends(converter, bos, eos);
  /* llama.cpp starts a chat with one BOS whether or not the template writes it, and Unsloth relies
   * on that when it takes BOS out of the templates that it exports. */
  if (bos.value)
    put(converter->settings, "chat_template_bos", member(converter->settings, "bos_token"));
}

static struct node convert_generation(const struct converter *converter) {
  static const char *const keys[][2] = {{"temp", "temperature"},
                                        {"top_k", "top_k"},
                                        {"top_p", "top_p"},
                                        {"min_p", "min_p"},
                                        {"penalty_repeat", "repetition_penalty"}};
  struct node generation = made_value(converter->metadata, NG_JSON_OBJECT, NULL);
  for (size_t i = 0; i < COUNT(keys); i++)
    put(generation, keys[i][1],
        member(converter->metadata, format("general.sampling.%s", keys[i][0])));
  if (member(generation, "temperature").value || member(generation, "top_p").value)
    put(generation, "do_sample", made_json(generation, "true"));
  put(generation, "eos_token_id", converter->stops);
  return generation;
}

static void convert_templates(const struct converter *converter) {
  struct node usual = checked_text(member(converter->metadata, "tokenizer.chat_template"));
  if (!usual.value)
    return;
  struct node named = made_value(usual, NG_JSON_OBJECT, NULL);
  put(named, "default", usual);
  put(named, "tool_use",
      checked_text(member(converter->metadata, "tokenizer.chat_template.tool_use")));
  put(converter->settings, "chat_template", named);
}

struct text_files gguf_text_files(struct node metadata, struct source *source, bool to_embed) {
  struct converter converter = {metadata, .settings = made_value(metadata, NG_JSON_OBJECT, NULL),
                                .stops = made_value(metadata, NG_JSON_ARRAY, NULL),
                                .to_embed = to_embed};
  struct node model = tokenizer_key(&converter, "model");
  if (!model.value || ng_is_listed(json_text(model), "none no_vocab"))
    return (struct text_files){.source = source};
  const struct style *style = converter.style = find_style(&converter);
  converter.tokenizer = made_json(model,
                                  "{\"added_tokens\": [], \"" POSSIBLE_SPECIAL_TOKENS "\": [], "
                                  "\"model\": {\"vocab\": {}, "
                                  "\"byte_fallback\": %s, \"ignore_merges\": %s}}",
                                  style->scheme == NG_SCHEME_PIECES ? "true" : "false",
                                  style->whole_words ? "true" : "false");
  convert_model(&converter);
  convert_pipeline(&converter);
  convert_specials(&converter);
  convert_templates(&converter);
  return (struct text_files){source,
                             NULL,
                             converter.tokenizer,
                             converter.settings,
                             convert_generation(&converter),
                             add_chat_special_tokens};
}
