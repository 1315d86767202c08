/* The first step of encoding: finds the added tokens, and passes the text between them to
 * words.c. The leftmost match wins, and then the longest.
 *
 * As in Hugging Face's `tokenizers`, there are two stages. Stage 0 matches added tokens in the
 * raw text. The text between them is then normalised, and stage NG_ADDED_LATE matches the added
 * tokens that have that flag. This file also has the functions of struct ng_tail. */
#include "tokenizer.h"

#include "../support/utf8.h"

struct encoder {
  const struct ng_tokenizer *tokenizer;
  const struct ng_passage *passages;
  size_t passage_count;
  const char *text; /* the passages, joined */
  struct ng_buffer scratch, *ids;
  bool inside; /* no space is prepended at the start of the text */
  /* Where the last added token of stage 0 starts: a byte offset in `text`, and one in `ids`. */
  size_t cut, cut_ids;
  /* The passage that was looked at last, and where it starts in the text. */
  size_t passage, passage_start;
};

const char *ng_spelling(const struct ng_tokenizer *tokenizer, int32_t id, size_t *size) {
  *size = 0;
  if ((size_t)id >= tokenizer->count)
    return "";
  *size = tokenizer->spelling_start[id + 1] - tokenizer->spelling_start[id];
  return tokenizer->spellings + tokenizer->spelling_start[id];
}

struct ng_passage ng_trim(struct ng_passage passage) {
  size_t first = passage.size, end = passage.size;
  for (size_t at = 0; at < passage.size;) {
    struct ng_character next = ng_utf8_decode(passage.text + at, passage.size - at);
    int32_t c = next.code;
    bool space = (c >= 9 && c <= 13) || (c >= 0x1C && c <= ' ') || c == 0x85 || c == 0xA0 ||
                 c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 || c == 0x2029 ||
                 c == 0x202F || c == 0x205F || c == 0x3000;
    first = !space && at < first ? at : first;
    at += next.size;
    end = space ? end : at;
  }
  return (struct ng_passage){passage.text + first, end - first, passage.allow_special};
}

uint32_t ng_added_flags(const struct ng_tokenizer *tokenizer, int32_t id) {
  for (size_t i = 0; i < tokenizer->added_count; i++)
    if (tokenizer->added[i].id == id)
      return tokenizer->added[i].flags;
  return 0;
}

/* The added tokens from `low` up to `high` share their first `depth` bytes. Returns the index of
 * the first whose next byte is at least `byte`. */
static size_t narrow(const struct ng_tokenizer *tokenizer, size_t low, size_t high, size_t depth,
                     int byte) {
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    const struct ng_added *added = &tokenizer->added[middle];
    if (depth >= added->size || (uint8_t)tokenizer->spellings[added->start + depth] < byte)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* Returns the longest added token of this stage that the text starts with, and stores its
 * length. Returns NULL if there is none. */
static const struct ng_added *match(const struct ng_tokenizer *tokenizer, const char *text,
                                    size_t size, uint32_t stage, size_t *length) {
  const struct ng_added *best = NULL;
  size_t low = 0, high = tokenizer->added_count;
  for (size_t depth = 0; depth < size; depth++) {
    low = narrow(tokenizer, low, high, depth, (uint8_t)text[depth]);
    high = narrow(tokenizer, low, high, depth, (uint8_t)text[depth] + 1);
    if (low == high)
      break;
    size_t spelled = tokenizer->added[low].size;
    if (spelled == depth + 1 && (tokenizer->added[low].flags & NG_ADDED_LATE) == stage) {
      best = &tokenizer->added[low];
      *length = spelled;
    }
  }
  return best;
}

int32_t ng_find_added(const struct ng_tokenizer *tokenizer, const char *text) {
  size_t length = 0;
  const struct ng_added *added = match(tokenizer, text, strlen(text), 0, &length);
  return added && length == strlen(text) ? added->id : -1;
}

/* Whether every passage that overlaps the bytes from `first` up to `end` allows special tokens.
 * The search resumes where the last one ended: a long conversation has about as many passages as
 * special tokens, so starting from the first each time would take quadratic time. */
static bool allows_special(struct encoder *encoder, size_t first, size_t end) {
  const struct ng_passage *passages = encoder->passages;
  while (encoder->passage_start > first)
    encoder->passage_start -= passages[--encoder->passage].size;
  while (encoder->passage < encoder->passage_count &&
         encoder->passage_start + passages[encoder->passage].size <= first)
    encoder->passage_start += passages[encoder->passage++].size;
  size_t start = encoder->passage_start;
  for (size_t i = encoder->passage; i < encoder->passage_count && start < end;
       start += passages[i++].size) {
    if (!passages[i].allow_special && passages[i].size)
      return false;
  }
  return true;
}

static size_t strip_left(const struct encoder *encoder, size_t first, size_t at) {
  for (size_t start = at, length = 0; start-- > first;) {
    if ((encoder->text[start] & 0xC0) == 0x80)
      continue;
    if (ng_classify(encoder->tokenizer, encoder->text + start, at - start, &length) !=
        NG_CLASS_SPACE)
      break;
    at = start;
  }
  return at;
}

static size_t strip_right(const struct encoder *encoder, size_t at, size_t end) {
  size_t length = 0;
  while (at < end &&
         ng_classify(encoder->tokenizer, encoder->text + at, end - at, &length) == NG_CLASS_SPACE)
    at += length;
  return at;
}

static void encode_range(struct encoder *encoder, size_t first, size_t end, uint32_t stage);

/* Encodes a range that has no added tokens, with a space before it if the tokenizer prepends
 * one. U+2581, which SentencePiece writes for a space, counts as a space that is already there. */
static void encode_words(struct encoder *encoder, size_t first, size_t end) {
  enum ng_prepend prepend =
      encoder->inside && !first ? NG_PREPEND_NONE : encoder->tokenizer->prepend;
  const char *text = encoder->text + first;
  struct ng_buffer spaced = {0};
  bool lacks =
      first < end && *text != ' ' && (end - first < 3 || memcmp(text, "\xE2\x96\x81", 3) != 0);
  if (prepend == NG_PREPEND_ALL
          ? first < end
          : prepend && lacks && (prepend == NG_PREPEND_IF_LACKING || !first)) {
    ng_buffer_add(&spaced, " ");
    ng_buffer_append(&spaced, text, end - first);
  }
  ng_encode_words(encoder->tokenizer, spaced.size ? spaced.data : text,
                  spaced.size ? spaced.size : end - first, &encoder->scratch, encoder->ids);
  encoder->ids->failed |= spaced.failed;
  free(spaced.data);
}

/* Passes the text between two of this stage's added tokens to the next step. */
static void encode_between(struct encoder *encoder, size_t first, size_t end, uint32_t stage) {
  struct ng_buffer normal = {0};
  if (stage == NG_ADDED_LATE) {
    encode_words(encoder, first, end);
  } else if (ng_normalise(&encoder->tokenizer->nfc, encoder->text + first, end - first, &normal)) {
    struct ng_passage passage = {normal.data, normal.size, allows_special(encoder, first, end)};
    struct encoder inner = {encoder->tokenizer,
                            &passage,
                            1,
                            normal.data,
                            encoder->scratch,
                            encoder->ids,
                            .inside = encoder->inside && !first};
    if (!(encoder->ids->failed |= normal.failed))
      encode_range(&inner, 0, normal.size, NG_ADDED_LATE);
    encoder->scratch = inner.scratch;
    free(normal.data);
  } else {
    encode_range(encoder, first, end, NG_ADDED_LATE);
  }
}

static void encode_range(struct encoder *encoder, size_t first, size_t end, uint32_t stage) {
  for (size_t at = first; at < end;) {
    size_t length = 1;
    const struct ng_added *added =
        match(encoder->tokenizer, encoder->text + at, end - at, stage, &length);
    if (!added || (added->flags & NG_ADDED_CONTROL && !allows_special(encoder, at, at + length))) {
      at += length;
      continue;
    }
    encode_between(encoder, first,
                   added->flags & NG_ADDED_STRIP_LEFT ? strip_left(encoder, first, at) : at, stage);
    if (stage != NG_ADDED_LATE) {
      encoder->cut = at;
      encoder->cut_ids = encoder->ids->size;
    }
    ng_buffer_append(encoder->ids, &added->id, sizeof added->id);
    at += length;
    first = at = added->flags & NG_ADDED_STRIP_RIGHT ? strip_right(encoder, at, end) : at;
  }
  encode_between(encoder, first, end, stage);
}

static void encode_text(struct encoder *encoder, const struct ng_buffer *text) {
  encoder->text = text->data;
  if (text->size && !text->failed)
    encode_range(encoder, 0, text->size, 0);
  encoder->ids->failed |= text->failed || encoder->scratch.failed;
  free(encoder->scratch.data);
}

static void join(struct ng_buffer *text, const struct ng_passage *passages, size_t count) {
  for (size_t i = 0; i < count; i++)
    ng_buffer_append(text, passages[i].text, passages[i].size);
}

void ng_encode(const struct ng_tokenizer *tokenizer, const struct ng_passage *passages,
               size_t count, struct ng_buffer *ids) {
  struct ng_buffer joined = {0};
  join(&joined, passages, count);
  encode_text(&(struct encoder){tokenizer, passages, count, .ids = ids}, &joined);
  free(joined.data);
}

void ng_encode_inside(const struct ng_tokenizer *tokenizer, struct ng_passage passage,
                      struct ng_buffer *ids) {
  struct ng_buffer text = {0};
  join(&text, &passage, 1);
  encode_text(&(struct encoder){tokenizer, &passage, 1, .ids = ids, .inside = true}, &text);
  free(text.data);
}

void ng_join_tails(struct ng_tail *tail, const struct ng_tail *more) {
  ng_buffer_append(&tail->text, more->text.data, more->text.size);
  ng_buffer_append(&tail->passages, more->passages.data, more->passages.size);
  tail->text.failed |= tail->passages.failed || more->text.failed;
}

void ng_copy_tail(struct ng_tail *tail, const struct ng_tail *source) {
  ng_buffer_clear(&tail->text);
  ng_buffer_clear(&tail->passages);
  ng_join_tails(tail, source);
  tail->inside = source->inside;
}

void ng_extend_tail(struct ng_tail *tail, const struct ng_passage *passages, size_t count) {
  join(&tail->text, passages, count);
  ng_buffer_append(&tail->passages, passages, count * sizeof *passages);
  tail->text.failed |= tail->passages.failed;
}

void ng_free_tail(struct ng_tail *tail) {
  free(tail->text.data);
  free(tail->passages.data);
}

static void cut_tail(struct ng_tail *tail, size_t bytes) {
  struct ng_passage *passage = tail->passages.data;
  size_t kept = tail->passages.size;
  ng_buffer_keep_last(&tail->text, tail->text.size - bytes);
  for (; passage->size <= bytes; passage++) {
    bytes -= passage->size;
    kept -= sizeof *passage;
  }
  passage->size -= bytes;
  ng_buffer_keep_last(&tail->passages, kept);
  tail->inside = false;
}

size_t ng_encode_tail(const struct ng_tokenizer *tokenizer, struct ng_tail *tail,
                      struct ng_buffer *ids) {
  struct encoder encoder = {
      tokenizer,  tail->passages.data,    tail->passages.size / sizeof(struct ng_passage),
      .ids = ids, .inside = tail->inside, .cut_ids = ids->size};
  encode_text(&encoder, &tail->text);
  if (encoder.cut)
    cut_tail(tail, encoder.cut);
  return (ids->size - encoder.cut_ids) / sizeof(int32_t);
}
