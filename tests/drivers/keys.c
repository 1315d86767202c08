/* Prints the spec parser's table of keys, one to a line: the key's name, kind, range and choices.
 * test_install.py checks the JSON schema of specs and docs/spec.md against it. */
#include "../../generator/spec/spec.h"

int main(void) {
  for (const struct key_rule *rule = key_rules; rule < key_rules + KEY_COUNT; rule++) {
    static const char *const kinds[] = {
        [KIND_TEXT] = "text",   [KIND_WHOLE] = "integer",   [KIND_BYTES] = "bytes",
        [KIND_REAL] = "number", [KIND_BOOLEAN] = "boolean", [KIND_CHOICE] = "choice",
        [KIND_LIST] = "list",   [KIND_LAYERS] = "layers",   [KIND_MAP] = "object"};
    printf("%s %s %llu %llu", rule->name, kinds[rule->kind], (unsigned long long)rule->least,
           (unsigned long long)rule->most);
    for (const char *const *choice = rule->choices; choice && *choice; choice++)
      printf(" %s", *choice);
    putchar('\n');
  }
  return 0;
}
