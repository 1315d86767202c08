/* Fits what a model meant to a schema.
 *
 * The tree holds the values that the model wrote when it was left alone. Fitting writes them out as
 * JSON that the grammar allows: it converts scalars, puts required keys in their order and leaves
 * out members that the schema has no place for. It stops at the first gap, which is a value that
 * only the model can give. Once that value has been grafted into the tree, fitting starts again
 * from the top, and writes the same text as before up to there. */
#ifndef NG_FIT_H
#define NG_FIT_H

#include "coerce.h"
#include "matcher.h"
#include "repair.h"

/* How the model is to fill a gap. Each kind is tried only if the one before it has failed. */
enum ng_gap_kind {
  NG_NO_GAP,
  NG_FREE_GAP,   /* it writes what it likes */
  NG_GUIDED_GAP, /* the grammar masks its next token, which settles a value's type */
  NG_MASKED_GAP, /* the grammar masks every token */
  NG_DEAD_END
};

struct ng_gap {
  enum ng_gap_kind kind;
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
  struct ng_gap gap;
  uint32_t innermost; /* the node at which the text stops; the gap's own may be one around it */
  size_t waiting;     /* members and items that have a place, after the gap */
  struct ng_buffer choices, scratch;
};

enum { NG_ROOT_NODE = 1 };

/* Leaves a tree whose root is the gap. */
void ng_fit_start(struct ng_fit *fit, const struct ng_rule *rule);
void ng_fit_free(struct ng_fit *fit);

/* Makes `value`, a node that is not yet part of the tree, the value of the gap's node. */
void ng_graft(struct ng_fit *fit, struct ng_gap gap, uint32_t value);

void ng_fit(struct ng_fit *fit);

/* Notes that the look-ahead gave up on the values that are unfinished. */
void ng_abandon_tree(struct ng_fit *fit);

/* Takes the unfinished value at the gap to be all that there is of it. */
void ng_close_gap(struct ng_fit *fit);

/* Whether a list of size_t has this one. */
bool ng_has_offset(const struct ng_buffer *offsets, size_t offset);

/* Appends a JSON string and a comma for each value within `value` whose offset is in the list. The
 * string is its path, and `name` is that of `value` itself, or "" to show it as $. */
void ng_list_paths(struct ng_buffer *out, const struct ng_buffer *offsets,
                   const struct ng_json *value, const char *name);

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

#endif
