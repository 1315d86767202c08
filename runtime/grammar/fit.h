/* Fits what a model meant to a schema.
 *
 * The tree holds the values that the model wrote when it was left alone. Fitting writes them out as
 * JSON that the grammar allows: it converts scalars, puts required keys in their order and leaves
 * out members that the schema has no place for. It stops at the first gap, which is a value that
 * only the model can give. Once that value has been grafted into the tree, fitting starts again
 * from the top, and writes the same text as before up to there. */
#ifndef NG_FIT_H
#define NG_FIT_H

#include "fit_steps.h"

/* Leaves a tree whose root is the gap. */
void ng_fit_start(struct ng_fit *fit, const struct ng_rule *rule);
void ng_fit_free(struct ng_fit *fit);

/* Makes `value`, a node that is not yet part of the tree, the value of the gap's node. */
void ng_fill_hole(struct ng_fit *fit, struct ng_hole hole, uint32_t value);

void ng_fit(struct ng_fit *fit);

/* Whether the whole answer is to be a number, a constant or a value of an enum; and whether it may
 * be an array. These empty the fitted text. */
bool ng_is_short_answer(struct ng_fit *fit);
bool ng_may_be_list(struct ng_fit *fit);

/* Notes that the look-ahead gave up on the values that are unfinished. */
void ng_abandon_tree(struct ng_fit *fit);

/* Takes the unfinished value at the gap to be all that there is of it. */
void ng_close_hole(struct ng_fit *fit);

/* Whether a list of size_t has this one. */
bool ng_has_offset(const struct ng_buffer *offsets, size_t offset);

/* Appends a JSON string and a comma for each value within `value` whose offset is in the list. The
 * string is its path, and `name` is that of `value` itself, or "" to show it as $. */
void ng_list_paths(struct ng_buffer *out, const struct ng_buffer *offsets,
                   const struct ng_json *value, const char *name);

#endif
