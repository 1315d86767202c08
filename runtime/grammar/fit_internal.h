/* The fitter's state, and the functions that its files share. fit.c handles containers and holes,
 * fit_scalar.c coerces scalars, and fit_provenance.c decides where a value came from. fit.h
 * explains the whole. */
#ifndef NG_FIT_INTERNAL_H
#define NG_FIT_INTERNAL_H

#include "coerce.h"
#include "matcher.h"
#include "repair.h"

/* How the model is to fill a hole. The kinds grow stricter, and a value that does not fit is asked
 * for again under a stricter kind. */
enum ng_hole_kind {
  NG_NO_HOLE,     /* the fitted text is complete */
  NG_FREE_HOLE,   /* the model writes without a token mask */
  NG_GUIDED_HOLE, /* the mask applies to the first token, which decides the value's type */
  NG_MASKED_HOLE, /* the mask applies to every token */
  /* Even the masked value did not fit, or memory has run out. */
  NG_DEAD_END
};

struct ng_hole {
  enum ng_hole_kind kind;
  uint32_t node;
  /* Where the value starts in the fitted text, which may already hold its first part. */
  size_t start;
};

/* The extent of one value in the fitted text, with what is known about that value. */
struct ng_span {
  size_t start, end;
  float probability; /* the lowest probability among the tokens that the model wrote it with */
  bool overruled;    /* the value differs from what the model wrote */
};

/* Zero-initialise this, and then call ng_fit_start. The caller sets the fields up to `can_rewind`,
 * and ng_fit sets the rest. */
struct ng_fit {
  struct ng_tree tree;       /* its root is NG_ROOT_NODE */
  struct ng_buffer prompt;   /* the prompt's text; a value that occurs in it was not invented */
  size_t settled, written;   /* the sizes of the stream's settled and whole compact text */
  bool can_rewind;           /* whether the model's context can be rewound */
  struct ng_matcher matcher; /* holds the fitted text */
  struct ng_buffer spans;    /* struct ng_span */
  struct ng_hole hole;
  uint32_t innermost; /* the node at which the text stops; the hole's node may enclose it */
  /* Roughly how many usable members and items lie beyond the hole. The look-ahead counts them as
   * progress. */
  size_t waiting;
  struct ng_buffer candidates, scratch;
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

/* Loops over the numbers of a node's children. A variable `fit` must be in scope. */
#define NG_EACH_CHILD(child, parent)                                                               \
  for (uint32_t child = ng_fit_node(fit, parent)->first; (child);                                  \
       (child) = ng_fit_node(fit, child)->next)

/* fit_scalar.c. To "write" is to step the fitter's matcher. A function that fails writes
 * nothing. */

/* Writes a scalar as JSON that the grammar accepts at this point. With `converts`, its type may
 * change, as from "12" to 12. NG_DOUBTFUL means that the value written is only the nearest valid
 * one, and NG_UNREADABLE that nothing was written. */
enum ng_conversion ng_fit_scalar(struct ng_fit *fit, const struct ng_tree_node *node,
                                 bool converts);

/* Writes an opening quote and as many characters of the scalar's text as the grammar accepts,
 * stopping once `most` bytes are reached. Returns whether that was the whole text. What was written
 * stays in either case. */
bool ng_fit_string_start(struct ng_fit *fit, const struct ng_tree_node *node, size_t most);

/* After an opening quote, writes a string's text and its closing quote. If the text is rejected, a
 * candidate that differs only in letter case or separators is used instead. One of the bytes in
 * `followers` must be able to come next; pass NULL for a value, which must be able to end. */
bool ng_fit_string(struct ng_fit *fit, const char *text, const char *followers);

/* After an opening quote, fills `fit->candidates` with the strings that the schema spells out for
 * this position. Returns how many there are. */
size_t ng_list_candidates(struct ng_fit *fit);

/* Returns whether a scalar says that there is no value, as `null`, `None`, "" and "N/A" do. */
bool ng_is_absent(const struct ng_tree *tree, const struct ng_tree_node *node);

/* Returns whether two scalars are the same date or the same number, or have the same text apart
 * from letter case and separators. */
bool ng_is_same_scalar(const struct ng_tree *tree, const struct ng_tree_node *a,
                       const struct ng_tree_node *b);

/* Writes the boolean or enum value that a sentence gives as its answer, as "No, it is not." and
 * "The tone is positive." do. Returns false if the sentence gives no clear answer. */
bool ng_fit_sentence(struct ng_fit *fit, const char *text);

/* fit_provenance.c. A "spare" scalar is one within a member that has not been written to the fitted
 * text, usually because the schema does not declare its key. */

/* Returns the scalar within a container, at any depth, that the grammar accepts here without
 * conversion. Returns 0 if there is none, or more than one. */
uint32_t ng_find_only_fit(struct ng_fit *fit, uint32_t container);

/* Returns whether a spare scalar of the object could be, or be part of, the next value. */
bool ng_has_spare_fit(struct ng_fit *fit, uint32_t object);

/* If the value of a supplied member repeats a spare scalar, marks that scalar as claimed, so that
 * no other member can repeat it too, and returns it. Otherwise returns 0. */
uint32_t ng_claim_spare(struct ng_fit *fit, uint32_t object, uint32_t member);

/* Returns whether moving a spare scalar to the key of `member` may have changed its meaning. That
 * is so if the prompt itself uses the scalar's old key, as "a discount of 5" uses "discount",
 * unless the two keys share a stem or the prompt has the value right after the new key. */
bool ng_is_doubtful_rename(struct ng_fit *fit, uint32_t spare, uint32_t member);

/* Returns whether the model invented a supplied value: none of its scalars occurs in the prompt or
 * elsewhere in the model's answer. A value of only true, false and null is never new. */
bool ng_is_new_value(struct ng_fit *fit, uint32_t number);

/* Returns whether a node is a string of at least four words. Such text is reasoning or a summary,
 * which the model is expected to compose, and not an invented fact. */
bool ng_is_prose(const struct ng_fit *fit, const struct ng_tree_node *node);

/* Returns whether the scalar `number` is a number from `container`, which also has a word that
 * changes its value, as {"amount": 5, "unit": "million"} has. */
bool ng_loses_scale(struct ng_fit *fit, uint32_t container, uint32_t number);

/* Saves a copy of a value before the model is asked for it again. Only the first is kept. */
void ng_remember_value(struct ng_fit *fit, uint32_t number);

/* Returns whether a value that the model was asked for again must be reported as overruled, because
 * it says something other than the model's first attempt did. */
bool ng_has_changed(struct ng_fit *fit, uint32_t number);

#endif
