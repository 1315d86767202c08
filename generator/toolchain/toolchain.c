/* The toolchain stage: compiles each unit and links the products. Every command runs in the
 * project's folder and uses relative paths, so that no path of this machine ends up in a product,
 * and the same spec gives the same bytes anywhere. */

#include "toolchain.h"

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
    fail("cannot compile %s%s", failed, install_advice(project->plan->choice.target));
}

/* Runs a linker or an archiver. `command` has the words that come before the object files, and
 * `after` has those that follow them. */
static void join_objects(const struct project *project, const struct product *product,
                         struct command command, const char *after) {
  for (size_t i = 0; i < project->unit_count; i++)
    if (project->units[i].kind & product->kinds)
      add_word(&command, object_of(&project->units[i]));
  add_words(&command, after);
  progress(verbose ? NULL : format("linking %s", product->name));
  int status = run_command(&command, NULL);
  if (status)
    fail("cannot link %s: %s ended with status %d%s", product->name, command.words[0], status,
         install_advice(project->plan->choice.target));
}

static void link_objects(const struct project *project, const struct product *product,
                         const char *path) {
  struct command command = compiler_in(project->toolchain, project->folder);
  add_words(&command, format("%s -o %s", project->target_flags, path));
  join_objects(project, product, command, product->flags);
}

static void archive_objects(const struct project *project, const struct product *product,
                            const char *path) {
  struct command command = {.folder = project->folder,
                            .hint = "install binutils, or llvm for another target"};
  add_words(&command, format("%s %s %s", project->archiver, product->flags, path));
  join_objects(project, product, command, "");
}

void make_product(const struct project *project, const struct product *product) {
  const char *path = format("build/%s", product->name);
  make_folders(join_path(project->folder, "build"));
  if (product->recipe == RECIPE_COPY) {
    const struct file *source = open_file(join_path(project->folder, product->flags));
    write_file(join_path(project->folder, path), copy(source->data, source->size));
  } else if (product->recipe == RECIPE_ARCHIVE) {
    archive_objects(project, product, path);
  } else if (product->recipe == RECIPE_WHEEL) {
    struct wheel wheel = name_wheel(project->plan, project->toolchain);
    const char *library = format("obj/%s", wheel.library);
    link_objects(project, product, library);
    write_wheel(project, &wheel, library, path);
  } else {
    link_objects(project, product, path);
  }
}
