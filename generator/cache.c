/* `needlegen cache` lists the downloads, builds and calibrations in the cache by model, and
 * `needlegen cache remove` removes them. This file prints the list, and finds the model that a name
 * stands for. run/inventory.c reads and changes the cache itself. */
#include "run/cache.h"
#include "../runtime/json/json.h"
#include "../runtime/support/names.h"
#include "commands.h"
#include "fetch/cache_label.h"
#include "fetch/hub_settings.h"
#include "spec/weights_name.h"

#include <stdlib.h>
#include <strings.h>

static size_t total_bytes(const struct cached_model *model) {
  return model->bytes[ENTRY_DOWNLOAD] + model->bytes[ENTRY_BUILD] + model->bytes[ENTRY_CALIBRATION];
}

static size_t cache_bytes(struct inventory inventory) {
  size_t total = 0;
  for (size_t i = 0; i < inventory.count; i++)
    total += total_bytes(&inventory.models[i]);
  return total;
}

/* Returns a size such as "271.2 MB", in powers of 1,000 as a download's is. */
static const char *show_size(size_t bytes) {
  static const char *const units[] = {"kB", "MB", "GB"};
  double size = (double)bytes / 1000;
  size_t unit = 0;
  for (; size >= 999.95 && unit + 1 < COUNT(units); unit++)
    size /= 1000;
  return bytes < 1000 ? format("%zu B", bytes) : format("%.1f %s", size, units[unit]);
}

static void print_table(struct inventory inventory) {
  if (!inventory.count) {
    printf("The cache in %s is empty.\n", cache_root());
    return;
  }
  printf("%12s %12s %12s  %s\n", "downloads", "builds", "calibrations", "model (specs)");
  for (size_t i = 0; i < inventory.count; i++) {
    const struct cached_model *model = &inventory.models[i];
    for (size_t kind = 0; kind < ENTRY_KINDS; kind++)
      printf("%12s ", model->bytes[kind] ? show_size(model->bytes[kind]) : "-");
    const char *specs = join_words(model->spec_names.items, model->spec_names.count, ", ");
    printf(" %s%s\n", model->name, *specs ? format(" (%s)", specs) : "");
  }
  printf("\n%s in all, in %s. `needlegen cache remove NAME` removes a model's files.\n",
         show_size(cache_bytes(inventory)), cache_root());
}

static void print_json(struct inventory inventory) {
  struct ng_buffer out = {0};
  ng_json_print(&out, "{\"folder\":%q,\"bytes\":%u,\"models\":[", cache_root(),
                cache_bytes(inventory));
  for (size_t i = 0; i < inventory.count; i++) {
    const struct cached_model *model = &inventory.models[i];
    ng_json_print(&out, "%s{\"name\":%q,\"specs\":[", i ? "," : "", model->name);
    for (size_t k = 0; k < model->spec_names.count; k++)
      ng_json_print(&out, "%s%q", k ? "," : "", model->spec_names.items[k]);
    ng_json_print(
        &out, "],\"bytes\":%u,\"download_bytes\":%u,\"build_bytes\":%u,\"calibration_bytes\":%u}",
        total_bytes(model), model->bytes[ENTRY_DOWNLOAD], model->bytes[ENTRY_BUILD],
        model->bytes[ENTRY_CALIBRATION]);
  }
  append(&out, "]}");
  puts(finish(&out));
}

/* Returns the names by which a user may mean the model: the listed one, that without its hf:, its
 * last segment, and the name and the path of each spec. */
static struct names names_of(const struct cached_model *model) {
  struct names names = {0};
  add_name(&names, model->name);
  if (starts_with(model->name, "hf:"))
    add_name(&names, model->name + strlen("hf:"));
  add_name(&names, base_name(model->name));
  for (size_t i = 0; i < model->spec_names.count; i++)
    add_name(&names, model->spec_names.items[i]);
  for (size_t i = 0; i < model->spec_paths.count; i++)
    add_name(&names, model->spec_paths.items[i]);
  return names;
}

/* Returns the listed names of the models that have `name` among their names. `compare` is strcmp or
 * strcasecmp. */
static struct names models_named(struct inventory inventory, const char *name,
                                 int (*compare)(const char *, const char *)) {
  struct names matches = {0};
  for (size_t i = 0; i < inventory.count; i++) {
    struct names names = names_of(&inventory.models[i]);
    size_t k = 0;
    while (k < names.count && compare(names.items[k], name))
      k++;
    if (k < names.count)
      add_name(&matches, inventory.models[i].name);
  }
  return matches;
}

static _Noreturn void fail_unknown(struct inventory inventory, const char *typed) {
  const char *nearest = NULL;
  for (size_t i = 0; i < inventory.count; i++) {
    struct names names = names_of(&inventory.models[i]);
    for (size_t k = 0; k < names.count; k++)
      if (!nearest || ng_edit_distance(typed, names.items[k]) < ng_edit_distance(typed, nearest))
        nearest = names.items[k];
  }
  fail("the cache in %s has no model '%s', so nothing was removed; %s", cache_root(), typed,
       nearest ? format("the nearest is '%s'", nearest) : "it is empty");
}

/* Returns the listed name of the one model that `typed` stands for, or fails. `typed` is tried as a
 * listed name, then as an address on the hub or a path from the working folder, and last as a short
 * name in any letter case. */
static const char *find_model(struct inventory inventory, const char *typed) {
  for (size_t i = 0; i < inventory.count; i++)
    if (equal(inventory.models[i].name, typed))
      return typed;
  if (!*typed)
    fail_unknown(inventory, typed); /* an unset shell variable must not mean the working folder */
  const char *full = on_hub(typed) ? on_hub(typed) : label_name(expand_home(typed));
  struct names matches = models_named(inventory, full, strcmp);
  if (!matches.count && *typed != '/')
    matches = models_named(inventory, typed, strcasecmp);
  if (!matches.count)
    fail_unknown(inventory, typed);
  if (matches.count > 1)
    fail("'%s' may mean %s, so nothing was removed; give the full name", typed,
         join_words(matches.items, matches.count, " or "));
  return matches.items[0];
}

/* All names are checked before anything is removed. A model that is in use does not keep the others
 * from being removed, but makes the exit status 1. */
static void remove_models(struct inventory inventory, const struct options *options) {
  bool *chosen = allocate(inventory.count, sizeof *chosen), complete = true;
  for (size_t i = 1; i < options->operands.count; i++) {
    const char *name = find_model(inventory, options->operands.words[i]);
    for (size_t k = 0; k < inventory.count; k++)
      chosen[k] |= equal(inventory.models[k].name, name);
  }
  for (size_t i = 0; i < inventory.count; i++) {
    const struct cached_model *model = &inventory.models[i];
    if (!chosen[i] && !options->all)
      continue;
    if (remove_model(model)) {
      printf("Removed what the cache held for %s (%s).\n", model->name,
             show_size(total_bytes(model)));
    } else {
      notify("%s was not removed, because another needlegen is using it", model->name);
      complete = false;
    }
  }
  if (!complete)
    exit(1);
}

void run_cache(const struct options *options) {
  struct inventory inventory = list_cache();
  if (options->operands.count && (inventory.count || !options->all))
    remove_models(inventory, options);
  else if (options->json)
    print_json(inventory);
  else
    print_table(inventory);
}
