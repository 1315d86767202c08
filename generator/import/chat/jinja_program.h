/* What goes into a rendering, and what comes out. */
#ifndef JINJA_PROGRAM_H
#define JINJA_PROGRAM_H

#include "jinja_syntax.h"

enum { MAX_SEARCHED = 32, MAX_TOTAL_WORK = 1 << 30 };

/* A template, and what all its runs so far have shown of it. It could act on messages that are
 * unlike any that it was tried on, so what it looks for in them is noted. */
struct program {
  const struct syntax *syntax;
  const char *searched[MAX_SEARCHED];
  size_t searched_count;
  int64_t largest_constant; /* of the constants that it compares with, divides by or cuts at */
  size_t work;
};

struct rendering {
  const char *text;    /* NULL if it failed */
  const char *problem; /* why */
  bool raised;         /* Jinja fails too */
};

/* Whether its runs have together passed the limit on work, after which each fails. */
static inline bool is_spent(const struct program *program) {
  return program->work > MAX_TOTAL_WORK;
}

#endif
