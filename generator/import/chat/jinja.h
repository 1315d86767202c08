/* An interpreter for the part of Jinja that chat templates use, with transformers' settings. It
 * runs only at build time, to learn a template's format. Where it cannot be sure to match Jinja,
 * it fails and names the feature.
 *
 * jinja_tokens.c is the lexer and jinja_syntax.h the parser. jinja.c walks the tree, using the
 * values of jinja_values.h and the operators, filters and methods of the other jinja_ files. As
 * it runs, it records what the template looks for in messages (struct program). */
#ifndef JINJA_H
#define JINJA_H

#include "../../../runtime/json/json.h"
#include "jinja_syntax.h"

/* Renders the template. `variables` is a JSON object. Strings under the keys `content`,
 * `reasoning_content` and `thinking`, at any depth, are tracked as the text of messages.
 * strftime_now() gives its format between two NG_PLACEHOLDER_DATE, for the generated program to
 * fill in. */
struct rendering render_jinja(struct program *program, const struct ng_json *variables);

#endif
