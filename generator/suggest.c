/* Suggests the command or the spec that a mistyped word was meant to be.
 *
 * Specs are looked for beside the path that was given, in models/, and among the examples that come
 * with needlegen. The nearest one is only named and never used, since running it may start a large
 * download. */
#include "commands.h"

#include "../runtime/support/names.h"
#include "spec/weights_name.h"
#include "support/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

/* Returns the edit distance, or SIZE_MAX if that is too large for `typed` to be a typo of
 * `name`. */
static size_t typo_distance(const char *typed, const char *name) {
  size_t distance = ng_edit_distance(typed, name);
  return distance <= 2 && distance < strlen(typed) ? distance : SIZE_MAX;
}

/* Returns the folder of needlegen's executable, or NULL if the system does not tell. */
static const char *own_folder(void) {
  char path[PATH_MAX] = "/proc/self/exe", resolved[PATH_MAX];
#ifdef __APPLE__
  if (_NSGetExecutablePath(path, &(uint32_t){sizeof path}))
    return NULL;
#endif
  return realpath(path, resolved) ? folder_of(resolved) : NULL;
}

/* Returns the file's name in lower case, without .yaml or .yml. */
static const char *stem_of(const char *path) {
  char *name = lower_case(base_name(path));
  if (ends_with(name, ".yaml") || ends_with(name, ".yml"))
    *strrchr(name, '.') = 0;
  return name;
}

static void add_specs(struct names *specs, const char *folder) {
  struct names names = list_folder(folder);
  for (size_t i = 0; i < names.count; i++)
    if (*names.items[i] != '.' && strlen(stem_of(names.items[i])) < strlen(names.items[i]))
      add_name(specs, join_path(folder, names.items[i]));
}

/* Lists the example specs of an installed needlegen, or else those of the checkout that it was
 * built in. */
static struct names list_examples(void) {
  struct names specs = {0};
  const char *own = own_folder();
  if (own)
    add_specs(&specs, join_path(folder_of(own), "share/needlegen/models"));
  if (own && !specs.count)
    add_specs(&specs, join_path(folder_of(own), "models"));
  return specs;
}

static const char *describe_examples(void) {
  struct names specs = list_examples();
  const char *kinds = "A SPEC is a YAML file, a file or folder of weights, or hf:OWNER/NAME";
  if (!specs.count)
    return kinds;
  const char *folder = folder_of(specs.items[0]);
  for (size_t i = 0; i < specs.count; i++)
    specs.items[i] = base_name(specs.items[i]);
  return format("%s. The examples in %s are %s", kinds, folder,
                join_words(specs.items, specs.count, " and "));
}

const char *suggest_command(const char *word, const char *const *commands, size_t count) {
  static const struct {
    const char *words, *advice;
  } foreign[] = {
      {"serve server", "`needlegen run SPEC --serve` starts a server"},
      {"chat generate start", "`needlegen run SPEC` starts a chat, or answers a prompt"},
      {"build compile create", "`needlegen SPEC` builds a program"},
      {"pull download", "`needlegen run SPEC` and `needlegen SPEC` download what they need"},
      {"rm remove delete clean prune", "`needlegen cache remove NAME` removes a cached model"},
      {"show info", "`needlegen inspect SPEC` describes a model"},
      {"bench benchmark", "`needlegen run SPEC --bench` measures speed"}};
  word = lower_case(word);
  if (ng_is_listed(word, "list ls models"))
    return format(
        "`needlegen cache` lists the cached models, and `needlegen targets` the targets. %s",
        describe_examples());
  for (size_t i = 0; i < COUNT(foreign); i++)
    if (ng_is_listed(word, foreign[i].words))
      return foreign[i].advice;
  const char *nearest = NULL;
  size_t least = SIZE_MAX;
  for (size_t i = 0; i < count; i++)
    if (typo_distance(word, commands[i]) < least) {
      least = typo_distance(word, commands[i]);
      nearest = commands[i];
    }
  return nearest ? format("the nearest is `needlegen %s`", nearest) : NULL;
}

/* Returns the spec whose name is nearest to the argument, or NULL if none is near. Besides typos, a
 * name is near if it starts with the argument or the reverse, so "qwen3" finds qwen3-0.6b.yaml. A
 * tie goes to the earlier spec. */
static const char *nearest_spec(const char *argument, const struct names *specs) {
  const char *typed = replace_all(stem_of(argument), ":", "-"), *nearest = NULL;
  size_t least = SIZE_MAX;
  for (size_t i = 0; *typed && i < specs->count; i++) {
    const char *stem = stem_of(specs->items[i]);
    size_t distance = starts_with(stem, typed) || starts_with(typed, stem)
                          ? ng_edit_distance(typed, stem)
                          : typo_distance(typed, stem);
    if (distance < least && !equal(specs->items[i], argument)) {
      least = distance;
      nearest = specs->items[i];
    }
  }
  return nearest;
}

void check_spec_exists(const char *argument) {
  const char *path = expand_home(argument);
  if (path_exists(path) || on_hub(path) || strstr(path, "://") || is_weights_file(path) ||
      (lacks_hub_prefix(path) && !is_folder(folder_of(path))))
    return;
  struct names specs = {0}, examples = list_examples();
  add_specs(&specs, folder_of(path));
  add_specs(&specs, "models");
  for (size_t i = 0; i < examples.count; i++)
    add_name(&specs, examples.items[i]);
  const char *nearest = nearest_spec(path, &specs);
  if (nearest)
    fail("there is no file or folder %s; the nearest spec is %s", path, nearest);
  if (!strchr(path, '/') && equal(stem_of(path), lower_case(path)))
    fail("there is no file or folder %s. %s", path, describe_examples());
}
