/* Matches a tokenizer.json's steps against the few pipelines that the runtime implements.
 * Regular expressions are recognised by their exact text. A setting that would change the ids
 * and is not supported is an error, and is never ignored. */
#include "tokenizer.h"

#include <string.h>

#define WORDS(digits)                                                                              \
  "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}" digits                       \
  "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"

/* Each pattern matches every part of a text, so a `Split` that drops what does not match is the
 * same as one that keeps it. */
static const struct {
  const char *pattern;
  enum ng_scheme scheme;
} patterns[] = {{WORDS(""), NG_SCHEME_QWEN2},
                {WORDS("{1,3}"), NG_SCHEME_LLAMA3},
                {"(?i:'s|'t|'re|'ve|'m|'ll|'d)|" LEAD
                 "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|"
                 "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+",
                 NG_SCHEME_QWEN35},
                {"'(?i:[sdmt]|ll|ve|re)|" LEAD "\\p{L}+|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|"
                 "\\s*[\\r\\n]|\\s+(?!\\S)|\\s",
                 NG_SCHEME_LLAMA3}, /* as newer LFM2.5 files spell it */
                {LEAD UPPER "*" LOWER "+|" LEAD UPPER "+" LOWER
                            "*|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|"
                            "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+",
                 NG_SCHEME_TEKKEN}};

const char *split_pattern(enum ng_scheme scheme) {
  for (size_t i = 0; i < COUNT(patterns); i++)
    if (patterns[i].scheme == scheme)
      return patterns[i].pattern;
  return NULL;
}

static _Noreturn void unsupported(struct node node, const char *what) {
  fail_on_node(node,
               "%s is not supported; the tokenizer must be BPE as GPT-2, Llama, Qwen, Mistral or "
               "Gemma have it",
               what);
}

static bool has_text(struct node node, const char *key, const char *text) {
  return ng_json_is(member(node, key).value, text);
}

static bool is_type(struct node node, const char *type) {
  return has_text(node, "type", type);
}

/* Returns a stage's first step. A stage is one step, or a `Sequence` whose steps are under
 * `key`. */
static struct node first_step(struct node stage, const char *key) {
  return is_type(stage, "Sequence") ? first_child(member(stage, key), NG_JSON_ARRAY) : stage;
}

static struct node next_step(struct node step) {
  return !step.value || step.value->key ? (struct node){0} : next_sibling(step);
}

static enum ng_scheme read_split(struct node step) {
  const char *keeping = json_flag(member(step, "invert"), false) ? "Removed" : "Isolated";
  for (size_t i = 0; i < COUNT(patterns); i++)
    if (has_text(member(step, "pattern"), "Regex", patterns[i].pattern) &&
        has_text(step, "behavior", keeping))
      return patterns[i].scheme;
  unsupported(step, "this Split pattern");
}

static bool isolates(struct node step, const char *pattern) {
  return is_type(step, "Split") && has_text(member(step, "pattern"), "Regex", pattern) &&
         has_text(step, "behavior", "Isolated") && !json_flag(member(step, "invert"), false);
}

static void read_byte_words(struct ng_tokenizer *tokenizer, struct node stage) {
  struct node step = first_step(stage, "pretokenizers");
  if (is_type(step, "Digits")) {
    tokenizer->digits =
        json_flag(member(step, "individual_digits"), false) ? NG_DIGITS_SINGLE : NG_DIGITS_RUNS;
    step = next_step(step);
  }
  if (!tokenizer->digits && isolates(step, "\\p{N}{1,3}") &&
      isolates(next_step(step), WORDS("+"))) {
    /* MiniCPM5 splits off digits in threes, as Llama 3's pattern does within a run of digits. */
    tokenizer->digits = NG_DIGITS_RUNS;
    tokenizer->scheme = NG_SCHEME_LLAMA3;
    step = next_step(next_step(step));
  } else if (is_type(step, "Split")) {
    tokenizer->scheme = read_split(step);
    step = next_step(step);
  }
  if (!is_type(step, "ByteLevel") || next_step(step).value ||
      json_flag(member(step, "use_regex"), true) != (tokenizer->scheme == NG_SCHEME_GPT2))
    unsupported(stage, "this pre_tokenizer");
  if (json_flag(member(step, "add_prefix_space"), true))
    unsupported(step, "add_prefix_space");
  classify_characters(tokenizer);
}

static enum ng_prepend read_prepend_scheme(struct node step) {
  if (has_text(step, "prepend_scheme", "never"))
    return NG_PREPEND_NONE;
  if (has_text(step, "prepend_scheme", "first"))
    return NG_PREPEND_FIRST_IF_LACKING;
  return NG_PREPEND_IF_LACKING;
}

/* Reads a SentencePiece model's pre-tokenizer, which must not split the text. `replaces_spaces`
 * is whether the normalizer has turned spaces into U+2581; a `Split` at spaces then has no
 * effect. */
static void read_piece_words(struct ng_tokenizer *tokenizer, struct node stage,
                             bool replaces_spaces) {
  struct node step = first_step(stage, "pretokenizers");
  if (is_type(step, "Metaspace") && has_text(step, "replacement", SPACE_MARK) &&
      !json_flag(member(step, "split"), true) && !tokenizer->prepend)
    tokenizer->prepend = read_prepend_scheme(step);
  else if (!replaces_spaces || (step.value && !(is_type(step, "Split") &&
                                                has_text(member(step, "pattern"), "String", " ") &&
                                                !json_flag(member(step, "invert"), false))))
    unsupported(stage, "this pre_tokenizer");
  if (step.value && next_step(step).value)
    unsupported(stage, "this pre_tokenizer");
  classify_characters(tokenizer);
}

/* Reads the normalizer, and returns whether it replaces spaces by U+2581. */
static bool read_normalizer(struct ng_tokenizer *tokenizer, struct node stage, bool pieces) {
  bool replaces_spaces = false;
  for (struct node step = first_step(stage, "normalizers"); step.value; step = next_step(step))
    if (!pieces && is_type(step, "NFC") && !tokenizer->nfc.marks)
      tabulate_nfc(tokenizer);
    else if (pieces && is_type(step, "Prepend") && has_text(step, "prepend", SPACE_MARK) &&
             !tokenizer->prepend)
      tokenizer->prepend = NG_PREPEND_ALL;
    else if (pieces && is_type(step, "Replace") &&
             has_text(member(step, "pattern"), "String", " ") &&
             has_text(step, "content", SPACE_MARK))
      replaces_spaces = true;
    else
      unsupported(step, "this normalizer");
  for (size_t i = 0; tokenizer->prepend == NG_PREPEND_ALL && i < tokenizer->added_count; i++)
    if (tokenizer->added[i].flags & NG_ADDED_LATE)
      unsupported(stage, "Prepend, with an added token that is normalized,");
  return replaces_spaces;
}

/* If this item of the step's template is a special token, stores its id and returns the next. */
static struct node take_special(struct node step, struct node item, size_t limit, int32_t *id) {
  if (!member(item, "SpecialToken").value)
    return item;
  const char *name = json_text(member(member(item, "SpecialToken"), "id"));
  struct node ids = member(member(member(step, "special_tokens"), name), "ids");
  *id = (int32_t)json_whole(first_child(ids, NG_JSON_ARRAY), 0, limit - 1);
  return next_sibling(item);
}

static void read_ends(struct ng_tokenizer *tokenizer, struct node stage, size_t limit) {
  tokenizer->bos = tokenizer->eos = -1;
  for (struct node step = first_step(stage, "processors"); step.value; step = next_step(step)) {
    if (is_type(step, "ByteLevel"))
      continue; /* it changes offsets only */
    struct node text = take_special(step, first_child(member(step, "single"), NG_JSON_ARRAY), limit,
                                    &tokenizer->bos);
    if (!member(text, "Sequence").value ||
        take_special(step, next_sibling(text), limit, &tokenizer->eos).value)
      unsupported(step, "a post_processor that adds more than a first and a last token");
  }
}

void import_pipeline(struct ng_tokenizer *tokenizer, struct node root, size_t vocabulary) {
  static const char *const unset[] = {"dropout", "continuing_subword_prefix", "end_of_word_suffix"};
  struct node model = member(root, "model");
  bool pieces = tokenizer->scheme == NG_SCHEME_PIECES;
  for (size_t i = 0; i < COUNT(unset); i++) {
    const struct ng_json *value = member(model, unset[i]).value;
    if (value && (!value->text || !strstr("  0 0.0 ", format(" %s ", value->text))))
      unsupported(member(model, unset[i]), unset[i]);
  }
  if ((tokenizer->whole_words = json_flag(member(model, "ignore_merges"), false)) && pieces)
    unsupported(member(model, "ignore_merges"), "ignore_merges with byte_fallback");
  bool replaces_spaces = read_normalizer(tokenizer, member(root, "normalizer"), pieces);
  if (pieces)
    read_piece_words(tokenizer, member(root, "pre_tokenizer"), replaces_spaces);
  else
    read_byte_words(tokenizer, member(root, "pre_tokenizer"));
  struct node decoder = first_step(member(root, "decoder"), "decoders");
  if (!pieces && decoder.value && (!is_type(decoder, "ByteLevel") || next_step(decoder).value))
    unsupported(member(root, "decoder"), "this decoder");
  read_ends(tokenizer, member(root, "post_processor"), vocabulary);
}
