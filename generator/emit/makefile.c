/* Computes the variables of a project's Makefile. The Makefile has a variable for each group of
 * units, which lists their object files, and a rule for each product, which depends on the groups
 * that go into it. */
#include "emit.h"

/* Whether this unit is the first of its group. The baking program has no group in the Makefile,
 * because its results are already in baked.bin. */
static bool opens_group(const struct project *project, size_t index) {
  for (size_t i = 0; i < index; i++)
    if (equal(project->units[i].group, project->units[index].group))
      return false;
  return project->units[index].kind != UNIT_BAKE;
}

static void set_groups(struct scope *scope, const struct project *project) {
  for (size_t i = 0; i < project->unit_count; i++) {
    struct ng_buffer objects = {0};
    if (!opens_group(project, i))
      continue;
    for (size_t k = i; k < project->unit_count; k++)
      if (equal(project->units[k].group, project->units[i].group))
        append(&objects, format("%s%s", objects.size ? " " : "", object_of(&project->units[k])));
    struct scope *group = add_record(scope, "GROUPS");
    set_text(group, "GROUP", project->units[i].group);
    set_text(group, "FLAGS", project->units[i].flags);
    set_text(group, "OBJECTS", finish(&objects));
  }
}

struct scope makefile_variables(const struct project *project, const struct scope *parent) {
  struct scope scope = {.parent = parent};
  struct ng_buffer text = {0};
  set_groups(&scope, project);
  for (size_t i = 0; i < project->products.count; i++) {
    const struct product *product = &project->products.items[i];
    for (size_t k = 0; k < project->unit_count; k++)
      if (product->kinds & project->units[k].kind && opens_group(project, k))
        append(&text, format("%s$(%s)", text.size ? " " : "", project->units[k].group));
    set_text(&scope, element("PRODUCT", i), product->name);
    set_text(&scope, element("PRODUCT_INPUTS", i),
             product->recipe == RECIPE_COPY ? product->flags : finish(&text));
    set_text(&scope, element("PRODUCT_FLAGS", i), product->flags);
    set_number(&scope, element("PRODUCT_RECIPE", i), product->recipe);
  }
  for (size_t i = 0; i < project->files.count; i++)
    if (ends_with(project->files.items[i], ".h"))
      append(&text, format("%s%s", text.size ? " " : "", project->files.items[i]));
  bool zig = project->toolchain->zig;
  set_text(&scope, "HEADERS", finish(&text));
  set_number(&scope, "PRODUCTS", (int64_t)project->products.count);
  set_text(&scope, "COMPILER", zig ? "zig cc" : project->plan->choice.target->compiler);
  set_text(&scope, "ARCHIVER", zig ? "zig ar" : project->archiver);
  set_number(&scope, "RECIPE_LINK", RECIPE_LINK);
  set_number(&scope, "RECIPE_ARCHIVE", RECIPE_ARCHIVE);
  set_number(&scope, "RECIPE_WHEEL", RECIPE_WHEEL);
  set_text(&scope, "OPTIMISE", OPTIMISE);
  set_text(&scope, "TARGET_FLAGS", project->target_flags);
  set_text(&scope, "MODEL_FLAGS", project->model_flags);
  return scope;
}
