/* needlegen SPEC: builds in a folder of its own, and publishes the products once all are made. A
 * stamp of the inputs lets it skip a build that would change nothing. */
#include "toolchain/build.h"
#include "commands.h"
#include "emit/embedded.h"
#include "emit/products.h"
#include "import/import.h"
#include "plan/figures.h"
#include "plan/planner.h"
#include "spec/reader.h"
#include "toolchain/bake.h"
#include "toolchain/output.h"

#include <string.h>

/* A hash of all that a build depends on. */
static const char *stamp_of(const struct spec *spec, const struct plan *plan,
                            const struct toolchain *toolchain, bool emit_only) {
  const struct model *model = plan->model;
  const struct source *source = model->source;
  const char *inputs = format("%s\n%s\n%s\n%s", generator_identity, plan_json(plan),
                              toolchain->identity, spec->file ? file_sha256(spec->file) : "");
  inputs = format("%s\n%d\n%s\n%s", inputs, emit_only, model->tools ? model->tools : "",
                  model->system ? model->system : "");
  for (size_t i = 0; source && i < source->opened_count; i++)
    inputs = format("%s\n%s %s", inputs, base_name(source->opened[i]->path),
                    file_sha256(source->opened[i]));
  return digest("SHA256", inputs, strlen(inputs));
}

static void build(const struct options *options, const struct spec *spec, const struct plan *plan,
                  const struct toolchain *toolchain) {
  const char *folder = options->folder ? options->folder : join_path("out", plan->name);
  const char *stamp = stamp_of(spec, plan, toolchain, options->emit_only);
  struct products products =
      options->emit_only ? (struct products){0} : list_products(plan, toolchain);
  struct output_folder *output = open_output(folder);
  if (is_current(output, stamp)) {
    notify("%s is up to date", folder);
  } else {
    const struct project *project = start_project(plan, toolchain, output->stage);
    for (size_t i = 0; i < project->files.count; i++)
      claim(output, join_path("src", project->files.items[i]),
            join_path(output->stage, project->files.items[i]));
    for (size_t i = 0; i < products.count; i++)
      claim(output, products.items[i].name,
            format("%s/build/%s", output->stage, products.items[i].name));
    if (!options->emit_only || must_bake(plan))
      bake_project(project);
    if (!options->emit_only)
      build_project(project, spec);
    publish(output, stamp);
    progress(NULL);
    notify("%s: %zu weights at %.2f bits each", plan->name, plan->parameters,
           bits_per_weight(plan));
  }
  for (size_t i = 0; i < products.count; i++)
    puts(join_path(folder, products.items[i].name));
  if (options->emit_only)
    puts(join_path(folder, "src"));
}

void run_build(const struct options *options) {
  const struct spec *spec = read_spec(options->spec);
  struct choice choice = choose_target(spec, options->target);
  struct toolchain toolchain = name_toolchain(choice.target, options->compiler, options->jobs);
  if (!options->emit_only)
    check_toolchain(&toolchain, choice.target, options->compiler); /* before any download */
  build(options, spec, make_plan(spec, import_model(spec), choice), &toolchain);
}
