/* Follows JSON text through a grammar, a byte at a time, and can take bytes back.
 *
 * Each way to read the text so far is a frame, for the innermost open value. The frames around it
 * are frozen and shared, so a step only appends, and going back only forgets. */
#ifndef NG_MATCHER_H
#define NG_MATCHER_H

#include "grammar.h"

struct ng_frame {
  const struct ng_form *form;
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

struct ng_progress {
  size_t first, end; /* of the live frames */
  size_t frozen, text;
  size_t distinct; /* items found to differ from earlier ones */
};

/* Starts as all zero. */
struct ng_matcher {
  const struct ng_rule *root;
  bool spaces;  /* whether one may follow a comma or a colon */
  bool lenient; /* whether a step may leave only provisional frames */
  struct ng_buffer live, frozen, text;
  struct ng_progress now;
};

void ng_matcher_start(struct ng_matcher *matcher, const struct ng_rule *root, bool spaces);
void ng_matcher_free(struct ng_matcher *matcher);

/* After a refusal the matcher is as it was. Setting `now` to an earlier value takes bytes back. */
bool ng_matcher_step(struct ng_matcher *matcher, char byte);

/* Steps through all of the bytes or none: none too if they lead to a dead end. */
bool ng_matcher_try(struct ng_matcher *matcher, const char *bytes, size_t size);

/* The same, but for good. */
bool ng_matcher_take(struct ng_matcher *matcher, const char *bytes, size_t size);

/* Steps by the next byte of a key, a literal or the punctuation, if only one can come; and by the
 * space that models put after a colon or a comma. */
bool ng_matcher_step_forced(struct ng_matcher *matcher);

/* Ends the number or literal in hand, if it is whole, so that no digit can follow. */
void ng_matcher_end_value(struct ng_matcher *matcher);

bool ng_matcher_is_provisional(const struct ng_matcher *matcher);

static inline const struct ng_frame *ng_live(const struct ng_matcher *matcher, size_t index) {
  return (const struct ng_frame *)matcher->live.data + index;
}

/* NULL for the outermost value. */
static inline const struct ng_frame *ng_parent(const struct ng_matcher *matcher,
                                               const struct ng_frame *frame) {
  return frame->parent ? (const struct ng_frame *)matcher->frozen.data + frame->parent - 1 : NULL;
}

/* The required keys that an object has yet to get. */
size_t ng_count_missing(const struct ng_frame *object);

/* Whether the text is a whole value, and whether it is one that cannot go on. */
bool ng_matcher_is_whole(const struct ng_matcher *matcher);
bool ng_matcher_is_closed(const struct ng_matcher *matcher);

/* scalars.c: for a frame that is no array or object. The text has the new byte last. A key is a
 * literal, and `seen` are the ones that it cannot be. */
bool ng_step_scalar(struct ng_frame *frame, const char *text, size_t size,
                    const struct ng_key_set *seen);
bool ng_is_whole(const struct ng_frame *frame, const char *text, size_t size);

/* scalars.c: at least so many more would make it whole. */
size_t ng_bytes_left(const struct ng_frame *frame, const char *text, size_t size);

#endif
