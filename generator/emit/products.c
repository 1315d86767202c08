/* Works out which files a build makes, what the target's system calls them, and the flags for each.
 * Both the Makefile and the toolchain stage use the result. */
#include "emit.h"

#include <string.h>

const char *slices_flag(const struct plan *plan) {
  return count_slices(plan) > 1 ? " -Wl,-T," SLICES_SCRIPT : "";
}

static const char *target_link_flags(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;
  const char *flags = target->link;
  if (toolchain->zig) /* it puts WebAssembly's stack first, and refuses to be told so */
    flags = target->system->web ? replace_all(flags, ",--stack-first", "") : "-s";
  return format("%s%s", flags, target->system->link);
}

static const char *link_flags(const struct plan *plan, const struct toolchain *toolchain) {
  return format("%s%s", target_link_flags(plan, toolchain), slices_flag(plan));
}

const char *program_flags(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;
  const char *flags = target_link_flags(plan, toolchain);
  if (target->system->links_statically && !is_native(target))
    flags = format("%s -static", flags);
  if (plan->serve && !is_native(target))
    flags = format("%s -L%s/lib", flags, cross_prefix(toolchain, target));
  return plan->serve ? format("%s -lmicrohttpd", flags) : flags;
}

const char *server_headers(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;
  if (!plan->serve || is_native(target))
    return "";
  return format(" -isystem %s/include", cross_prefix(toolchain, target));
}

#define ADD(...) (PUSH(list->items, list->count) = (struct product){__VA_ARGS__})

static struct product shared_library(const struct system *system, const char *file, unsigned kinds,
                                     const char *flags) {
  const char *naming = system->naming_flag ? format(" %s%s", system->naming_flag, file) : "";
  return (struct product){file, RECIPE_LINK, kinds | UNIT_LIBRARY | UNIT_STUB,
                          format("-shared%s %s", naming, flags)};
}

/* The scripts find the weights by their exported address, and start a variant's threads through its
 * table and its stack pointer. */
static void add_web_modules(struct products *list, const struct plan *plan, const char *flags) {
  const char *name = plan->name,
             *whole = format("%s -Wl,--export=%s_weights", flags, identifier_of(name)),
             *variant = format("%s -Wl,--export-table,--export=__stack_pointer", whole);
  unsigned kinds = UNIT_LIBRARY | UNIT_COMMAND;
  ADD(format("%s%s", name, plan->choice.target->system->executable_suffix), RECIPE_LINK, kinds,
      whole);
  ADD(format("%s.threads.wasm", name), RECIPE_LINK, kinds | UNIT_VARIANT, variant);
  if (has_relaxed_module(plan))
    ADD(format("%s.relaxed.wasm", name), RECIPE_LINK, kinds | UNIT_VARIANT | UNIT_RELAXED, variant);
  ADD("run.mjs", RECIPE_COPY, 0, "web/run.mjs");
}

static void add_program(struct products *list, const struct plan *plan,
                        const struct toolchain *toolchain) {
  const char *name = plan->name,
             *flags = format("%s%s", program_flags(plan, toolchain), slices_flag(plan));
  if (has_web_modules(plan))
    add_web_modules(list, plan, flags);
  else
    ADD(format("%s%s", name, plan->choice.target->system->executable_suffix), RECIPE_LINK,
        UNIT_LIBRARY | UNIT_COMMAND, flags);
  if (has_web_package(plan)) {
    ADD(format("%s.mjs", name), RECIPE_COPY, 0, "web/module.mjs");
    ADD(format("%s.d.mts", name), RECIPE_COPY, 0, "web/module.d.mts");
    ADD("index.html", RECIPE_COPY, 0, "web/index.html");
    ADD(format("%s.worker.mjs", name), RECIPE_COPY, 0, "web/worker.mjs");
    ADD("package.json", RECIPE_COPY, 0, "web/package.json");
  }
}

static void add_libraries(struct products *list, const struct plan *plan, const char *flags) {
  const struct system *system = plan->choice.target->system;
  const char *name = plan->name, *suffix = system->shared_suffix;
  if (plan->outputs & 1 << OUTPUT_STATIC)
    ADD(format("lib%s.a", name), RECIPE_ARCHIVE, UNIT_LIBRARY, system->archive_flags);
  if (plan->outputs & 1 << OUTPUT_SHARED)
    PUSH(list->items, list->count) =
        shared_library(system, format("lib%s%s", name, suffix), 0, flags);
  if (plan->outputs & 1 << OUTPUT_NEEDLE_ABI)
    PUSH(list->items, list->count) =
        shared_library(system, format("libneedle%s", suffix), UNIT_ABI, flags);
  if (plan->outputs & (1 << OUTPUT_STATIC | 1 << OUTPUT_SHARED)) {
    ADD(format("%s.h", name), RECIPE_COPY, 0, "public.h");
    ADD(format("%s.pc", name), RECIPE_COPY, 0, "project/library.pc");
    ADD(format("%s-config.cmake", lower_case(name)), RECIPE_COPY, 0, "project/config.cmake");
    if (system->apple)
      ADD("module.modulemap", RECIPE_COPY, 0, "project/module.modulemap");
  }
}

static void add_bindings(struct products *list, const struct plan *plan,
                         const struct toolchain *toolchain) {
  const struct system *system = plan->choice.target->system;
  const char *flags = link_flags(plan, toolchain);
  if (plan->outputs & 1 << OUTPUT_PYTHON) {
    struct wheel wheel = name_wheel(plan, toolchain);
    struct product library = shared_library(system, wheel.library, UNIT_BINDING, flags);
    ADD(wheel.file, RECIPE_WHEEL, library.kinds, library.flags);
  }
  if (plan->outputs & 1 << OUTPUT_JNI) {
    /* System.loadLibrary expects the prefix "lib" everywhere except on Windows. */
    const char *start = equal(system->shared_suffix, ".dll") ? "" : "lib";
    const char *file = format("%s%s_jni%s", start, plan->name, system->shared_suffix);
    PUSH(list->items, list->count) = shared_library(system, file, UNIT_BINDING | UNIT_JNI, flags);
    ADD(format("%s.java", java_class(plan->name)), RECIPE_COPY, 0, "java/Session.java");
  }
}

struct products list_products(const struct plan *plan, const struct toolchain *toolchain) {
  struct products list = {0};
  if (plan->outputs & 1 << OUTPUT_EXECUTABLE)
    add_program(&list, plan, toolchain);
  add_libraries(&list, plan, link_flags(plan, toolchain));
  add_bindings(&list, plan, toolchain);
  return list;
}

static const char *archiver_of(const struct toolchain *toolchain, const struct target *target) {
  if (toolchain->zig) /* the zig executable is the word before "cc" */
    return format("%s ar", toolchain->compiler.words[toolchain->compiler.count - 2]);
  return is_native(target) ? "ar" : "llvm-ar";
}

void choose_flags(struct project *project, const char *prefix) {
  const struct plan *plan = project->plan;
  const struct target *target = plan->choice.target;
  const struct system *system = target->system;
  bool zig = project->toolchain->zig;
  struct ng_buffer flags = {0};
  append(&flags, "-std=c11 -ffp-contract=off -fno-math-errno");
  append(&flags, system->compile);
  if (zig)
    append(&flags, " -g0");
  else if (*target->compile)
    append(&flags, format(" %s", target->compile));
  if (system->no_headers)
    append(&flags, format(" -D%sNO_HEADERS", prefix));
  if (system->bare)
    append(&flags, format(" -D%sBARE -D%sMEMORY_BYTES=%zu", prefix, prefix, plan->ram_bytes));
  if (plan->model->family->generation)
    append(&flags, format(" -D%sPROBE_HEADS -D%sCACTUS_ABI=%d", prefix, prefix,
                          plan->model->family->generation));
  if (embeds(plan->model))
    append(&flags, format(" -D%sEMBEDS", prefix));
  if (plan->model->chat && NG_HAS_SYNTAX(plan->model->chat))
    append(&flags, format(" -D%sCALL_SYNTAXES", prefix));
  if (plan->draft)
    append(&flags, format(" -D%sHAS_DRAFT_MODEL", prefix));
  if (plan->serve)
    append(&flags, format(" -D%sSERVE", prefix));
  append(&flags, server_headers(plan, project->toolchain));
  project->model_flags = finish(&flags);
  project->target_flags = zig ? target->zig : target->flags;
  project->archiver = archiver_of(project->toolchain, target);
  project->products = list_products(plan, project->toolchain);
}

const char *object_of(const struct unit *unit) {
  return format("obj/%.*s.o", (int)strlen(unit->path) - 2, unit->path);
}
