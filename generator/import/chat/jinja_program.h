/* A parsed template, with what its renderings have revealed, and the result of one rendering. */
#ifndef JINJA_PROGRAM_H
#define JINJA_PROGRAM_H

#include "jinja_syntax.h"

enum { MAX_SEARCHED = 32, MAX_TOTAL_WORK = 1 << 30 };

/* A template can behave differently on messages unlike any probe: it may search them for a word,
 * or treat the 100th specially. So the interpreter records such words and numbers, over all
 * renderings, and checks.c builds probes from them. */
struct program {
  const struct syntax *syntax;
  const char *searched[MAX_SEARCHED]; /* strings looked for in a message, or compared with one */
  size_t searched_count;
  /* The largest constant that was used as an index or a bound, or that met a length or an index
   * in a comparison or in arithmetic. */
  int64_t largest_constant;
  size_t work; /* the total over all renderings */
};

struct rendering {
  const char *text;    /* NULL if it failed */
  const char *problem; /* why it failed, with the template's line */
  bool raised;         /* Jinja would fail too; false means that this interpreter lacks something */
};

/* Whether the renderings have together passed the limit on work. Every later one then fails. */
static inline bool is_spent(const struct program *program) {
  return program->work > MAX_TOTAL_WORK;
}

#endif
