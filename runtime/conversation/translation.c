/* The translator of translation.h. The grammar's stream holds only JSON, and the model's context
 * only the model's own syntax. */
#include "translation.h"

#include "../session/constrain_internal.h"
#include "../session/lookahead.h"

#ifndef NG_CALL_SYNTAXES
#error "compile every file of this model with NG_CALL_SYNTAXES defined, as its Makefile does"
#endif

/* No string of a syntax is this long, so a search that gets this deep is in a value's text. */
enum { MAX_SEARCH_DEPTH = 32 };

static struct ng_translation *translation_of(struct ng_translator *translator) {
  return (struct ng_translation *)translator;
}

static struct ng_matcher *matcher_of(const struct ng_translation *translation) {
  return &ng_stream_of(translation->decoder)->matcher;
}

/* Puts a token's text in `token`, as the reader takes it, and returns whether there is any. Of the
 * special tokens only the syntax's own have text, such as Gemma's quote, and a token that starts a
 * call if it may also be the start of a word, as MiniCPM5's "<function" is in "<functional>". */
static bool spell(struct ng_translation *translation, int32_t id, bool special) {
  struct ng_buffer *token = &translation->token;
  size_t size = 0;
  const char *text = ng_spelling(ng_language.tokenizer, id, &size);
  ng_buffer_clear(token);
  ng_buffer_append(token, &(char){NG_TOKEN_MARK}, special);
  for (size_t at = 0; at < size; at++) /* 0xFF becomes 0xFE, or it would be read as the mark */
    ng_buffer_append(token, text[at] == NG_TOKEN_MARK ? "\xFE" : text + at, 1);
  if (!size || token->failed)
    return false;
  const char *const *strings = ng_language.chat->tool_strings, *own = (char *)token->data + 1;
  special = special && !(ng_is_letter(text[size - 1]) && strstr(strings[NG_TOOL_CALL_BEFORE], own));
  for (size_t which = NG_TOOL_NAME_BEFORE; special && which <= NG_TOOL_QUOTE_AFTER; which++)
    special = !strstr(strings[which], own);
  return !special && !ng_is_stop(id);
}

static bool is_special(int32_t id) {
  return ng_added_flags(ng_language.tokenizer, id) & NG_ADDED_CONTROL;
}

/* Reads more bytes, and steps the matcher by their JSON. Returns whether both accept them. */
static bool step(struct ng_translation *translation, const char *bytes, size_t size) {
  struct ng_call_reader *reader = &translation->reader;
  size_t at = reader->now.json;
  ng_read_call(reader, bytes, size);
  bool fits = !reader->now.broken && !reader->json.failed;
  for (; fits && at < reader->now.json; at++)
    fits = ng_matcher_step(matcher_of(translation), ((const char *)reader->json.data)[at]);
  return fits;
}

/* Returns whether the text that the reader holds back can still become something valid. The start
 * of a closing tag cannot, for example, in the middle of an enum's value. */
static bool is_viable(struct ng_translation *translation, size_t depth) {
  struct ng_matcher *matcher = matcher_of(translation);
  const struct ng_call_cursor cursor = translation->reader.now;
  const struct ng_matcher_state before = matcher->now;
  if (cursor.read == cursor.source)
    return ng_matcher_is_viable(matcher);
  bool found = depth == MAX_SEARCH_DEPTH;
  for (int byte = '!'; !found && byte <= (depth ? '~' : UINT8_MAX); byte++) {
    found = step(translation, &(char){(char)byte}, 1) && is_viable(translation, depth + 1);
    translation->reader.now = cursor;
    matcher->now = before;
  }
  return found;
}

static struct ng_piece read_token(struct ng_translator *translator, int32_t id, bool masked) {
  struct ng_translation *translation = translation_of(translator);
  struct ng_call_reader *reader = &translation->reader;
  const struct ng_buffer *token = &translation->token;
  const struct ng_matcher_state before = matcher_of(translation)->now;
  reader->now = translation->kept;
  reader->eager = masked;
  reader->ended = !spell(translation, id, is_special(id));
  bool fits = true;
  if (masked && !reader->ended)
    fits = step(translation, token->data, token->size) && is_viable(translation, 0);
  else
    ng_read_call(reader, token->data, reader->ended ? 0 : token->size);
  matcher_of(translation)->now = before;
  size_t start = translation->kept.json;
  if ((translation->decoder->text.failed |= reader->json.failed || token->failed))
    return (struct ng_piece){"", 0, .ends = true, .broken = true};
  return (struct ng_piece){ng_buffer_text(&reader->json, "") + start, reader->now.json - start,
                           reader->ended, reader->ended || reader->now.broken || !fits};
}

static void keep_token(struct ng_translator *translator) {
  translation_of(translator)->kept = translation_of(translator)->reader.now;
}

static void allow_subtrees(struct ng_translation *translation, uint32_t *mask,
                           const struct ng_trie_node *node, const struct ng_trie_node *end) {
  const struct ng_call_cursor cursor = translation->reader.now;
  const struct ng_matcher_state before = matcher_of(translation)->now;
  for (; node < end; node += node->size_and_byte >> 8) {
    if (step(translation, &(char){(char)node->size_and_byte}, 1)) {
      if (node->id >= 0)
        ng_set_bit(mask, node->id, true);
      allow_subtrees(translation, mask, node + 1, node + (node->size_and_byte >> 8));
    }
    translation->reader.now = cursor;
    matcher_of(translation)->now = before;
  }
}

static void allow_tokens(struct ng_translator *translator, uint32_t *mask) {
  struct ng_translation *translation = translation_of(translator);
  const struct ng_tokenizer *tokenizer = ng_language.tokenizer;
  translation->reader.now = translation->kept;
  translation->reader.eager = true;
  translation->reader.ended = false;
  allow_subtrees(translation, mask, tokenizer->trie, tokenizer->trie + tokenizer->trie_nodes);
  for (size_t i = 0; i < tokenizer->added_count; i++) {
    int32_t id = tokenizer->added[i].id;
    if (tokenizer->added[i].flags & NG_ADDED_CONTROL)
      ng_set_bit(mask, id,
                 spell(translation, id, true) && !read_token(translator, id, true).broken);
  }
}

/* Translates all of the JSON in the reader's buffer, and moves the reader to its end. Gives the ids
 * of the translation, and for each the offset in the JSON that it reaches. */
static void translate_plan(struct ng_translation *translation, struct ng_buffer *ids) {
  struct ng_call_reader *reader = &translation->reader;
  struct ng_tail text = {.inside = true};
  struct ng_buffer alignments = {0};
  reader->now =
      ng_write_syntax(&text, reader->format, reader->json.data, reader->json.size, &alignments);
  reader->now.json = reader->json.size;
  ng_encode_tail(ng_language.tokenizer, &text, ids);
  const struct ng_alignment *aligned = alignments.data;
  size_t count = alignments.size / sizeof *aligned, passed = 0, spelt = 0, size = 0;
  for (size_t i = 0; i < ng_count(ids); i++) {
    int32_t id = ((const int32_t *)ids->data)[i];
    reader->now.marked |= is_special(id);
    ng_spelling(ng_language.tokenizer, id, &size);
    for (spelt += size; passed < count && aligned[passed].text <= spelt;)
      passed++;
    ng_buffer_append(&translation->plan_ends, &(size_t){passed ? aligned[passed - 1].json : 0},
                     sizeof(size_t));
  }
  ids->failed |= alignments.failed || translation->plan_ends.failed;
  translation->kept = reader->now;
  ng_free_tail(&text);
  free(alignments.data);
}

/* A syntax cannot be written from just any point: a string's quotes, for one, may depend on its
 * end. So the calls are translated from their start, and the model keeps as many of its tokens as
 * the translation starts with. The last token is always forced again. The stream advances only with
 * a token, and some JSON has no text in the syntax, such as the comma between XML arguments. */
static bool encode_plan(struct ng_translator *translator, size_t known) {
  struct ng_translation *translation = translation_of(translator);
  struct ng_decoder *decoder = translation->decoder;
  struct ng_constraint *constraint = &decoder->constraint;
  struct ng_stream *stream = ng_stream_of(decoder);
  struct ng_buffer *json = &translation->reader.json, *ids = &constraint->plan_ids;
  ng_buffer_clear(json);
  ng_buffer_clear(&translation->plan_ends);
  ng_buffer_append(json, stream->raw.data, stream->raw.size - known);
  ng_buffer_append(json, constraint->plan.data, constraint->plan.size);
  if (json->failed || constraint->plan.failed)
    return false;
  translate_plan(translation, ids);
  if (ids->failed || decoder->ids.failed)
    return false;

  size_t first = ng_token_at(constraint, 0)->ids, same = 0;
  while (same + 1 < smaller(ng_count(ids), ng_count_tokens(constraint)) &&
         ((int32_t *)ids->data)[same] == ((int32_t *)decoder->ids.data)[first + same])
    same++;
  constraint->tokens.size = (same + 1) * sizeof(struct ng_token_record);
  if (first + same < ng_count(&decoder->ids))
    ng_take_back(decoder, first + same);
  /* The plan is now all of the JSON, of which the stream holds a part. */
  ng_buffer_clear(&constraint->plan);
  ng_buffer_append(&constraint->plan, json->data, json->size);
  constraint->plan_tokens = same;
  constraint->plan_bytes = constraint->plan_overlap = stream->raw.size;
  translator->plan_ends = translation->plan_ends.data;
  size_t rest = ng_has_plan(constraint) ? 0 : json->size - stream->raw.size;
  return !constraint->plan.failed &&
         (!rest || ng_stream_step(stream, (char *)json->data + stream->raw.size, rest) == rest);
}

void ng_start_translation(struct ng_translation *translation, struct ng_decoder *decoder,
                          const struct ng_rule *call, bool listed) {
  translation->translator =
      (struct ng_translator){read_token, keep_token, allow_tokens, encode_plan, NULL};
  translation->decoder = decoder;
  translation->reader.format = ng_language.chat;
  translation->reader.rule = call;
  translation->reader.listed = listed;
  translation->reader.now = translation->kept = (struct ng_call_cursor){0};
  decoder->sampler.translator = &translation->translator;
}

void ng_free_translation(struct ng_translation *translation) {
  if (translation->decoder)
    translation->decoder->sampler.translator = NULL;
  ng_free_call_reader(&translation->reader);
  NG_FREE(translation->token.data, translation->plan_ends.data);
}
