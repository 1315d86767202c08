/* What each system calls its products, and the flags that make them. */
#include "../template/expression.h"
#include "project.h"

#include <string.h>

static bool has_threads(enum system system) {
  return system != SYSTEM_WASI && system != SYSTEM_BARE;
}

static const char *link_flags(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;
  bool threads = has_threads(target->system) && target->system != SYSTEM_ANDROID;
  return format("%s%s", toolchain->zig && target->system != SYSTEM_WASI ? "-s" : target->link,
                threads ? " -pthread" : "");
}

static struct product shared_library(const struct plan *plan, const char *name, unsigned kinds,
                                     const char *flags) {
  enum system system = plan->choice.target->system;
  const char *file = format("lib%s.%s", name,
                            system == SYSTEM_WINDOWS ? "dll"
                            : system == SYSTEM_MACOS ? "dylib"
                                                     : "so");
  const char *naming =
      system == SYSTEM_WINDOWS
          ? ""
          : format(system == SYSTEM_MACOS ? " -Wl,-install_name,@rpath/%s" : " -Wl,-soname,%s",
                   file);
  return (struct product){file, WAY_LINK, kinds | UNIT_STUB, format("-shared%s %s", naming, flags)};
}

struct products list_products(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;
  const char *name = plan->name, *flags = link_flags(plan, toolchain);
  struct products list = {0};
#define ADD(...) (PUSH(list.items, list.count) = (struct product){__VA_ARGS__})
  if (plan->outputs & 1 << OUTPUT_EXECUTABLE)
    ADD(format("%s%s", name,
               target->system == SYSTEM_WINDOWS ? ".exe"
               : target->system == SYSTEM_WASI  ? ".wasm"
                                                : ""),
        WAY_LINK, UNIT_LIBRARY | UNIT_COMMAND,
        format("%s%s%s", flags,
               target->system == SYSTEM_LINUX && !is_native(target) ? " -static" : "",
               plan->serve ? " -lmicrohttpd" : ""));
  if (plan->outputs & 1 << OUTPUT_EXECUTABLE && target->system == SYSTEM_WASI) {
    ADD("run.mjs", WAY_COPY, 0, "web/run.mjs");
    if (plan->model->vocabulary) {
      ADD(format("%s.mjs", name), WAY_COPY, 0, "web/module.mjs");
      ADD(format("%s.d.mts", name), WAY_COPY, 0, "web/module.d.mts");
      ADD("index.html", WAY_COPY, 0, "web/index.html");
    }
  }
  if (plan->outputs & 1 << OUTPUT_STATIC)
    ADD(format("lib%s.a", name), WAY_ARCHIVE, UNIT_LIBRARY,
        target->system == SYSTEM_MACOS ? "rcs" : "rcsD");
  if (plan->outputs & 1 << OUTPUT_SHARED)
    PUSH(list.items, list.count) = shared_library(plan, name, UNIT_LIBRARY, flags);
  if (plan->outputs & 1 << OUTPUT_NEEDLE_ABI)
    PUSH(list.items, list.count) = shared_library(plan, "needle", UNIT_LIBRARY | UNIT_ABI, flags);
  if (plan->outputs & (1 << OUTPUT_STATIC | 1 << OUTPUT_SHARED)) {
    ADD(format("%s.h", name), WAY_COPY, 0, "public.h");
    ADD(format("%s.pc", name), WAY_COPY, 0, "project/library.pc");
    ADD(format("%s-config.cmake", lower_case(name)), WAY_COPY, 0, "project/config.cmake");
  }
#undef ADD
  return list;
}

void choose_flags(struct project *project, const char *prefix) {
  const struct plan *plan = project->plan;
  const struct target *target = plan->choice.target;
  enum system system = target->system;
  bool zig = project->toolchain->zig;
  struct ng_buffer flags = {0};
  append(&flags, "-std=c11 -ffp-contract=off -fno-math-errno");
  append(&flags, system == SYSTEM_WINDOWS ? ""
                 : has_threads(system)    ? " -fvisibility=hidden -fPIC"
                                          : " -fvisibility=hidden");
  append(&flags, zig ? " -g0" : *target->compile ? format(" %s", target->compile) : "");
  if (system == SYSTEM_ANDROID || system == SYSTEM_BARE)
    append(&flags, format(" -D%sNO_HEADERS", prefix));
  if (system == SYSTEM_BARE)
    append(&flags, format(" -D%sBARE -D%sMEMORY_BYTES=%zu", prefix, prefix, plan->ram_bytes));
  if (plan->model->generation)
    append(&flags, format(" -D%sGENERATION=%d", prefix, plan->model->generation));
  if (plan->serve)
    append(&flags, format(" -D%sSERVE", prefix));
  project->model_flags = finish(&flags);
  project->target_flags = zig ? target->zig : target->flags;
  project->archiver =
      zig                 ? format("%s ar",
                                   project->toolchain->compiler.words[project->toolchain->compiler.count - 2])
      : is_native(target) ? "ar"
                          : "llvm-ar";
  project->products = list_products(plan, project->toolchain);
}

const char *object_of(const struct unit *unit) {
  return format("obj/%.*s.o", (int)strlen(unit->path) - 2, unit->path);
}

static bool opens_group(const struct project *project, size_t index) {
  for (size_t i = 0; i < index; i++)
    if (equal(project->units[i].group, project->units[index].group))
      return false;
  return project->units[index].kind != UNIT_BAKE;
}

static void set_groups(struct scope *scope, const struct project *project) {
  size_t count = 0;
  for (size_t i = 0; i < project->unit_count; i++) {
    struct ng_buffer objects = {0};
    if (!opens_group(project, i))
      continue;
    for (size_t k = i; k < project->unit_count; k++)
      if (equal(project->units[k].group, project->units[i].group))
        append(&objects, format("%s%s", objects.size ? " " : "", object_of(&project->units[k])));
    set_text(scope, element("GROUP_NAME", count), project->units[i].group);
    set_text(scope, element("GROUP_FLAGS", count), project->units[i].flags);
    set_text(scope, element("GROUP_OBJECTS", count++), finish(&objects));
  }
  set_number(scope, "GROUPS", (int64_t)count);
}

struct scope makefile_variables(const struct project *project, const struct scope *parent) {
  struct scope scope = {.parent = parent};
  struct ng_buffer text = {0};
  set_groups(&scope, project);
  for (size_t i = 0; i < project->products.count; i++) {
    const struct product *product = &project->products.items[i];
    for (size_t k = 0; k < project->unit_count; k++)
      if (product->kinds & project->units[k].kind && opens_group(project, k))
        append(&text, format("%s$(%s)", text.size ? " " : "", project->units[k].group));
    set_text(&scope, element("PRODUCT", i), product->name);
    set_text(&scope, element("PRODUCT_INPUTS", i),
             product->way == WAY_COPY ? product->flags : finish(&text));
    set_text(&scope, element("PRODUCT_FLAGS", i), product->flags);
    set_number(&scope, element("PRODUCT_WAY", i), product->way);
  }
  for (size_t i = 0; i < project->files.count; i++)
    if (ends_with(project->files.items[i], ".h"))
      append(&text, format("%s%s", text.size ? " " : "", project->files.items[i]));
  bool zig = project->toolchain->zig;
  set_text(&scope, "HEADERS", finish(&text));
  set_number(&scope, "PRODUCTS", (int64_t)project->products.count);
  set_text(&scope, "COMPILER", zig ? "zig cc" : project->plan->choice.target->compiler);
  set_text(&scope, "ARCHIVER", zig ? "zig ar" : project->archiver);
  set_text(&scope, "OPTIMISE", OPTIMISE);
  set_text(&scope, "TARGET_FLAGS", project->target_flags);
  set_text(&scope, "MODEL_FLAGS", project->model_flags);
  return scope;
}
