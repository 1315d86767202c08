/* Tests the runtime's JSON parser: a document with every kind of value, each truncation of that
 * document, and the offset and message of the error for malformed texts. */
#include "../../runtime/json/json.h"
#include "../support/check.h"

#include <string.h>

static void check_refused(const char *text, size_t offset, const char *error) {
  struct ng_json_document document = ng_json_parse(text, strlen(text));
  CHECK(!document.root && document.error_offset == offset && strstr(document.error, error));
  ng_json_free(&document);
}

int main(void) {
  static const char good[] =
      "\xEF\xBB\xBF { \"a\" : [1,-0.5e+3,true,null,{}],\r\n\"s\":\"caf\\u00e9 "
      "\\ud83d\\ude00\\n\\/\"}";
  struct ng_json_document document = ng_json_parse(good, strlen(good));
  const struct ng_json *list = ng_json_get(document.root, "a");
  CHECK(list && list->size == 5 && strcmp(list->first->next->text, "-0.5e+3") == 0);
  CHECK(ng_json_is(ng_json_get(document.root, "s"), "caf\xC3\xA9 \xF0\x9F\x98\x80\n/"));
  CHECK(!ng_json_get(document.root, "b") && !ng_json_get(list, "a"));
  ng_json_free(&document);

  for (size_t size = 1; size < strlen(good); size++) {
    char *cut = memcpy(malloc(size), good, size); /* so that a sanitizer sees a read past it */
    document = ng_json_parse(cut, size);
    CHECK(!document.root);
    ng_json_free(&document);
    free(cut);
  }
  check_refused("[{\"name\":", 9, "ends too early");
  check_refused("[1,]", 3, "expected a JSON value");
  check_refused("[01]", 2, "expected ','");
  check_refused("[1.]", 3, "expected a JSON value");
  check_refused("{'a':1}", 1, "double quotes");
  check_refused("\"a\tb\"", 2, "control character");
  check_refused("\"\\ud800x\"", 7, "surrogate");
  check_refused("\"\xED\xA0\x80\"", 1, "UTF-8");
  check_refused("\"\xC0\x80\"", 1, "UTF-8");
  check_refused("1 2", 2, "more text");
  char deep[100] = {0};
  memset(deep, '[', sizeof deep - 1);
  check_refused(deep, NG_JSON_MAX_DEPTH + 1, "nested");
  return 0;
}
