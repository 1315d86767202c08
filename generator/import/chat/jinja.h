/* As much of Jinja as chat templates use, with transformers' settings. It
 * runs only here, to learn a template's form. */
#ifndef JINJA_H
#define JINJA_H

#include "jinja_values.h"

struct rendering {
  const char *text;    /* NULL if it failed */
  const char *problem; /* what is not supported; NULL if the template itself raised an exception */
};

struct rendering render_jinja(const char *template, struct binding *variables);

#endif
