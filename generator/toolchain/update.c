/* The order of a build: calibrate, pack and emit, bake, compile, and publish. The files are
 * declared before anything of the product is compiled, so that a user's file that is in the way is
 * reported early. The build's stamp covers the plan, the model's files and the compiler. */
#include "toolchain.h"

#include "../fetch/cache_label.h"
#include "../spec/weights_name.h"
#include "calibrate/calibrate.h"
#include "output.h"

bool update_folder(const struct plan *plan, const struct toolchain *toolchain, const char *folder,
                   enum build_kind kind) {
  bool emit_only = kind == BUILD_SOURCES;
  const char *stamp =
      text_sha256(format("%s\n%s\n%d", plan_identity(plan), toolchain->identity, emit_only));
  struct products products = emit_only ? (struct products){0} : list_products(plan, toolchain);
  struct output_folder *output = open_output(folder, kind == BUILD_CACHED);
  if (is_current(output, stamp))
    return false;
  if (holds_file(output, "adapter/" ADAPTER_WEIGHTS))
    fail("%s: holds a trained adapter, which a build would remove; choose another folder with -o",
         folder);
  if (output->cached)
    write_label(folder, plan->spec);
  const struct project *project = start_project(
      calibrate(plan, toolchain, join_path(output->stage, "observed")), toolchain, output->stage);
  for (size_t i = 0; i < project->files.count; i++)
    declare_file(output, join_path("src", project->files.items[i]), project->files.items[i]);
  for (size_t i = 0; i < products.count; i++)
    declare_file(output, products.items[i].name, join_path("build", products.items[i].name));
  if (!emit_only || must_bake(plan))
    bake_project(project);
  if (!emit_only)
    build_project(project, plan->spec);
  publish(output, stamp);
  progress(NULL);
  return true;
}
