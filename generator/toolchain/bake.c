/* From a plan to its products. The generator has no forward pass, so what needs the model's results
 * is baked: a copy of the model is built for this machine and run, and writes baked.bin. */
#include "../../runtime/model/baked.h"
#include "../emit/project.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct project *start_project(const struct plan *plan, const struct toolchain *toolchain,
                              const char *folder) {
  const char *path = join_path(folder, "baked.bin");
  struct ng_buffer baked = {0};
  for (enum ng_baked_part part = 0; part < NG_BAKED_PARTS; part++) {
    const char *text = part == NG_BAKED_SYSTEM  ? plan->model->system
                       : part == NG_BAKED_TOOLS ? plan->model->tools
                                                : NULL;
    ng_add_baked(&baked, text, text ? strlen(text) : 0);
  }
  pack_weights(plan, join_path(folder, "weights.bin"));
  FILE *stream = create_file(path);
  size_t size = baked.size;
  write_bytes(stream, path, finish(&baked), size);
  close_file(stream, path);
  return emit_project(plan, toolchain, folder);
}

bool must_bake(const struct plan *plan) {
  return plan->model->system || plan->model->tools || !is_native(plan->choice.target);
}

/* Weights are packed alike for every target, so the copy shares them. */
static const struct project *emit_for_host(const struct project *project) {
  const char *folder = join_path(project->folder, "host");
  make_folders(folder);
  if (symlink("../weights.bin", join_path(folder, "weights.bin")) ||
      symlink("../baked.bin", join_path(folder, "baked.bin")))
    fail_on(folder);
  return emit_project(plan_for_host(project->plan), project->toolchain, folder);
}

void bake_project(const struct project *project) {
  const struct project *host = is_host(&project->plan->choice) ? project : emit_for_host(project);
  struct product baker = {".bake", WAY_LINK, UNIT_LIBRARY | UNIT_BAKE, "-pthread"};
  struct command command = {.folder = host->folder};
  compile_units(host, baker.kinds);
  make_product(host, &baker);
  progress(verbose ? NULL : "baking");
  add_words(&command, "build/.bake baked.new");
  if (run_command(&command, NULL))
    fail("%s: cannot compute what is baked in", project->plan->name);
  move_file(join_path(host->folder, "baked.new"), join_path(project->folder, "baked.bin"));
  remove(join_path(project->folder, "obj/baked.o"));
  emit_baked(project);
}

/* A static library's file has symbols too, which take no flash. */
static size_t flash_bytes(const struct project *project, const struct product *product) {
  const char *path = format("%s/build/%s", project->folder, product->name), *table = NULL;
  struct command command = {.folder = project->folder,
                            .hint = "install binutils, or llvm for another target"};
  if (product->way != WAY_ARCHIVE)
    return open_file(path)->size;
  add_words(&command, is_native(project->plan->choice.target) ? "size -t" : "llvm-size -t");
  add_word(&command, format("build/%s", product->name));
  if (run_command(&command, &table) || !strstr(table, "(TOTALS)"))
    fail("%s: cannot measure it", path);
  char *line = strrchr(copy(table, (size_t)(strstr(table, "(TOTALS)") - table)), '\n');
  size_t constant = strtoull(line, &line, 10);
  return constant + strtoull(line, NULL, 10);
}

void build_project(const struct project *project, const struct spec *spec) {
  compile_units(project, ~(unsigned)UNIT_BAKE);
  for (size_t i = 0; i < project->products.count; i++) {
    const struct product *product = &project->products.items[i];
    make_product(project, product);
    if (product->way == WAY_LINK)
      check_module(project->plan, spec, flash_bytes(project, product));
    if (spec->settings[KEY_FLASH_LIMIT].given)
      check_flash(project->plan, spec, flash_bytes(project, product));
  }
}
