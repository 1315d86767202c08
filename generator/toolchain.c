/* The toolchain stage: runs the compiler on each unit, several at a time, and links. It runs in
 * the project's folder with relative paths, so no path of this machine gets into a product. */
#include "project.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A copy, since growing a list may write past its end. */
static struct command compiler_in(const struct toolchain *toolchain, const char *folder) {
  struct command command = {.folder = folder, .hint = toolchain->compiler.hint};
  for (size_t i = 0; i < toolchain->compiler.count; i++)
    add_word(&command, toolchain->compiler.words[i]);
  return command;
}

struct toolchain find_toolchain(const char *compiler, size_t jobs) {
  struct toolchain toolchain = {.jobs = jobs};
  cpu_set_t cores;
  if (!jobs)
    toolchain.jobs = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (size_t)CPU_COUNT(&cores);
  struct command *command = &toolchain.compiler;
  command->hint = "install Clang (on Debian: apt-get install clang), or name a compiler with --cc";
  if (strchr(compiler, '/') && path_exists(compiler))
    add_word(command, compiler); /* one path, whatever spaces it has */
  else
    add_words(command, compiler);
  char here[4096];
  if (strchr(command->words[0], '/') && getcwd(here, sizeof here))
    command->words[0] = join_path(here, command->words[0]);

  struct command ask = compiler_in(&toolchain, NULL);
  const char *version = NULL;
  add_word(&ask, "--version");
  if (run_command(&ask, &version))
    fail("'%s --version' failed; %s", compiler, command->hint);
  toolchain.identity = format("%s\n%s", compiler, version);
  return toolchain;
}

static const char *object_of(const struct unit *unit) {
  return format("obj/%s.o", unit->stem);
}

static bool is_wanted(const struct unit *unit, bool executable) {
  return executable || unit->kind != UNIT_COMMAND;
}

static pid_t start_compiling(const struct project *project, const struct toolchain *toolchain,
                             const struct unit *unit) {
  struct command command = compiler_in(toolchain, project->folder);
  make_folders(folder_of(join_path(project->folder, object_of(unit))));
  add_words(&command, format(OPTIMISE " " REQUIRED_FLAGS " %s -c %s.c -o %s",
                             unit->kind == UNIT_KERNEL ? project->kernel_flags : "", unit->stem,
                             object_of(unit)));
  return start_command(&command);
}

static void compile(const struct project *project, const struct toolchain *toolchain) {
  pid_t *children = allocate(project->unit_count, sizeof *children);
  const char *failed = NULL;
  size_t next = 0, running = 0;
  while (running || (next < project->unit_count && !failed)) {
    if (next < project->unit_count && !failed && running < toolchain->jobs) {
      const struct unit *unit = &project->units[next];
      if (is_wanted(unit, project->outputs & 1 << OUTPUT_EXECUTABLE)) {
        if (!verbose)
          progress(format("compiling %zu of %zu: %s.c", next + 1, project->unit_count, unit->stem));
        children[next] = start_compiling(project, toolchain, unit);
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
        failed = format("%s.c: %s ended with status %d", project->units[i].stem,
                        toolchain->compiler.words[0], status);
  }
  if (failed)
    fail("cannot compile %s", failed);
}

static void link_product(const struct project *project, const struct toolchain *toolchain,
                         enum output output) {
  const char *name = output == OUTPUT_EXECUTABLE
                         ? project->name
                         : format("lib%s.%s", project->name, output == OUTPUT_STATIC ? "a" : "so");
  struct command command = {.folder = project->folder, .hint = "install binutils"};
  if (output == OUTPUT_STATIC) {
    add_words(&command, "ar rcsD");
  } else {
    command = compiler_in(toolchain, project->folder);
    if (output == OUTPUT_SHARED)
      add_words(&command, format("-shared -Wl,-soname,%s", name));
    add_words(&command, LINK_FLAGS " -o");
  }
  add_word(&command, format("build/%s", name));
  for (size_t i = 0; i < project->unit_count; i++)
    if (is_wanted(&project->units[i], output == OUTPUT_EXECUTABLE))
      add_word(&command, object_of(&project->units[i]));
  progress(verbose ? NULL : format("linking %s", name));
  int status = run_command(&command, NULL);
  if (status)
    fail("cannot link %s: %s ended with status %d", name, command.words[0], status);
}

void build_project(const struct project *project, const struct toolchain *toolchain) {
  compile(project, toolchain);
  make_folders(join_path(project->folder, "build"));
  for (enum output output = OUTPUT_EXECUTABLE; output <= OUTPUT_SHARED; output++)
    if (project->outputs & 1U << output)
      link_product(project, toolchain, output);
  const struct file *header = open_file(join_path(project->folder, "public.h"));
  write_file(format("%s/build/%s.h", project->folder, project->name),
             copy(header->data, header->size));
}
