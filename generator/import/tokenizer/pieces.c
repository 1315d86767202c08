/* Reads the SentencePiece tokenizer of a Needle archive: a header, and then each piece with its
 * score and type. SentencePiece has no list of merges. Any two neighbours merge if they spell a
 * piece, the highest score first. This file lists every such pair, so that the runtime needs
 * only ordinary BPE. */
#include "tokenizer.h"

#include "../../../runtime/support/utf8.h"
#include "../../support/floats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum piece_type { PIECE_NORMAL, PIECE_UNKNOWN, PIECE_CONTROL, PIECE_SPECIAL, PIECE_BYTE };

/* A stored piece is a float score, a byte of type, a 16-bit length, and the text. */
enum { TYPE_AT = 4, LENGTH_AT = 5, TEXT_AT = 7 };

/* Padding, EOS, BOS and unknown come first. */
enum { CONTROL_PIECES = 4 };

struct header {
  uint32_t count, pad, eos, bos, unknown;
  uint8_t dummy_prefix, byte_fallback, padding[2];
};

struct pieces {
  const char *where;
  struct vocabulary vocabulary;
  struct tokens written; /* the normal pieces as stored, with U+2581 for a space */
  float *scores;         /* by id */
};

static struct pieces *new_pieces(const char *where, size_t count) {
  struct pieces *pieces = allocate(1, sizeof *pieces);
  pieces->where = where;
  pieces->vocabulary.count = count;
  pieces->vocabulary.by_id = allocate(count, sizeof(struct token));
  pieces->scores = allocate(count, sizeof(float));
  memset(pieces->vocabulary.byte_ids, -1, sizeof pieces->vocabulary.byte_ids);
  return pieces;
}

static void add_piece(struct pieces *pieces, int32_t id, unsigned type, const char *text,
                      size_t size) {
  struct vocabulary *vocabulary = &pieces->vocabulary;
  if (!size || size > MAX_TOKEN_BYTES || ng_utf8_valid(text, size) < size || type > PIECE_BYTE)
    fail("%s: piece %d is empty, too long, not UTF-8 or of an unknown type", pieces->where, id);
  struct token token = with_spaces((struct token){text, size, id, NG_ADDED_CONTROL});
  if (type == PIECE_BYTE) {
    if (size != 6 || !starts_with(text, "<0x") || strspn(text + 3, "0123456789ABCDEFabcdef") != 2)
      fail("%s: piece %d is a byte, but not written <0xNN>", pieces->where, id);
    uint8_t byte = (uint8_t)strtoul(text + 3, NULL, 16);
    vocabulary->byte_ids[byte] = id;
    token = (struct token){copy((const char *)&byte, 1), 1, id, 0};
  } else if (type == PIECE_SPECIAL) {
    PUSH(vocabulary->added.items, vocabulary->added.count) = token;
  } else if (type == PIECE_NORMAL) {
    PUSH(pieces->written.items, pieces->written.count) = (struct token){text, size, id, 0};
  } else {
    return; /* it decodes to nothing */
  }
  vocabulary->by_id[id] = token;
}

/* Maps a score to a rank, so that a higher score has a lower rank. A float's bits rise with its
 * magnitude, so they serve for a negative score as they are, and inverted for a positive one. */
static uint32_t rank_of(float score) {
  uint32_t bits = float_bits(score + 0.F);
  return bits >> 31 ? bits : ~bits & INT32_MAX;
}

void merge_by_scores(struct vocabulary *vocabulary, const struct tokens *written,
                     const float *scores) {
  for (size_t i = 0; i < written->count; i++)
    for (size_t cut = 1; cut < written->items[i].size; cut++) {
      const struct token *token = &written->items[i];
      if ((token->bytes[cut] & 0xC0) == 0x80)
        continue; /* within a character */
      int32_t left = find_token(written, token->bytes, cut);
      int32_t right = left < 0 ? -1 : find_token(written, token->bytes + cut, token->size - cut);
      if (right >= 0)
        PUSH(vocabulary->pairs, vocabulary->pair_count) =
            (struct pair){left, {right, rank_of(scores[token->id]), token->id}};
    }
}

static struct ng_tokenizer *finish_pieces(struct pieces *pieces, const struct header *header) {
  struct vocabulary *vocabulary = &pieces->vocabulary;
  struct tokens *written = &pieces->written;
  sort_tokens(written);
  merge_by_scores(vocabulary, written, pieces->scores);
  for (size_t byte = 0; byte < 256; byte++)
    if (!header->byte_fallback || vocabulary->byte_ids[byte] < 0)
      fail("%s: it has no fallback for the byte 0x%02zX", pieces->where, byte);
  struct ng_tokenizer *tokenizer = lay_out_tokenizer(vocabulary);
  use_characters(tokenizer, written);
  tokenizer->dummy_prefix = header->dummy_prefix;
  tokenizer->bos = (int32_t)header->bos;
  tokenizer->eos = (int32_t)header->eos;
  return tokenizer;
}

struct ng_tokenizer *import_pieces(const char *where, const uint8_t *bytes, size_t size,
                                   size_t limit) {
  struct header header = {0};
  memcpy(&header, bytes, smaller(size, sizeof header));
  if (size < sizeof header || header.count > limit || header.bos >= header.count ||
      header.eos >= header.count)
    fail("%s: its %u pieces do not fit the vocab_size of %zu, or lack BOS or EOS", where,
         header.count, limit);
  struct pieces *pieces = new_pieces(where, header.count);
  size_t at = sizeof header;
  for (int32_t id = 0; (uint32_t)id < header.count; id++) {
    size_t length =
        size - at < TEXT_AT ? 0 : bytes[at + LENGTH_AT] | (size_t)bytes[at + LENGTH_AT + 1] << 8;
    if (size - at < TEXT_AT + length)
      fail("%s: it is cut at piece %d", where, id);
    memcpy(&pieces->scores[id], bytes + at, sizeof(float));
    if (!isfinite(pieces->scores[id]))
      fail("%s: the score of piece %d is not finite", where, id);
    add_piece(pieces, id, bytes[at + TYPE_AT], copy((const char *)bytes + at + TEXT_AT, length),
              length);
    at += TEXT_AT + length;
  }
  return finish_pieces(pieces, &header);
}

struct ng_tokenizer *byte_tokenizer(size_t limit) {
  static const char *const specials[] = {
      "<|im_start|>", "<|im_end|>",  "<think>",      "</think>",      "<tools>",
      "</tools>",     "<tool_call>", "</tool_call>", "<tool_result>", "</tool_result>"};
  struct header header = {
      .count = CONTROL_PIECES + COUNT(specials) + 256, .eos = 1, .bos = 2, .byte_fallback = true};
  if (limit < header.count)
    return NULL;
  struct pieces *pieces = new_pieces("", header.count);
  int32_t id = CONTROL_PIECES;
  for (size_t i = 0; i < COUNT(specials); i++)
    add_piece(pieces, id++, PIECE_SPECIAL, specials[i], strlen(specials[i]));
  for (int byte = 0; byte < 256; byte++)
    add_piece(pieces, id++, PIECE_BYTE, format("<0x%02X>", byte), 6);
  return finish_pieces(pieces, &header);
}
