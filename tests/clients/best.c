/* Checks a generated model's `best` kernel, which finds the likeliest allowed token without
 * returning the logits. Its answer must be the first of the highest among the full logits, under
 * token masks of every density. Prints how many of the answers were ties. */
#include "../support/check.h"
#include "runtime/model/interface.h"

enum { MOST_IDS = 4096, ROUNDS = 48, MASKS = 8, THREADS = 2, LINE = 64 };

static uint32_t draw(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(state >> 32);
}

static void *zeroed(size_t size) {
  size = (size + LINE - 1) / LINE * LINE;
  void *block = aligned_alloc(LINE, size);
  CHECK(block);
  return memset(block, 0, size);
}

/* Each kind allows a quarter as many ids as the one before, and the last allows none. */
static void draw_mask(uint32_t *allowed, size_t kind) {
  memset(allowed, 0, MOST_IDS / 8);
  for (size_t id = 0; kind < MASKS - 1 && id < MOST_IDS; id++)
    allowed[id / 32] |= (uint32_t)(draw() % (1U << 2 * kind) == 0) << id % 32;
}

/* Returns whether another id was as good. */
static bool check_best(const float *logits, const uint32_t *allowed, int32_t answer) {
  int32_t best = -1;
  bool tied = false;
  for (int32_t id = 0; (size_t)id < model_model.description.vocabulary; id++) {
    if (allowed && !(allowed[id / 32] >> id % 32 & 1))
      continue;
    if (best < 0 || logits[id] > logits[best])
      best = id;
    tied = id != best && (tied || logits[id] == logits[best]);
  }
  CHECK(answer == best);
  return tied;
}

static size_t check_round(const struct model_machine *machine, size_t rows) {
  static float fed[MODEL_MAX_KEPT * MOST_IDS], kept[MODEL_MAX_KEPT * MOST_IDS];
  size_t vocabulary = model_model.description.vocabulary, count = rows + draw() % 70, ties = 0;
  int32_t ids[MODEL_MAX_KEPT + 70];
  for (size_t i = 0; i < count; i++)
    ids[i] = (int32_t)(draw() % vocabulary);
  machine->state->position = 0;
  machine->kernels->feed(machine, ids, count, fed, rows);
  machine->state->position = 0;
  machine->kernels->feed(machine, ids, count, NULL, rows);
  for (size_t kind = 0; kind < MASKS; kind++) {
    uint32_t mask[MOST_IDS / 32], *allowed = kind ? mask : NULL;
    size_t first = draw() % 2 ? draw() % rows : 0;
    draw_mask(mask, kind);
    machine->kernels->best(machine, first, rows - first, allowed, ids);
    for (size_t row = first; row < rows; row++)
      ties += check_best(fed + row * vocabulary, allowed, ids[row - first]);
  }
  machine->kernels->logits(machine, 0, rows, kept);
  for (size_t i = 0; i < rows * vocabulary; i++)
    CHECK(fed[i] == kept[i]);
  return ties;
}

int main(void) {
  const char *problem = NULL;
  struct model_machine machine = {.kernels = model_model_kernels(&problem),
                                  .pool = model_pool_open(THREADS),
                                  .state = zeroed(model_model.state_bytes),
                                  .work = zeroed(model_model.work_bytes)};
  CHECK(machine.kernels && machine.pool && model_model.description.vocabulary <= MOST_IDS);
  size_t ties = 0;
  for (size_t round = 0; round < ROUNDS; round++)
    ties += check_round(&machine, round % model_model.kept + 1);
  printf("%zu\n", ties);
  model_pool_close(machine.pool);
  free(machine.state);
  free(machine.work);
  return 0;
}
