/* A small template language for generating C. A template is text, in which these are replaced:
 *
 *     ${EXPRESSION}                                  its value; see expression.h
 *     $[NAME in range(...) [join SEPARATOR]: TEXT$]  TEXT for each number, on one line
 *
 * These directives each take a whole line:
 *
 *     $for NAME in range([FIRST,] END[, STEP]) ... $end
 *     $each LIST ... $end
 *     $if CONDITION ... [$elif CONDITION ...] [$else ...] $end
 *     $let NAME = VALUE
 *     $assert CONDITION
 *     $include PATH[, NAME[ = VALUE]]...
 *     $# a comment
 *
 * The generator supplies variables in a scope. A list among them is made by add_record(), and
 * `$each` runs its block once for each record, with that record's variables added.
 *
 * A variable that a file sets lasts until that file ends, and no other file sees it. An included
 * file sees only its arguments and the generator's variables, with those of any enclosing `$each`.
 * An argument without a value passes the variable of the same name:
 *
 *     $include "kernels/taps.c.in", SIZE = PADDED, TAPS
 *
 * A block's lines are indented by two spaces, which the output does not get. An included file gets
 * the indent of its `$include`. A line that ends in `$\` continues with the next line that is
 * printed, less that line's indent. */
#ifndef TEMPLATE_H
#define TEMPLATE_H

#include "expression.h"

/* Returns the text of the template at `path`. */
typedef const char *template_loader(const char *path);

/* Returns the expanded text. Any error, such as an undefined name or a failed `$assert`, ends the
 * program with the template's path and line. */
char *expand_template(const char *path, const struct scope *scope, template_loader *load);

#endif
