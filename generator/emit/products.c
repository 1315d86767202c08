/* What each system calls its products, and the flags that make them. */
#include "products.h"

#include <string.h>

static const char *link_flags(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;

  return format("%s%s", toolchain->zig && !target->system->web ? "-s" : target->link,
                target->system->link);
}

static struct product shared_library(const struct plan *plan, const char *name, unsigned kinds,
                                     const char *flags) {
  const struct system *system = plan->choice.target->system;
  const char *file = format("lib%s%s", name, system->shared_suffix);
  const char *naming = system->naming_flag ? format(" %s%s", system->naming_flag, file) : "";
  return (struct product){file, WAY_LINK, kinds | UNIT_STUB, format("-shared%s %s", naming, flags)};
}

struct products list_products(const struct plan *plan, const struct toolchain *toolchain) {
  const struct target *target = plan->choice.target;
  const char *name = plan->name, *flags = link_flags(plan, toolchain);
  struct products list = {0};
#define ADD(...) (PUSH(list.items, list.count) = (struct product){__VA_ARGS__})
  if (plan->outputs & 1 << OUTPUT_EXECUTABLE)
    ADD(format("%s%s", name, target->system->executable_suffix), WAY_LINK,
        UNIT_LIBRARY | UNIT_COMMAND,
        format("%s%s%s", flags,
               target->system->links_statically && !is_native(target) ? " -static" : "",
               plan->serve ? " -lmicrohttpd" : ""));
  if (has_relaxed_module(plan))
    ADD(format("%s.relaxed.wasm", name), WAY_LINK, UNIT_LIBRARY | UNIT_COMMAND | UNIT_RELAXED,
        flags);
  if (plan->outputs & 1 << OUTPUT_EXECUTABLE && target->system->web) {
    ADD("run.mjs", WAY_COPY, 0, "web/run.mjs");
    if (plan->model->vocabulary) {
      ADD(format("%s.mjs", name), WAY_COPY, 0, "web/module.mjs");
      ADD(format("%s.d.mts", name), WAY_COPY, 0, "web/module.d.mts");
      ADD("index.html", WAY_COPY, 0, "web/index.html");
    }
  }
  if (plan->outputs & 1 << OUTPUT_STATIC)
    ADD(format("lib%s.a", name), WAY_ARCHIVE, UNIT_LIBRARY, target->system->archive_flags);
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

static const char *archiver_of(const struct toolchain *toolchain, const struct target *target) {
  if (toolchain->zig) /* the word before "cc" */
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
  if (system->stub_libc || system->bare)
    append(&flags, format(" -D%sNO_HEADERS", prefix));
  if (system->bare)
    append(&flags, format(" -D%sBARE -D%sMEMORY_BYTES=%zu", prefix, prefix, plan->ram_bytes));
  if (plan->model->family->generation)
    append(&flags, format(" -D%sGENERATION=%d", prefix, plan->model->family->generation));
  if (plan->serve)
    append(&flags, format(" -D%sSERVE", prefix));
  project->model_flags = finish(&flags);
  project->target_flags = zig ? target->zig : target->flags;
  project->archiver = archiver_of(project->toolchain, target);
  project->products = list_products(plan, project->toolchain);
}

const char *object_of(const struct unit *unit) {
  return format("obj/%.*s.o", (int)strlen(unit->path) - 2, unit->path);
}
