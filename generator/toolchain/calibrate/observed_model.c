/* Builds, loads and runs the model that calibration observes. Calibration thus sees the inputs that
 * the real kernels compute, and the generator needs no forward pass of its own. */
#include "calibrate.h"

#include "../../emit/emit.h"
#include "../../support/process.h"
#include "../toolchain.h"

#include <dlfcn.h>
#include <stdlib.h>

/* Returns zeroed memory that starts on a cache line. Unlike allocate_temporary, this does not write
 * to the pages. Most of the work memory is for more threads than there are, and so never becomes
 * resident. */
static void *allocate_aligned(size_t bytes) {
  char *memory = allocate(bytes + CACHE_LINE, 1);
  return memory + -(uintptr_t)memory % CACHE_LINE;
}

struct observed_model open_observed(const struct plan *plan, const struct toolchain *toolchain,
                                    const char *folder) {
  const struct project *project = start_project(plan, toolchain, folder);
  const char *problem = "cannot start the threads";
  build_project(project, plan->spec);
  struct observed_model observed = {
      plan, .handle = load_shared(format("%s/build/%s", folder, project->products.items[0].name))};
  observed.library = find_symbol(observed.handle, plan->name, "observed");
  observed.observer = find_symbol(observed.handle, plan->name, "observer");
  observed.machine = (struct ng_machine){observed.library->kernels(&problem),
                                         ng_pool_open(smaller(toolchain->jobs, NG_MAX_THREADS)),
                                         .state = allocate_temporary(plan->state_bytes, 1),
                                         .work = allocate_aligned(plan->work_bytes)};
  if (!observed.machine.kernels || !observed.machine.pool)
    fail("cannot calibrate: %s", problem);
  return observed;
}

void close_observed(struct observed_model *observed) {
  ng_pool_close(observed->machine.pool);
  free(observed->machine.state);
  dlclose(observed->handle);
}

void run_observed(const struct observed_model *observed, struct ng_observer observer,
                  const int32_t *ids, size_t count, float *logits) {
  *observed->observer = observer;
  *observed->machine.state = (struct ng_cursor){0};
  observed->machine.kernels->feed(&observed->machine, ids, count, logits, logits ? count : 0);
}

void release_observed_weights(const struct observed_model *observed) {
  release_bytes(observed->library->weights, observed->plan->blob_bytes);
}
