/* Names the folders of the build cache, and builds into them. Each is an output folder like any
 * other (toolchain/output.h). */
#include "cache.h"

#include "../fetch/cache_label.h"
#include "../fetch/hub_settings.h"
#include "../toolchain/toolchain.h"

struct spec *for_this_machine(const struct spec *spec, enum output output) {
  static const enum key unused[] = {KEY_TARGET, KEY_KERNELS, KEY_SERVE, KEY_FLASH_LIMIT,
                                    KEY_RAM_LIMIT};
  struct spec *native = KEEP(*spec);
  for (size_t i = 0; i < COUNT(unused); i++)
    native->settings[unused[i]] = (struct setting){0};
  native->settings[KEY_OUTPUTS] = (struct setting){true, .number = 1U << output};
  return native;
}

const char *cached_folder(const struct spec *spec, const char *purpose) {
  const char *identity = absolute_name(spec->file ? spec->argument : spec->weights);
  return format("%s-%s", cache_entry("builds", identity), purpose);
}

const char *build_cached(const struct plan *plan, const struct toolchain *toolchain,
                         const char *purpose) {
  const char *folder = cached_folder(plan->spec, purpose);
  update_folder(plan, toolchain, folder, BUILD_CACHED);
  return join_path(folder, list_products(plan, toolchain).items[0].name);
}
