/* Looks on this machine for the programs and files that a target's row lists. */
#include "compiler.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool is_installed(const char *command) {
  const char *name = first_word(command);
  if (*name == '/')
    return path_exists(name);
  char *rest = format("%s", or_empty(getenv("PATH")));
  for (const char *folder; (folder = strsep(&rest, ":"));)
    if (access(join_path(folder, name), X_OK) == 0)
      return true;
  return false;
}

const char *install_command(const struct target *target) {
  struct names needs =
      split_text(format("%s %s", first_word(target->compiler), target->needs), " ");
  for (size_t i = 0; i < needs.count; i++)
    if (!is_installed(needs.items[i]))
      return *target->packages ? format("apt-get install %s", target->packages) : INSTALL_ZIG;
  return NULL;
}

const char *runner_of(const struct target *target) {
  bool alike = target->system == targets->system && starts_with(targets->isas, target->isas);
  return alike ? "" : target->runner;
}
