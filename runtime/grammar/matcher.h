/* Follows JSON text through a grammar, a byte at a time, and can take bytes back.
 *
 * Each way to read the text so far is a frame, for the innermost open value. The frames around it
 * are frozen and shared, so a step only appends, and going back only forgets.
 *
 * White space is allowed wherever JSON allows it, but is not kept: the text is compact JSON. */
#ifndef NG_MATCHER_H
#define NG_MATCHER_H

#include "../support/ascii.h"
#include "../support/assert.h"
#include "grammar.h"

/* The limit on a run of white space only keeps a model from writing it for ever. */
enum { NG_MAX_NESTING = 48, NG_MAX_BLANKS = 200 };

/* Where a byte is in JSON text that is read as it arrives. Starts as all zero. */
struct ng_json_cursor {
  size_t depth; /* the number of open arrays and objects */
  bool quoted, escaped;
};

static inline void ng_json_advance(struct ng_json_cursor *place, char byte) {
  if (place->quoted) {
    place->quoted = place->escaped || byte != '"';
    place->escaped = !place->escaped && byte == '\\';
    return;
  }
  place->quoted = byte == '"';
  place->depth += byte == '{' || byte == '[';
  place->depth -= byte == '}' || byte == ']';
}

struct ng_frame {
  const struct ng_alternative *form;
  uint32_t parent; /* the number of a frozen frame, from 1; 0 for none */
  uint32_t start;  /* in the text */
  uint32_t count;  /* of characters, items or members so far */
  uint8_t phase, depth;
  bool may_repeat;  /* it is within a value that must differ from some others */
  bool provisional; /* it may yet be valid, but no model should be led here: 1.5 before its e-7 */
  union {
    struct {
      uint32_t low, high; /* the literals that start with the text */
    };
    struct {
      uint32_t character; /* where the one being written starts */
      uint16_t state;
    };
    struct {
      struct ng_key_set seen;
      const struct ng_rule *value; /* of the key in hand */
      uint32_t earlier;            /* this frame, as it was frozen for its last item; for `hash` */
      uint64_t hash;               /* of that item */
    };
  };
};

enum ng_phase { NG_FRESH, NG_OPEN, NG_AFTER_COMMA, NG_AFTER_COLON, NG_IN_KEY, NG_CLOSED };

struct ng_matcher_state {
  size_t first, end; /* of the live frames */
  size_t frozen, text;
  size_t distinct;      /* items found to differ from earlier ones */
  uint8_t blanks;       /* the bytes of white space that have come since the text's last byte */
  bool quoted, escaped; /* whether the text ends within a string, and after a backslash there */
};

/* Starts as all zero. */
struct ng_matcher {
  const struct ng_rule *root;
  uint8_t most_blanks; /* in a row */
  bool lenient;        /* whether a step may leave only provisional frames */
  struct ng_buffer live, frozen, text;
  struct ng_matcher_state now;
};

void ng_matcher_start(struct ng_matcher *matcher, const struct ng_rule *root);
void ng_matcher_free(struct ng_matcher *matcher);

/* After a refusal the matcher is as it was. Setting `now` to an earlier value takes bytes back. */
bool ng_matcher_step(struct ng_matcher *matcher, char byte);

/* False at a dead end, as when an item of a set can only become one that the set has already. */
bool ng_matcher_can_go_on(struct ng_matcher *matcher);

/* Steps through all of the bytes or none: none too if they lead to a dead end. */
bool ng_matcher_try(struct ng_matcher *matcher, const char *bytes, size_t size);

/* Frees the frames of earlier steps, after which no byte can be taken back. */
void ng_matcher_commit(struct ng_matcher *matcher);

/* Tries the bytes, and commits if they are allowed. */
bool ng_matcher_take(struct ng_matcher *matcher, const char *bytes, size_t size);

/* The first steps by the first of these bytes that is allowed. The second only looks. */
bool ng_matcher_try_any(struct ng_matcher *matcher, const char *bytes);
bool ng_matcher_allows_any(struct ng_matcher *matcher, const char *bytes);

/* Steps by the next byte of a key, a literal or the punctuation, if only one can come. */
bool ng_matcher_step_forced(struct ng_matcher *matcher);

/* Whether the text ends with a valid value, which a comma or a bracket could follow. */
bool ng_matcher_can_end(struct ng_matcher *matcher);

/* Steps by the fewest bytes that finish the string, number or word that the text ends in. */
bool ng_matcher_finish_scalar(struct ng_matcher *matcher);

/* A string that the schema spells out: a declared key, or a value of an enum. */
struct ng_choice {
  const char *text; /* as JSON has it between the quotes */
  size_t size;
  bool optional; /* it is a key that its object can do without */
};

/* After an opening quote, appends a struct ng_choice for each such string that belongs in this
 * place. Keys are in the order declared, and include those that cannot come next. */
void ng_matcher_list_strings(const struct ng_matcher *matcher, struct ng_buffer *choices);

/* Call this right after a closing brace. Returns whether the schema of that object has a use for
 * more members than it got: it accepts undeclared keys, or maxProperties shut out a declared key.
 * A member that was dropped from such an object is data that the caller asked for. */
bool ng_matcher_wanted_more_members(const struct ng_matcher *matcher);

bool ng_matcher_is_provisional(const struct ng_matcher *matcher);

/* It has `now.text` bytes. */
static inline const char *ng_matcher_text(const struct ng_matcher *matcher) {
  return matcher->text.data ? matcher->text.data : "";
}

/* Whether the byte can be part of a number, or of true, false or null. */
static inline bool ng_is_word_byte(char byte) {
  return ng_is_digit(byte) || ng_is_letter(byte) || byte == '.' || byte == '-' || byte == '+';
}

static inline const struct ng_frame *ng_live(const struct ng_matcher *matcher, size_t index) {
  return (const struct ng_frame *)matcher->live.data + index;
}

/* Whether the text is a whole value. */
bool ng_matcher_is_whole(const struct ng_matcher *matcher);

/* scalars.c: for a frame that is no array or object. The text has the new byte last. A key is a
 * literal, and `seen` are the ones that it cannot be. */
bool ng_step_scalar(struct ng_frame *frame, const char *text, size_t size,
                    const struct ng_key_set *seen);
bool ng_is_whole(const struct ng_frame *frame, const char *text, size_t size);

/* scalars.c: at least so many more would make it whole. */
size_t ng_bytes_left(const struct ng_frame *frame, const char *text, size_t size);

#endif
