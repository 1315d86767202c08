/* Validates values as a tool's finished arguments are. Answers each line of standard input with
 * one:
 *
 *     A<schema>   compiles a tool's: "enforced", "checked" if values need that too, or the error
 *     S<schema>   takes any schema as if nothing of it were enforced: "checked"
 *     V<value>    the paths of what is reported within it, each quoted and followed by a space
 */
#include "../../runtime/grammar/dialect.h"
#include "../../runtime/grammar/grammar.h"

static void print_reported(const struct ng_buffer *offsets, struct ng_buffer *path,
                           const struct ng_json *value) {
  size_t length = path->size, index = 0;
  for (size_t i = 0; i < offsets->size / sizeof(size_t); i++)
    if (((const size_t *)offsets->data)[i] == value->offset) {
      struct ng_buffer quoted = {0};
      ng_json_quote(&quoted, path->data, length);
      printf("%s ", ng_buffer_text(&quoted, ""));
      free(quoted.data);
      break;
    }
  for (const struct ng_json *child = value->first; child; child = child->next) {
    ng_json_add_step(path, child, index++);
    print_reported(offsets, path, child);
    path->size = length;
  }
}

static void validate(const struct ng_rule *rule, const char *text, size_t size) {
  struct ng_json_document document = ng_json_parse(text, size);
  struct ng_buffer offsets = {0}, path = {0};
  ng_buffer_add(&path, "$");
  if (rule && document.root) {
    ng_find_invalid(rule, document.root, &offsets);
    print_reported(&offsets, &path, document.root);
  }
  puts(rule && document.root ? "" : "error");
  NG_FREE(offsets.data, path.data);
  ng_json_free(&document);
}

static const struct ng_rule *leave_unenforced(struct ng_arena *arena,
                                              const struct ng_json *schema) {
  struct ng_buffer text = {0};
  ng_json_write(&text, schema);
  const char *kept = ng_arena_keep(arena, &text);
  struct ng_rule *rule = ng_arena_alloc(arena, 1, sizeof *rule);
  if (rule)
    rule->unenforced = kept;
  return rule;
}

int main(void) {
  static char line[5 << 20];
  struct ng_arena arena = {0};
  const struct ng_rule *rule = NULL;
  while (fgets(line, sizeof line, stdin)) {
    size_t size = strcspn(line + 1, "\n");
    if (*line == 'V') {
      validate(rule, line + 1, size);
      continue;
    }
    ng_arena_free(&arena);
    struct ng_json_document document = ng_read_schema(&arena, line + 1, size);
    rule = NULL;
    if (document.root)
      rule = *line == 'A' ? ng_compile_schema(&arena, document.root, true)
                          : leave_unenforced(&arena, document.root);
    ng_json_free(&document);
    puts(!rule ? arena.error : rule->unenforced ? "checked" : "enforced");
  }
  ng_arena_free(&arena);
  return 0;
}
