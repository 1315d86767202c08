/* Reaches the library that `needlegen train` builds of a spec, which is compiled in FOLDER.
 *
 *   trainer SPEC CC FOLDER JOB.json ADAPTER OUT
 *     Runs the job's `examples` as one batch, with the factors of ADAPTER, a safetensors file of
 * the job's `rank`. Writes their gradients to OUT, and prints the probabilities of the answers.
 *   trainer SPEC CC FOLDER JOB.json
 *     Prints the ids of each of the job's `pairs`, after the length of its prompt. */
#include "../../generator/import/import.h"
#include "../../generator/plan/planner.h"
#include "../../generator/spec/reader.h"
#include "../../generator/train/network.h"
#include "../../runtime/json/json.h"
#include "../support/check.h"

#include <string.h>

enum { CONTEXT = 512 };

static double number(const struct ng_json *object, const char *key) {
  return strtod(ng_json_get(object, key)->text, NULL);
}

static void load_factors(struct network *network, const struct file *file) {
  uint64_t size;
  memcpy(&size, file->data, sizeof size);
  struct ng_json_document header = ng_json_parse(file->data + sizeof size, size);
  for (size_t i = 0; i < network->factor_count; i++) {
    const struct factors *factors = &network->factors[i];
    const char *data[2];
    for (size_t k = 0; k < 2; k++) {
      const struct ng_json *entry = ng_json_get(
          header.root, format("base_model.model.%s.lora_%c.weight", factors->module, "AB"[k]));
      CHECK(entry);
      data[k] = file->data + sizeof size + size +
                strtoul(ng_json_get(entry, "data_offsets")->first->text, NULL, 10);
    }
    float *values = network->adapter.values;
    memcpy(values + factors->a_start, data[0], network->rank * factors->columns * sizeof(float));
    for (size_t row = 0; row < factors->rows; row++)
      for (size_t r = 0; r < network->rank; r++, data[1] += sizeof(float))
        memcpy(values + factors->b_start + r * factors->rows + row, data[1], sizeof(float));
  }
  ng_json_free(&header);
  reload_adapter(network);
}

static struct ng_example read_example(const struct ng_json *given) {
  const struct ng_json *list = ng_json_get(given, "ids");
  int32_t *ids = allocate(list->size, sizeof *ids), *next = ids;
  for (const struct ng_json *id = list->first; id; id = id->next)
    *next++ = (int32_t)strtol(id->text, NULL, 10);
  return (struct ng_example){ids,
                             list->size,
                             (size_t)number(given, "answer"),
                             (float)number(given, "weight"),
                             number(given, "avoided") > 0,
                             .probabilities = allocate(list->size, sizeof(float))};
}

/* The batch runs three times. A run that only scores must add nothing to the gradient, and an
 * update must leave nothing of the run before it. */
static void differentiate(struct network *network, const struct ng_json *list) {
  struct ng_example examples[NG_MAX_EXAMPLES];
  size_t count = 0;
  CHECK(list->size <= NG_MAX_EXAMPLES);
  for (const struct ng_json *given = list->first; given; given = given->next)
    examples[count++] = read_example(given);
  network->run_examples(examples + 1, count - 1, true);
  network->update_adapter(&(struct ng_update){.max_norm = 1});
  network->run_examples(examples, 1, false);
  network->run_examples(examples, count, true);
  for (const struct ng_example *example = examples; example < examples + count; example++)
    for (size_t i = 0; i < example->count - example->answer; i++)
      printf("%.9g\n", (double)example->probabilities[i]);
}

static void print_ids(const struct network *network, const struct ng_json *pair) {
  struct ng_buffer ids = {0};
  size_t answer = 0;
  CHECK(!network->encode_example(network->library.session, ng_json_get(pair, "messages")->text,
                                 ng_json_get(pair, "text")->text, ng_json_get(pair, "calls")->text,
                                 &ids, &answer));
  printf("%zu", answer);
  for (size_t i = 0; i < ids.size / sizeof(int32_t); i++)
    printf(" %d", ((const int32_t *)ids.data)[i]);
  puts("");
  free(ids.data);
}

int main(int count, char **arguments) {
  CHECK(count == 5 || count == 7);
  const struct spec *spec = read_spec(arguments[1]);
  const struct file *file = open_file(arguments[4]);
  struct ng_json_document job = ng_json_parse(file->data, file->size);
  struct toolchain toolchain = name_toolchain(choose_host().target, arguments[2], 0);
  check_toolchain(&toolchain, choose_host().target, arguments[2]);
  struct network *network =
      open_network(plan_to_train(spec, import_model(spec), CONTEXT, choose_host()), &toolchain,
                   arguments[3], (size_t)number(job.root, "rank"), 2);
  if (count == 7) {
    load_factors(network, open_file(arguments[5]));
    differentiate(network, ng_json_get(job.root, "examples"));
    write_factors(network, network->adapter.gradients, arguments[6]);
  } else {
    for (const struct ng_json *pair = ng_json_get(job.root, "pairs")->first; pair;
         pair = pair->next)
      print_ids(network, pair);
  }
  close_network(network);
  ng_json_free(&job);
  return 0;
}
