/* Takes a plan to its products: packs the weights, emits the sources, compiles and links them, and
 * checks the products' sizes. */
#include "toolchain.h"

#include "../../runtime/model/baked.h"
#include "../pack/pack.h"
#include "../plan/planner.h"

#include <stdlib.h>
#include <string.h>

struct project *start_project(const struct plan *plan, const struct toolchain *toolchain,
                              const char *folder) {
  const char *path = join_path(folder, "baked.bin");
  struct ng_buffer baked = {0};
  const char *texts[NG_BAKED_PARTS] = {
      [NG_BAKED_SYSTEM] = plan->model->system, [NG_BAKED_TOOLS] = plan->model->tools};
  for (size_t i = 0; i < COUNT(texts); i++)
    ng_add_baked(&baked, texts[i], texts[i] ? strlen(texts[i]) : 0);
  if (plan->serve && toolchain->checked)
    check_microhttpd(plan, toolchain, folder);
  pack_weights(plan, join_path(folder, "weights.bin"));
  FILE *stream = create_file(path);
  size_t size = baked.size;
  write_bytes(stream, path, finish(&baked), size);
  close_file(stream, path);
  return emit_project(plan, toolchain, folder);
}

/* `size -t` leaves Mach-O objects out of its totals, so their sections are added up here from the
 * lines of `size -m`, which read "Section (__TEXT, __text): 1234". Zero-filled ones take no flash.
 */
static size_t add_mach_o_sections(const char *table) {
  size_t total = 0;
  for (const char *at = table; (at = strstr(at, "\tSection (")) && strstr(at, "): "); at++) {
    const char *end = strstr(at, "): "), *name = copy(at, (size_t)(end - at));
    if (!ends_with(name, " __bss") && !ends_with(name, " __common"))
      total += strtoull(end + strlen("): "), NULL, 10);
  }
  return total;
}

/* Returns how much flash memory a product takes. For a static library that is its code and data as
 * `size` reports them, because the file also has symbol tables, which are never flashed. */
static size_t flash_bytes(const struct project *project, const struct product *product) {
  const char *path = format("%s/build/%s", project->folder, product->name), *table = NULL;
  struct command command = {.folder = project->folder,
                            .hint = "install binutils, or llvm for another target"};
  if (product->recipe != RECIPE_ARCHIVE)
    return open_file(path)->size;
  const struct target *target = project->plan->choice.target;
  bool apple = target->system->apple;
  add_word(&command, is_native(target) ? "size" : "llvm-size");
  add_word(&command, apple ? "-m" : "-t");
  add_word(&command, format("build/%s", product->name));
  if (run_command(&command, &table) || !strstr(table, apple ? "\tSection (" : "(TOTALS)"))
    fail("%s: cannot measure its size, which flash_limit needs", path);
  if (apple)
    return add_mach_o_sections(table);
  char *line = strrchr(copy(table, (size_t)(strstr(table, "(TOTALS)") - table)), '\n');
  size_t constant = strtoull(line, &line, 10);
  return constant + strtoull(line, NULL, 10);
}

void build_project(const struct project *project, const struct spec *spec) {
  compile_units(project, ~(unsigned)UNIT_BAKE);
  for (size_t i = 0; i < project->products.count; i++) {
    const struct product *product = &project->products.items[i];
    make_product(project, product);
    if (product->recipe == RECIPE_LINK)
      check_module(project->plan, spec, flash_bytes(project, product));
    if (spec->settings[KEY_FLASH_LIMIT].given)
      check_flash(project->plan, spec, flash_bytes(project, product));
  }
}
