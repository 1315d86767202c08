/* Which targets this machine can build and run, and what it would take. */
#include "target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A path, or a program on the PATH. */
static bool is_installed(const char *name) {
  if (*name == '/')
    return path_exists(name);
  char *rest = format("%s", getenv("PATH") ? getenv("PATH") : "");
  for (const char *folder; (folder = strsep(&rest, ":"));)
    if (access(join_path(folder, name), X_OK) == 0)
      return true;
  return false;
}

static const char *first_word(const char *words) {
  return copy(words, strcspn(words, " "));
}

const char *install_command(const struct target *target) {
  struct command needs = {0};
  add_words(&needs, format("%s %s", first_word(target->compiler), target->needs));
  for (size_t i = 0; i < needs.count; i++)
    if (!is_installed(needs.words[i]))
      return *target->packages ? format("apt-get install %s", target->packages)
                               : "micromamba install -c conda-forge zig";
  return NULL;
}

/* "" where none is needed, and NULL where there is none. */
static const char *runner_of(const struct target *target) {
  bool alike = target->system == targets->system && starts_with(targets->isas, target->isas);
  return alike ? "" : target->runner;
}

static const char *text_or_null(const char *text) {
  return text ? format("\"%s\"", text) : "null";
}

void print_targets(bool json) {
  if (!json)
    printf("%-18s %-29s %-6s %-16s %s\n", "target", "kernels", "builds", "runs",
           "to install what is missing");
  for (const struct target *target = targets; target < targets + target_count; target++) {
    const char *install = install_command(target), *runner = runner_of(target);
    bool builds = !install, runs = runner && (!*runner || is_installed(first_word(runner)));
    if (runner && !runs)
      install = format("%s %s", install ? install : "apt-get install", target->runner_packages);
    const char *kernels = is_native(target) ? choose_host().isas[0]->name : target->isas;
    if (json)
      printf("%s{\"name\":\"%s\",\"kernels\":[\"%s\"],\"build\":%s,\"run\":%s,\"runner\":%s,"
             "\"install\":%s}%s",
             target == targets ? "[" : ",", target->name, replace_all(kernels, " ", "\",\""),
             builds ? "true" : "false", runs ? "true" : "false", text_or_null(runner),
             text_or_null(install), target + 1 == targets + target_count ? "]\n" : "");
    else
      printf("%-18s %-29s %-6s %-*s%s\n", target->name, kernels, builds ? "yes" : "no",
             install ? 17 : 0,
             !runs     ? "no"
             : *runner ? first_word(runner)
                       : "yes",
             install ? install : "");
  }
}
