/* The matcher: a nondeterministic pushdown automaton that checks JSON text against a grammar, one
 * byte at a time, and can undo bytes cheaply. The token mask, the stream (stream.h) and the fitter
 * (fit.h) all work by offering it bytes.
 *
 * The text so far may have several parses, because a rule may have several alternatives. Each parse
 * is a stack of frames, one for each open value. The top frame of each stack is "live". The frames
 * below it are "frozen": they never change, and stacks share them. A step only appends frames and
 * text to buffers, so undoing is just restoring a saved copy of `now`.
 *
 * White space is accepted wherever JSON allows it, but is not stored, so the matcher's text is
 * compact JSON. */
#ifndef NG_MATCHER_H
#define NG_MATCHER_H

#include "../support/ascii.h"
#include "../support/assert.h"
#include "grammar.h"

/* NG_MAX_NESTING limits the arrays and objects that may be open at once. NG_MAX_BLANKS limits
 * consecutive bytes of white space, only so that a model cannot write them for ever. */
enum { NG_MAX_NESTING = 48, NG_MAX_BLANKS = 200 };

/* Tracks the position within JSON text that is scanned as it arrives, without checking it.
 * Zero-initialise it, and pass each byte to ng_json_advance. */
struct ng_json_cursor {
  size_t depth; /* the number of open arrays and objects */
  bool quoted, escaped;
};

static inline void ng_json_advance(struct ng_json_cursor *cursor, char byte) {
  if (cursor->quoted) {
    cursor->quoted = cursor->escaped || byte != '"';
    cursor->escaped = !cursor->escaped && byte == '\\';
    return;
  }
  cursor->quoted = byte == '"';
  cursor->depth += byte == '{' || byte == '[';
  cursor->depth -= byte == '}' || byte == ']';
}

/* The state of one open value, or of one declared key, in one parse of the text. */
struct ng_frame {
  const struct ng_alternative *alternative;
  uint32_t parent;      /* the enclosing frozen frame, counting from 1; 0 for the root */
  uint32_t start;       /* the offset of the value's first byte in the text */
  uint32_t count;       /* the complete characters, items or members so far */
  uint8_t phase, depth; /* an enum ng_phase, and the number of enclosing containers */
  /* The value is, or is within, one that must differ from certain others, as under uniqueItems or a
   * negated enum. A prefix that has been accepted may then be a dead end. */
  bool may_repeat;
  /* The text can still become valid, but only in a way that the token mask should not lead a model
   * into. Under a maximum of 1, for example, 1.5 is valid only if an exponent such as e-7
   * follows. */
  bool provisional;
  union {
    struct {
      uint32_t low, high; /* for literals and keys: the span of those that start with the text */
    };
    struct {
      uint32_t character; /* for a string: the offset at which its next character starts */
      uint16_t state;     /* the state of its DFA */
    };
    struct {
      struct ng_key_set seen;      /* for an object: the declared keys that are used or barred */
      const struct ng_rule *value; /* the rule for the value of the latest key */
      /* `hash` is that of the latest item or undeclared key, and `earlier` is this frame as it was
       * frozen for that child. The two form a list of all earlier hashes, for finding repeats. */
      uint32_t earlier;
      uint64_t hash;
    };
  };
};

/* Where a frame is within its value. A string goes from NG_FRESH to NG_OPEN at its opening quote,
 * and a container starts as NG_OPEN. NG_IN_KEY is the phase both of a declared key's frame and of
 * an object that is frozen while a key is read. Numbers and literals stay NG_FRESH. */
enum ng_phase { NG_FRESH, NG_OPEN, NG_AFTER_COMMA, NG_AFTER_COLON, NG_IN_KEY, NG_CLOSED };

/* All that changes when the matcher steps. Save a copy, and assign it back to undo the steps since.
 * A copy is invalid after ng_matcher_commit, and after an earlier copy has been restored and
 * stepped from. */
struct ng_matcher_state {
  size_t first, end;    /* the span of `live` that holds the current live frames */
  size_t frozen, text;  /* the bytes in use of the buffers with these names */
  size_t distinct;      /* how many items or keys have passed a check for repeats */
  uint8_t blanks;       /* the bytes of white space that have come since the text's last byte */
  bool quoted, escaped; /* whether the text ends within a string, and after a backslash there */
};

/* Zero-initialise a matcher, and then call ng_matcher_start. */
struct ng_matcher {
  const struct ng_rule *root;
  uint8_t most_blanks; /* the limit on consecutive bytes of white space */
  bool lenient;        /* whether a byte is accepted if it leaves only provisional frames */
  struct ng_buffer live, frozen, text;
  struct ng_matcher_state now;
};

/* Resets the matcher to the empty text under the rule `root`. Its buffers are reused. */
void ng_matcher_start(struct ng_matcher *matcher, const struct ng_rule *root);
void ng_matcher_free(struct ng_matcher *matcher);

/* Consumes one byte and returns true, or returns false and leaves the matcher's state unchanged. An
 * accepted byte can, rarely, lead to a dead end; see ng_matcher_is_viable. */
bool ng_matcher_step(struct ng_matcher *matcher, char byte);

/* Returns whether the text is a viable prefix, which means that it can be completed to a valid
 * value. It is not, for example, when an item under uniqueItems can only become one that the array
 * has already. The search is bounded, and returns true if it is cut short. */
bool ng_matcher_is_viable(struct ng_matcher *matcher);

/* Consumes all of the bytes and returns true, or consumes none and returns false. It also fails if
 * the bytes lead to a dead end, or if `size` is 0. */
bool ng_matcher_try(struct ng_matcher *matcher, const char *bytes, size_t size);

/* Discards the live frames of earlier steps, to bound memory. This invalidates every saved
 * state. */
void ng_matcher_commit(struct ng_matcher *matcher);

/* Calls ng_matcher_try, and commits if that succeeds. */
bool ng_matcher_take(struct ng_matcher *matcher, const char *bytes, size_t size);

/* Consumes the first byte in the string `bytes` that ng_matcher_try accepts, if there is one. */
bool ng_matcher_try_any(struct ng_matcher *matcher, const char *bytes);

/* Returns whether ng_matcher_try would accept one of the bytes, without consuming it. */
bool ng_matcher_allows_any(struct ng_matcher *matcher, const char *bytes);

/* If exactly one printable ASCII byte can come next, not counting white space between tokens,
 * consumes it and returns true. This finds the text that the grammar forces, such as the rest of a
 * key, for use as draft tokens. */
bool ng_matcher_step_forced(struct ng_matcher *matcher);

/* Returns whether the text ends with a valid value: either the whole value, or one that a comma or
 * a closing bracket could follow. */
bool ng_matcher_can_end(struct ng_matcher *matcher);

/* Consumes a shortest completion of the string, number or literal that the text ends in. Returns
 * false, and consumes nothing, if it finds none within 1,024 bytes. */
bool ng_matcher_finish_scalar(struct ng_matcher *matcher);

/* A string that the schema spells out: a declared key, or a value of an enum or const. */
struct ng_candidate {
  const char *text; /* escaped as in JSON, without the quotes; no NUL ends it */
  size_t size;
  bool optional; /* the string is a key that is not required */
};

/* Call this right after an opening quote. Appends a struct ng_candidate for each string that the
 * schema spells out for this position. Keys are listed in the order of their declaration. If any
 * declared key can come next, the list also includes those that cannot. */
void ng_matcher_list_strings(const struct ng_matcher *matcher, struct ng_buffer *candidates);

/* Call this right after a closing brace. Returns whether the schema of that object has a use for
 * more members than it got: it accepts undeclared keys, or maxProperties shut out a declared key.
 * A member that was dropped from such an object is data that the caller asked for. */
bool ng_matcher_wanted_more_members(const struct ng_matcher *matcher);

/* Returns whether every live frame is provisional. */
bool ng_matcher_is_provisional(const struct ng_matcher *matcher);

/* Returns the compact text so far. It has `now.text` bytes, and no NUL is promised after them. */
static inline const char *ng_matcher_text(const struct ng_matcher *matcher) {
  return matcher->text.data ? matcher->text.data : "";
}

/* Returns whether the byte can be part of a "word", which is a number, true, false or null. */
static inline bool ng_is_word_byte(char byte) {
  return ng_is_digit(byte) || ng_is_letter(byte) || byte == '.' || byte == '-' || byte == '+';
}

static inline const struct ng_frame *ng_live(const struct ng_matcher *matcher, size_t index) {
  return (const struct ng_frame *)matcher->live.data + index;
}

/* Returns whether the text is a complete, valid value of the root rule. */
bool ng_matcher_is_whole(const struct ng_matcher *matcher);

/* scalars.c: advances the frame of a literal, a number, a string or a declared key by the last byte
 * of `text`, which is the matcher's whole text. Returns whether the frame accepts that byte. For a
 * key, `seen` holds the keys that may not come now; otherwise it is NULL. */
bool ng_step_scalar(struct ng_frame *frame, const char *text, size_t size,
                    const struct ng_key_set *seen);

/* scalars.c: returns whether the frame's value is complete and valid at the end of `text`. */
bool ng_is_whole(const struct ng_frame *frame, const char *text, size_t size);

/* scalars.c: returns a lower bound on the bytes that the frame needs to be complete. */
size_t ng_bytes_left(const struct ng_frame *frame, const char *text, size_t size);

#endif
