/* Fuzzes the JSON parser and writer. A document that parses must be written as JSON that parses
 * too, and that is written the same way a second time. */
#include "../../runtime/json/json.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct ng_json_document first = ng_json_parse((const char *)data, size), second = {0};
  struct ng_buffer once = {0}, twice = {0};
  CHECK(first.root || first.error_offset <= size);
  if (first.root) {
    ng_json_write(&once, first.root);
    CHECK((second = ng_json_parse(once.data, once.size)).root);
    ng_json_write(&twice, second.root);
    CHECK(strcmp(once.data, twice.data) == 0 &&
          ng_json_hash(once.data, once.size) == ng_json_hash(twice.data, twice.size));
  }
  ng_json_free(&first);
  ng_json_free(&second);
  free(once.data);
  free(twice.data);
  return 0;
}
