/* What a model meant by a token that the grammar refuses.
 *
 * Its next likeliest token is no guide: a model that wants a comma after 20 has a third digit as
 * its second thought. So a token that would have ended a value ends it, by the fewest bytes that
 * make it valid, and the places where that is not what the model wrote are kept for the caller. */
#ifndef NG_INTENT_H
#define NG_INTENT_H

#include "matcher.h"

/* Starts as all zero. Its owner frees the buffers. */
struct ng_intent {
  struct ng_buffer plan; /* bytes to write next, which the matcher allows if it is lenient */
  size_t written;        /* of the plan */
  bool ends_value;       /* nothing may be added to the value that the plan ends in */
  struct ng_buffer overruled;
};

void ng_intent_start(struct ng_intent *intent);

enum ng_verdict { NG_UNDECIDED, NG_PLANNED, NG_UNREADABLE };

/* Whether 1.5 is wrong for a value up to 1, or a quote for a number, depends on what follows: e-7,
 * or 19.99 and another quote. This takes a refused token with what the model would write after it,
 * and plans it if it is valid but for its quotes. The matcher is left as it was. */
enum ng_verdict ng_consider(struct ng_intent *intent, struct ng_matcher *matcher, const char *text,
                            size_t size);

/* Makes a new plan, which is empty if the model must choose among the tokens that are allowed.
 * `token` is NULL for one that ends the answer. The matcher is left as it was. */
void ng_interpret(struct ng_intent *intent, struct ng_matcher *matcher, const char *token,
                  size_t size);

/* Appends the path of each overruled value within `value`, as a JSON string and a comma. `value`
 * is of the matcher's text, and has the path `name`; the outermost value's own is shown as $. */
void ng_list_overruled(struct ng_buffer *out, const struct ng_intent *intent,
                       const struct ng_json *value, const char *name);

#endif
