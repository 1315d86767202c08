/* `needlegen SPEC` builds the spec's products into an output folder, and prints their paths on
 * standard output, one to a line. */
#include "commands.h"
#include "emit/emit.h"
#include "import/import.h"
#include "plan/planner.h"
#include "spec/reader.h"
#include "toolchain/toolchain.h"

void run_build(const struct options *options) {
  const struct spec *spec = read_spec(options->spec);
  struct choice choice = choose_target(spec, options->target);
  struct toolchain toolchain = name_toolchain(choice.target, options->compiler, options->jobs);
  if (!options->emit_only)
    check_toolchain(&toolchain, choice.target, options->compiler); /* before any download */
  const struct plan *plan = make_plan(spec, import_model(spec), choice);
  const char *folder = options->folder ? options->folder : join_path("out", plan->name);
  struct products products =
      options->emit_only ? (struct products){0} : list_products(plan, &toolchain);
  if (update_folder(plan, &toolchain, folder, options->emit_only ? BUILD_SOURCES : BUILD_PRODUCTS))
    notify("%s: %zu weights at %.2f bits each", plan->name, plan->parameters,
           bits_per_weight(plan));
  else
    notify("%s is up to date", folder);
  for (size_t i = 0; i < products.count; i++)
    puts(join_path(folder, products.items[i].name));
  if (options->emit_only)
    puts(join_path(folder, "src"));
}
