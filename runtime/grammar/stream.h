/* The JSON that a model has written under a grammar so far, and how much of it is final.
 *
 * Valid JSON can turn out to be the start of something else. `{"total": 12,` may go on as `500}`,
 * and `{"title": "The "` as `Big" Sleep"}`. So the end of a value counts as settled only once the
 * next value begins or its container closes, while a bracket is settled at once. Only settled text
 * may be shown to a caller, and only unsettled text is ever rewritten. */
#ifndef NG_STREAM_H
#define NG_STREAM_H

#include "matcher.h"

/* One place in each of the stream's three texts. */
struct ng_offsets {
  size_t raw;     /* as the model has it, with its white space and any Markdown fence */
  size_t compact; /* the matcher's, with no white space */
  size_t tidy;    /* one line, with a space after a comma or colon where the model put any */
};

enum { NG_GAP_KINDS = 3, NG_MAX_GAP = 16 };

struct ng_stream_state {
  struct ng_offsets at, settled;
  struct ng_offsets value_end; /* of the latest value */
  uint64_t objects;            /* a bit for each open container, set if it is an object */
  uint8_t depth;
  uint8_t fence;         /* the bytes of an opening "```json" that have come */
  uint8_t watched_depth; /* the depth at which the watched value began */
  bool in_key, in_word;  /* a word is a number, true, false or null */
  bool after_escape;     /* a string has had a backslash since its last space */
  bool tight, spaced;    /* an array has had a comma between digits, and one before white space */
  bool watched_has_ended;
  size_t value_start; /* of the latest value, in the compact text */
  size_t value_bytes; /* that scalars have had so far, not counting keys and quotes */
  bool suspect;       /* the text is valid, but may not mean what JSON takes it to */
  /* The white space that the model last put after an opening brace, a comma and a colon. */
  char gaps[NG_GAP_KINDS][NG_MAX_GAP];
};

/* Starts as all zero. */
struct ng_stream {
  struct ng_matcher matcher;
  struct ng_buffer raw, tidy;
  struct ng_stream_state now;
  size_t watched;     /* where the value starts whose end is awaited, in the compact text */
  const char *prompt; /* for ng_is_copied_path; may be NULL until the text has a backslash */
  bool holds;         /* nothing more is settled while this is set */
};

/* `spaces` is whether the model is expected to put a space after a comma or a colon. */
void ng_stream_start(struct ng_stream *stream, const struct ng_rule *rule, bool spaces);
void ng_stream_free(struct ng_stream *stream);

/* A stream and its matcher as they were, for taking back bytes that have not been committed. */
struct ng_stream_mark {
  struct ng_stream_state state;
  struct ng_matcher_state progress;
};

static inline struct ng_stream_mark ng_stream_mark(const struct ng_stream *stream) {
  return (struct ng_stream_mark){stream->now, stream->matcher.now};
}

void ng_stream_restore(struct ng_stream *stream, const struct ng_stream_mark *mark);

/* Whether the text is a whole array or object. */
static inline bool ng_stream_is_closed(const struct ng_stream *stream) {
  return !stream->now.depth && ng_is_among(*ng_matcher_text(&stream->matcher), "{[") &&
         stream->now.at.compact;
}

/* Adds bytes until the grammar refuses one or the text is closed, and returns their number. */
size_t ng_stream_step(struct ng_stream *stream, const char *bytes, size_t size);

/* Adds all of the bytes or none. It adds none too if they lead to a dead end. */
bool ng_stream_try(struct ng_stream *stream, const char *bytes, size_t size);

void ng_stream_commit(struct ng_stream *stream);

/* Goes back to so many bytes of the compact text, which must include all that is settled. */
void ng_stream_rewind(struct ng_stream *stream, size_t compact);

/* The length of the shortest start of the raw text that holds so much of the compact text. */
size_t ng_stream_raw_offset(const struct ng_stream *stream, size_t compact);

/* `text` is compact JSON that starts with the stream's own. Appends the rest of it, up to `end`,
 * with the white space that the model has been using. */
void ng_stream_format(const struct ng_stream *stream, const char *text, size_t end,
                      struct ng_buffer *out);

#endif
