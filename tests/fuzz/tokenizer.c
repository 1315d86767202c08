/* Fuzzes the importer of tokenizer.json. A tokenizer that it accepts must encode a sample text to
 * ids within the vocabulary. */
#include "../../generator/import/tokenizer/tokenizer.h"
#include "fuzz.h"

static void import_and_encode(const char *path) {
  encode_sample(
      import_tokenizer(read_json(open_file(path)), (struct node){0}, 400, &(struct tokens){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_generator("tokenizer.json", data, size, import_and_encode);
  return 0;
}
