/* Prints a template file, expanded: the template engine alone, for test_templates.py. */
#include "../../generator/template/template.h"

#include <stdio.h>

static const char *load(const char *path) {
  char text[4096];
  FILE *stream = fopen(path, "rb");
  if (!stream)
    fail("%s: cannot open", path);
  size_t size = fread(text, 1, sizeof text, stream);
  fclose(stream);
  return copy(text, size);
}

int main(int count, char **arguments) {
  struct scope scope = {0};
  set_text(&scope, element("LIST", 1), "${not} expanded");
  for (int64_t size = 1; size <= 2; size++)
    set_number(add_record(&scope, "RECORDS"), "n", size);
  return count != 2 || fputs(expand_template(arguments[1], &scope, load), stdout) < 0;
}
