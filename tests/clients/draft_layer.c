/* draft_layer CHAINED ID...: writes the logits of a model's own draft layer as floats. For each
 * number of ids that the model might have computed, the draft layer reads those and one more, and
 * then CHAINED more with its own rows in place of the model's. It gives logits for each of the last
 * 1 + CHAINED. */
#include <runtime/session/session.h>
#include <stdio.h>
#include <stdlib.h>

/* These are in runtime/model/draft.h, which only a program with a draft model has. */
extern const struct model_model model_draft_model;
extern const size_t model_final_rows_at;
const struct model_kernels *model_draft_model_kernels(const char **problem);

enum { MOST_IDS = 256, MOST_LOGITS = 1024 };

int main(int count, char **arguments) {
  static int32_t ids[MOST_IDS];
  static float logits[MOST_LOGITS];
  size_t chained = strtoul(arguments[1], NULL, 10), size = (size_t)count - 2;
  for (size_t i = 0; i < size; i++)
    ids[i] = (int32_t)strtol(arguments[2 + i], NULL, 10);
  model_session *session = model_open(2, NULL);
  struct model_machine *own = &session->machine, draft = {.pool = own->pool};
  void *memory = model_allocate_state(model_draft_model.state_bytes + model_draft_model.work_bytes,
                                      &draft.state);
  draft.kernels = model_draft_model_kernels(&(const char *){NULL});
  draft.work = (char *)draft.state + model_draft_model.state_bytes;
  draft.final_rows = (char *)own->state + model_final_rows_at;
  for (size_t computed = 1; computed + chained < size; computed++) {
    own->state->position = draft.state->position = 0;
    own->kernels->feed(own, ids, computed, NULL, 0);
    for (size_t end = computed + 1; end <= computed + 1 + chained; end++) {
      size_t start = draft.state->position;
      draft.kernels->feed(&draft, ids + start, end - start, logits, 1);
      fwrite(logits, sizeof *logits, model_model.description.vocabulary, stdout);
    }
  }
  free(memory);
  model_close(session);
  return 0;
}
