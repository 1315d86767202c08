/* Bakes a project; see toolchain.h. The generator has no forward pass, so it compiles the model for
 * this machine with runtime/entry/bake.c as its `main`, and runs that program, which writes
 * baked.bin. The results hold for any target, because all targets compute the same bits. */

#include "toolchain.h"

#include "../plan/planner.h"

#include <unistd.h>

bool must_bake(const struct plan *plan) {
  return plan->model->system || plan->model->tools || !is_native(plan->choice.target);
}

/* Emits a second project, for this machine, when the first is for another. Weights are packed alike
 * for every target, so the second project links to the first one's files. */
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
  struct product baker = {".bake", RECIPE_LINK, UNIT_LIBRARY | UNIT_BAKE,
                          format("-pthread%s", slices_flag(host->plan))};
  struct command command = {.folder = host->folder};
  compile_units(host, baker.kinds);
  make_product(host, &baker);
  progress(verbose ? NULL : "baking");
  add_words(&command, "build/.bake baked.new");
  if (run_command(&command, NULL))
    fail("%s: the model failed when it was run at build time", project->plan->name);
  move_file(join_path(host->folder, "baked.new"), join_path(project->folder, "baked.bin"));
  remove(join_path(project->folder, "obj/baked.o"));
  emit_baked(project);
}
