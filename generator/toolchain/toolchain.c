/* The toolchain stage: runs the compiler on each unit, several at a time, and links. It runs in
 * the project's folder with relative paths, so no path of this machine gets into a product. */
#include "../../runtime/support/system.h"
#include "../emit/project.h"

#include <string.h>
#include <unistd.h>

/* A copy, since growing a list may write past its end. */
static struct command compiler_in(const struct toolchain *toolchain, const char *folder) {
  struct command command = {.folder = folder, .hint = toolchain->compiler.hint};
  for (size_t i = 0; i < toolchain->compiler.count; i++)
    add_word(&command, toolchain->compiler.words[i]);
  return command;
}

struct toolchain name_toolchain(const struct target *target, const char *compiler, size_t jobs) {
  compiler = compiler ? compiler : target->compiler;
  struct toolchain toolchain = {.identity = compiler,
                                .zig = ends_with(compiler, "zig cc"),
                                .jobs = jobs ? jobs : ng_usable_cores()};
  struct command *command = &toolchain.compiler;
  command->hint = "install Clang (on Debian: apt-get install clang), or name a compiler with --cc";
  if (strchr(compiler, '/') && path_exists(compiler))
    add_word(command, compiler); /* one path, whatever spaces it has */
  else
    add_words(command, compiler);
  char here[4096];
  if (strchr(command->words[0], '/') && getcwd(here, sizeof here))
    command->words[0] = join_path(here, command->words[0]);
  if (toolchain.zig && !target->zig)
    fail("zig cc cannot build for %s; Clang can", target->name);
  return toolchain;
}

static const char *advice(const struct target *target) {
  const char *install = is_native(target) ? NULL : install_command(target);
  return install ? format("; what %s needs is installed by: %s", target->name, install) : "";
}

void check_toolchain(struct toolchain *toolchain, const struct target *target, bool named) {
  if (!named && *advice(target))
    fail("this machine cannot build for %s yet%s", target->name, advice(target));
  struct command ask = compiler_in(toolchain, NULL);
  const char *version = NULL;
  add_word(&ask, "--version");
  if (run_command(&ask, &version))
    fail("'%s --version' failed; %s", toolchain->identity, ask.hint);
  toolchain->identity = format("%s\n%s", toolchain->identity, version);
}

static pid_t start_compiling(const struct project *project, const struct unit *unit) {
  struct command command = compiler_in(project->toolchain, project->folder);
  make_folders(folder_of(join_path(project->folder, object_of(unit))));
  add_words(&command,
            format("%s %s %s %s -o %s", project->target_flags,
                   ends_with(unit->path, ".s") ? "" : format(OPTIMISE " %s", project->model_flags),
                   unit->flags, unit->path, object_of(unit)));
  return start_command(&command);
}

void compile_units(const struct project *project, unsigned kinds) {
  pid_t *children = allocate(project->unit_count, sizeof *children);
  const char *failed = NULL;
  size_t next = 0, running = 0;
  while (running || (next < project->unit_count && !failed)) {
    if (next < project->unit_count && !failed && running < project->toolchain->jobs) {
      const struct unit *unit = &project->units[next];
      if (unit->kind & kinds && !path_exists(join_path(project->folder, object_of(unit)))) {
        if (!verbose)
          progress(format("compiling %zu of %zu: %s", next + 1, project->unit_count, unit->path));
        children[next] = start_compiling(project, unit);
        running++;
      }
      next++;
      continue;
    }
    pid_t child = 0;
    int status = await_command(&child);
    running--;
    for (size_t i = 0; status && !failed && i < next; i++)
      if (children[i] == child)
        failed = format("%s: %s ended with status %d", project->units[i].path,
                        project->toolchain->compiler.words[0], status);
  }
  if (failed)
    fail("cannot compile %s%s", failed,
         project->plan->serve && strstr(failed, "serve") ? "; serve needs libmicrohttpd-dev"
                                                         : advice(project->plan->choice.target));
}

void make_product(const struct project *project, const struct product *product) {
  const char *path = format("build/%s", product->name);
  make_folders(join_path(project->folder, "build"));
  if (product->way == WAY_COPY) {
    const struct file *source = open_file(join_path(project->folder, product->flags));
    write_file(join_path(project->folder, path), copy(source->data, source->size));
    return;
  }
  struct command command = compiler_in(project->toolchain, project->folder);
  if (product->way == WAY_ARCHIVE)
    command = (struct command){.folder = project->folder,
                               .hint = "install binutils, or llvm for another target"};
  add_words(&command, product->way == WAY_ARCHIVE
                          ? format("%s %s %s", project->archiver, product->flags, path)
                          : format("%s -o %s", project->target_flags, path));
  for (size_t i = 0; i < project->unit_count; i++)
    if (project->units[i].kind & product->kinds)
      add_word(&command, object_of(&project->units[i]));
  add_words(&command, product->way == WAY_LINK ? product->flags : "");
  progress(verbose ? NULL : format("linking %s", product->name));
  int status = run_command(&command, NULL);
  if (status)
    fail("cannot link %s: %s ended with status %d%s", product->name, command.words[0], status,
         advice(project->plan->choice.target));
}
