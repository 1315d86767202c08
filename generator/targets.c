/* `needlegen targets` lists the targets, as a table or as JSON. For each it says whether this
 * machine can build and run programs for it, and what to install if not. */
#include "commands.h"
#include "target/compiler.h"

struct status {
  const char *name, *kernels;
  bool builds, runs;
  const char *runner;  /* the emulator's command; "" if none is needed, NULL if there is none */
  const char *install; /* the command that installs what is missing, or NULL */
};

static struct status status_of(const struct target *target) {
  struct status status = {target->name, target->isas, .runner = runner_of(target),
                          .install = install_command(target)};
  if (is_native(target))
    status.kernels = choose_host().isas[0]->name;
  status.builds = !status.install;
  status.runs = status.runner && (!*status.runner || is_installed(status.runner));
  if (status.runner && !status.runs)
    status.install = format("%s %s", status.builds ? "apt-get install" : status.install,
                            target->runner_packages);
  return status;
}

static const char *text_or_null(const char *text) {
  return text ? format("\"%s\"", text) : "null";
}

static void print_json(struct status status) {
  printf(
      "{\"name\":\"%s\",\"kernels\":[\"%s\"],\"build\":%s,\"run\":%s,\"runner\":%s,\"install\":%s}",
      status.name, replace_all(status.kernels, " ", "\",\""), status.builds ? "true" : "false",
      status.runs ? "true" : "false", text_or_null(status.runner), text_or_null(status.install));
}

static void print_row(const char *name, const char *kernels, const char *builds, const char *runs,
                      const char *install) {
  printf("%-18s %-29s %-6s ", name, kernels, builds);
  if (install)
    printf("%-17s%s\n", runs, install);
  else
    puts(runs);
}

static const char *how_it_runs(struct status status) {
  if (!status.runs)
    return "no";
  return *status.runner ? first_word(status.runner) : "yes";
}

void run_targets(const struct options *options) {
  if (options->json) {
    for (size_t i = 0; i < target_count; i++) {
      putchar(i ? ',' : '[');
      print_json(status_of(&targets[i]));
    }
    puts("]");
    return;
  }
  print_row("target", "kernels", "builds", "runs", "to install what is missing");
  for (size_t i = 0; i < target_count; i++) {
    struct status status = status_of(&targets[i]);
    print_row(status.name, status.kernels, status.builds ? "yes" : "no", how_it_runs(status),
              status.install);
  }
}
