/* The stream: the JSON that a model has written so far under constrained decoding, and how much of
 * it is final. It wraps a matcher, and also keeps the white space that the matcher drops.
 *
 * A valid prefix can turn out to mean something else. `{"total": 12,` may go on as `500}`, and
 * `{"title": "The "` as `Big" Sleep"}`. So the end of a value is "settled" only once the next value
 * begins or its container closes. A bracket is settled at once, and an unconstrained string settles
 * as it is written. Only settled text may be shown to a caller, and only unsettled text is ever
 * rewritten. */
#ifndef NG_STREAM_H
#define NG_STREAM_H

#include "matcher.h"

/* One position, as an offset into each of the stream's three texts. */
struct ng_offsets {
  size_t raw;     /* as the model wrote it, with its white space and any Markdown fence */
  size_t compact; /* the matcher's text, which has no white space outside strings */
  /* What callers see: one line, with a space after a comma or colon if the model put white space
   * there. */
  size_t tidy;
};

enum { NG_SPACING_KINDS = 3, NG_MAX_SPACING = 16 };

struct ng_stream_state {
  struct ng_offsets at, settled; /* the end of the text, and the end of its settled part */
  struct ng_offsets value_end;   /* the end of the latest complete value */
  uint64_t objects; /* a stack of bits, the innermost container lowest; 1 is an object */
  uint8_t depth;
  uint8_t fence;         /* how many bytes of an opening "```json" have come */
  uint8_t watched_depth; /* the depth at which the watched value began */
  bool in_key, in_word;  /* a word is a number, true, false or null */
  bool after_escape;     /* the current string has had a backslash since its last space */
  /* Whether the current array has had a comma between two digits without white space, and with
   * it. */
  bool tight, spaced;
  bool watched_has_ended;
  size_t value_start; /* where the latest value starts in the compact text */
  size_t value_bytes; /* the bytes of all scalars so far, not counting keys and quotes */
  /* The text is valid JSON, but the model probably meant something else by it, as in `[1,500,
   * 2,300]` or `"C:\temp"`. The decoder treats a token that sets this as rejected. */
  bool suspect;
  /* The white space that the model last put after an opening brace, a comma and a colon. */
  char spacing[NG_SPACING_KINDS][NG_MAX_SPACING];
};

/* Zero-initialise a stream, and then call ng_stream_start. */
struct ng_stream {
  struct ng_matcher matcher;
  struct ng_buffer raw, tidy;
  struct ng_stream_state now;
  /* Where the "watched" value starts in the compact text. That is the value which the model
   * is being asked to supply (a "hole"; see fit.h). Its end sets `watched_has_ended`. */
  size_t watched;
  const char *prompt; /* for ng_is_copied_path; may be NULL until the text has a backslash */
  bool holds_back;    /* no more text is settled while this is set */
};

/* Empties the stream, and starts its matcher on `rule`. `spaces` says whether the model is expected
 * to put a space after a comma or a colon. */
void ng_stream_start(struct ng_stream *stream, const struct ng_rule *rule, bool spaces);
void ng_stream_free(struct ng_stream *stream);

/* A snapshot of a stream and its matcher. */
struct ng_stream_snapshot {
  struct ng_stream_state state;
  struct ng_matcher_state progress;
};

static inline struct ng_stream_snapshot ng_stream_snapshot(const struct ng_stream *stream) {
  return (struct ng_stream_snapshot){stream->now, stream->matcher.now};
}

/* Undoes the bytes since a snapshot. The stream must not have been committed in between. */
void ng_stream_restore(struct ng_stream *stream, const struct ng_stream_snapshot *snapshot);

/* Returns whether the text is a complete array or object. */
static inline bool ng_stream_is_closed(const struct ng_stream *stream) {
  return !stream->now.depth && ng_is_among(*ng_matcher_text(&stream->matcher), "{[") &&
         stream->now.at.compact;
}

/* Consumes bytes until the grammar rejects one or the outermost container closes. Returns how many
 * bytes were consumed. */
size_t ng_stream_step(struct ng_stream *stream, const char *bytes, size_t size);

/* Consumes all of the bytes and returns true, or consumes none and returns false. It also fails if
 * the bytes lead to a dead end. */
bool ng_stream_try(struct ng_stream *stream, const char *bytes, size_t size);

/* Commits the matcher, which invalidates all snapshots. If the text ends within an unconstrained
 * string, it is settled up to there, so that long strings can be shown as they are written. */
void ng_stream_commit(struct ng_stream *stream);

/* Truncates the stream to `compact` bytes of its compact text, even past a commit. That length must
 * include all settled text. */
void ng_stream_rewind(struct ng_stream *stream, size_t compact);

/* Converts an offset in the compact text to the smallest offset in the raw text that covers it. */
size_t ng_stream_raw_offset(const struct ng_stream *stream, size_t compact);

/* Appends to `out` the bytes of `text` from the stream's current end up to `end`, adding white
 * space in the style that the model has been using. `text` is compact JSON that starts with the
 * stream's own compact text. */
void ng_stream_format(const struct ng_stream *stream, const char *text, size_t end,
                      struct ng_buffer *out);

#endif
