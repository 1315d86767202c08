/* Writes the labels that cache_label.h describes. run/inventory.c reads them. */
#include "cache_label.h"

#include "../spec/reader.h"
#include "../spec/weights_name.h"
#include "hub.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

const char *absolute_name(const char *path) {
  char folder[PATH_MAX];
  if (starts_with(path, "hf:") || !realpath(is_folder(path) ? path : folder_of(path), folder))
    return path;
  return join_path(folder, is_folder(path) ? "" : base_name(path));
}

const char *label_name(const char *path) {
  char *name = format("%s", absolute_name(path));
  for (char *at = name; *at; at++)
    if (iscntrl((unsigned char)*at))
      *at = '?';
  while (strlen(name) > 1 && ends_with(name, "/"))
    name[strlen(name) - 1] = 0;
  return name;
}

/* All revisions and files of a repository count as one model, because they share one folder of
 * downloads. Random weights have no path, so the spec stands for them. */
static const char *model_name(const struct spec *spec) {
  const char *weights = spec->weights;
  if (!weights)
    return label_name(spec->argument);
  if (starts_with(weights, "hf:"))
    return format("hf:%s", parse_repository(weights)->name);
  return label_name(stands_for_folder(weights) ? folder_of(weights) : weights);
}

void write_label(const char *folder, const struct spec *spec) {
  const char *model = model_name(spec);
  replace_file(join_path(folder, LABEL_FILE),
               format("%s\n%s\n%s\n", model, name_of_spec(spec),
                      spec->file ? label_name(spec->argument) : model));
}
