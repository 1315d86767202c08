/* A stand-in for the runtime's clock, for a program with a draft model. The linker puts it in place
 * with --wrap=model_seconds,--wrap=model_run_pass. Only forward passes take time by it: one second
 * for the model, and the environment's DRAFT_COST for the draft model, with a tenth more for each
 * token after the first. At exit it writes what it saw, as JSON, to the file that PASSES names. */
#include <runtime/model/interface.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef void pass_function(const struct model_machine *machine, const int32_t *ids, size_t count,
                           float *logits, size_t rows);

double simulated_seconds(void) __asm__("__wrap_model_seconds");
pass_function timed_pass __asm__("__wrap_model_run_pass");
pass_function real_pass __asm__("__real_model_run_pass");

static atomic_ulong microseconds, passes[2], tokens[2]; /* the second of each is the draft's */

double simulated_seconds(void) {
  return (double)microseconds * 1e-6;
}

void timed_pass(const struct model_machine *machine, const int32_t *ids, size_t count,
                float *logits, size_t rows) {
  bool drafts = !machine->kernels->feed_together;
  const char *cost = drafts ? getenv("DRAFT_COST") : NULL;
  microseconds += (unsigned long)((cost ? strtod(cost, NULL) : 1) * 1e5 * (double)(9 + count));
  passes[drafts]++;
  tokens[drafts] += count;
  real_pass(machine, ids, count, logits, rows);
}

__attribute__((destructor)) static void write_counts(void) {
  const char *path = getenv("PASSES");
  FILE *file = path ? fopen(path, "w") : NULL;
  if (!file)
    return;
  fprintf(file, "{\"seconds\":%f,\"passes\":%lu,\"draft_passes\":%lu,\"draft_tokens\":%lu}",
          simulated_seconds(), passes[0], passes[1], tokens[1]);
  fclose(file);
}
