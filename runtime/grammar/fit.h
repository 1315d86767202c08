/* The fitter, which rewrites what a model wrote as JSON that is valid under the schema. It is step
 * 3 of constrained decoding; see session/constrain.h.
 *
 * Its input is a tree from JSON repair (repair.h), with the values that the model wrote when it was
 * not constrained. The fitter writes that tree out through a matcher: it coerces scalars to the
 * expected types, puts required keys in order, and drops members that the schema does not ask for.
 * It stops at the first "hole", which is a value that only the model can provide, because it is
 * missing, unfinished or unusable. Once the caller has filled that hole, the fitter runs again from
 * the root, and writes the same text as before up to there.
 *
 * A value that may differ in meaning from what the model wrote is marked as "overruled", for the
 * caller to report. */
#ifndef NG_FIT_H
#define NG_FIT_H

#include "fit_internal.h"

/* Starts fitting to `rule`, with a tree whose root is an empty node for the caller to fill. */
void ng_fit_start(struct ng_fit *fit, const struct ng_rule *rule);
void ng_fit_free(struct ng_fit *fit);

/* Moves the node `value`, which is not yet linked into the tree, into the hole's node. The hole's
 * node keeps its key, its siblings and its history. */
void ng_fill_hole(struct ng_fit *fit, struct ng_hole hole, uint32_t value);

/* Fits the tree. Afterwards `fit->matcher` holds the fitted text, `fit->spans` describes its
 * values, and `fit->hole` says what the model must write next, if anything. */
void ng_fit(struct ng_fit *fit);

/* Returns whether the whole answer must be a number, a literal such as `true`, or a value of an
 * enum, and so could be picked out of a sentence. This discards the fitted text. */
bool ng_is_short_answer(struct ng_fit *fit);

/* Returns whether the whole answer may be an array. This discards the fitted text. */
bool ng_may_be_list(struct ng_fit *fit);

/* Marks every open node as abandoned, after the look-ahead has given up. */
void ng_abandon_tree(struct ng_fit *fit);

/* Marks the unfinished value at which the fitted text stopped as finished, so that the next run
 * makes do with what there is of it. */
void ng_close_hole(struct ng_fit *fit);

/* Returns whether a buffer of size_t contains `offset`. */
bool ng_has_offset(const struct ng_buffer *offsets, size_t offset);

/* For each value within `value` whose offset is in `offsets`, appends its path and a NUL, as in
 * `stops[0].time`. Paths start with `name`. If that is "", the path of `value`
 * itself is "$". */
void ng_list_paths(struct ng_buffer *out, const struct ng_buffer *offsets,
                   const struct ng_json *value, const char *name);

#endif
