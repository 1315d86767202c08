#include "subject.h"

#include "../../emit/products.h"
#include "../../support/loader.h"
#include "../build.h"

#include <dlfcn.h>
#include <stdlib.h>

/* On a cache line. Most of the work memory is for threads that there are not. */
static void *untouched(size_t bytes) {
  enum { CACHE_LINE = 64 };
  char *memory = allocate(bytes + CACHE_LINE, 1);
  return memory + -(uintptr_t)memory % CACHE_LINE;
}

struct subject open_subject(const struct plan *plan, const struct toolchain *toolchain,
                            const char *folder) {
  const struct project *project = start_project(plan, toolchain, folder);
  const char *problem = "cannot start the threads";
  build_project(project, plan->spec);
  struct subject subject = {
      plan, .handle = load_shared(format("%s/build/%s", folder, project->products.items[0].name))};
  subject.library = find_symbol(subject.handle, plan->name, "observed");
  subject.observer = find_symbol(subject.handle, plan->name, "observer");
  subject.machine = (struct ng_machine){
      subject.library->kernels(&problem), ng_pool_open(smaller(toolchain->jobs, NG_MAX_THREADS)),
      .state = allocate_temporary(plan->state_bytes, 1), .work = untouched(plan->work_bytes)};
  if (!subject.machine.kernels || !subject.machine.pool)
    fail("cannot calibrate: %s", problem);
  return subject;
}

void close_subject(struct subject *subject) {
  ng_pool_close(subject->machine.pool);
  free(subject->machine.state);
  dlclose(subject->handle);
}

void run_subject(const struct subject *subject, struct ng_observer observer, const int32_t *ids,
                 size_t count, float *logits) {
  *subject->observer = observer;
  *subject->machine.state = (struct ng_cursor){0};
  subject->machine.kernels->feed(&subject->machine, ids, count, logits, logits ? count : 0);
}

void release_subject(const struct subject *subject) {
  release_bytes(subject->library->weights, subject->plan->blob_bytes);
}
