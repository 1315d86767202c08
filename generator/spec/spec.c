/* Accessors through which the later stages read a spec, and report errors in it. */
#include "spec.h"

const char *spec_path(const struct spec *spec, enum key key) {
  return join_path(folder_of(spec->argument), expand_home(spec->settings[key].text));
}

bool spec_says(const struct spec *spec, enum key key, const char *word) {
  return spec->settings[key].given && !strcasecmp(spec->settings[key].text, word);
}

uint64_t spec_number(const struct spec *spec, enum key key, uint64_t absent) {
  return spec->settings[key].given ? spec->settings[key].number : absent;
}

void decline_draft(struct spec *spec) {
  spec->settings[KEY_DRAFT] = (struct setting){true, .text = "none"};
  spec->draft = NULL;
}

void fail_on_key(const struct spec *spec, enum key key, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *message = format_list(pattern, arguments);
  va_end(arguments);
  if (spec->settings[key].given)
    fail_at(spec->file, spec->settings[key].offset, "%s", message);
  fail("%s: %s", spec->argument, message);
}
