/* Expands templates: text with `${expression}` in it, and these lines.
 *
 *     $for NAME in range([FIRST,] END[, STEP]) ... $end
 *     $each LIST ... $end      $include PATH[, NAME[ = VALUE]]...
 *     $[NAME in range(...) [join SEPARATOR]: text$]      within a line
 *     $if CONDITION ... [$elif CONDITION ...] [$else ...] $end
 *     $let NAME = VALUE      $assert CONDITION      $# a comment
 *
 * A block's lines are indented by two spaces, which the output does not get; an included file gets
 * the indent of its `$include`. A line that ends in `$\` runs on into the next, less its indent.
 * An included file sees its arguments and the generator's variables, and what it sets is its own.
 */
#ifndef TEMPLATE_H
#define TEMPLATE_H

#include "expression.h"

/* Gives the text of the template at `path`. */
typedef const char *template_loader(const char *path);

char *expand_template(const char *path, const struct scope *scope, template_loader *load);

#endif
