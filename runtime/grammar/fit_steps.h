/* The state of fit.h, and the steps that it takes. */
#ifndef NG_FIT_STEPS_H
#define NG_FIT_STEPS_H

#include "coerce.h"
#include "matcher.h"
#include "repair.h"

/* How the model is to fill a gap. Each kind is tried only if the one before it has failed. */
enum ng_hole_kind {
  NG_NO_HOLE,
  NG_FREE_HOLE,   /* it writes what it likes */
  NG_GUIDED_HOLE, /* the grammar masks its next token, which settles a value's type */
  NG_MASKED_HOLE, /* the grammar masks every token */
  NG_DEAD_END
};

struct ng_hole {
  enum ng_hole_kind kind;
  uint32_t node;
  size_t start; /* of its value in the text, which may hold the first part of that value */
};

/* A value of the fitted text. */
struct ng_span {
  size_t start, end;
  float chance;   /* of the weakest token that the model wrote it with */
  bool overruled; /* it differs from what the model wrote */
};

/* Starts as all zero. */
struct ng_fit {
  struct ng_tree tree;     /* its root is node 1 */
  struct ng_buffer prompt; /* a value that is found in this text is no invention of the model's */
  size_t settled, written; /* of the text so far: what must stay, and all of it */
  bool retries;            /* whether what the model has written can be taken back */
  /* What ng_fit gives. */
  struct ng_matcher matcher;
  struct ng_buffer spans;
  struct ng_hole hole;
  uint32_t innermost; /* the node at which the text stops; the gap's own may be one around it */
  size_t waiting;     /* members and items that have a place, after the gap */
  struct ng_buffer choices, scratch;
};

enum { NG_ROOT_NODE = 1 };

static inline struct ng_tree_node *ng_fit_node(const struct ng_fit *fit, uint32_t number) {
  return ng_node_at(&fit->tree, number);
}

static inline const char *ng_fit_text(const struct ng_fit *fit, uint32_t offset) {
  return ng_tree_text(&fit->tree, offset);
}

static inline bool ng_is_scalar(const struct ng_tree_node *node) {
  return node->kind < NG_ARRAY_VALUE;
}

#define NG_EACH_CHILD(child, parent)                                                               \
  for (uint32_t child = ng_fit_node(fit, parent)->first; (child);                                  \
       (child) = ng_fit_node(fit, child)->next)

/* fit_scalar.c. */

/* Steps the matcher by the JSON for a scalar. With `converts`, its type may change. Unless the
 * result is certain, it is the valid value that is nearest to the scalar. */
enum ng_reading ng_fit_scalar(struct ng_fit *fit, const struct ng_tree_node *node, bool converts);

/* Steps by an opening quote and as much of the scalar's text as is allowed, up to `most` bytes.
 * Returns whether that was all of it. */
bool ng_fit_string_start(struct ng_fit *fit, const struct ng_tree_node *node, size_t most);

/* After an opening quote, steps by the string and its closing quote. If the schema spells out a
 * string that differs only in letter case or separators, that stands in for it. */
bool ng_fit_string(struct ng_fit *fit, const char *text, const char *followers);

/* Fills `choices` for the string whose opening quote the matcher has just taken. */
size_t ng_list_choices(struct ng_fit *fit);

/* Whether the scalar says that there is no value, as `null`, `None` and "N/A" do. */
bool ng_is_absent(const struct ng_tree *tree, const struct ng_tree_node *node);

/* Whether two scalars are the same number, or the same text but for letter case and separators. */
bool ng_is_same_scalar(const struct ng_tree *tree, const struct ng_tree_node *a,
                       const struct ng_tree_node *b);

/* Steps by the constant or the value of an enum that a sentence gives as its answer, as "No, it is
 * not." and "The tone is positive." do. */
bool ng_fit_sentence(struct ng_fit *fit, const char *text);

/* fit_origin.c. A spare scalar is one in a member of the object that has not been written. */

/* The one scalar within a container that fits as it is, or 0. */
uint32_t ng_find_only_fit(struct ng_fit *fit, uint32_t container);

/* Whether a spare scalar could be the value that is due. */
bool ng_has_spare_fit(struct ng_fit *fit, uint32_t object);

/* If the value of a supplied member repeats a spare scalar, marks that scalar as claimed, so that
 * no other member can repeat it too, and returns it. Otherwise returns 0. */
uint32_t ng_claim_spare(struct ng_fit *fit, uint32_t object, uint32_t member);

/* Returns whether moving a spare scalar to the key of `member` may have changed its meaning. That
 * is so if the prompt itself uses the scalar's old key, as "a discount of 5" uses "discount",
 * unless the two keys share a stem or the prompt has the value right after the new key. */
bool ng_is_doubtful_rename(struct ng_fit *fit, uint32_t spare, uint32_t member);

/* Whether a supplied value is found neither in the prompt nor in what the model wrote before. */
bool ng_is_new_value(struct ng_fit *fit, uint32_t number);

/* Text of several words is composed, as reasoning or a summary is, and is not a guess at a fact. */
bool ng_is_composed(const struct ng_fit *fit, const struct ng_tree_node *node);

/* Returns whether the scalar `number` is a number from `container`, which also has a word that
 * changes its value, as {"amount": 5, "unit": "million"} has. */
bool ng_loses_scale(struct ng_fit *fit, uint32_t container, uint32_t number);

/* The first keeps a value that the model is to be asked for again. The second says whether what it
 * then wrote differs from that. */
void ng_remember_value(struct ng_fit *fit, uint32_t number);
bool ng_has_changed(struct ng_fit *fit, uint32_t number);

#endif
