/* Drives the grammar from lines of standard input, and answers each with a line:
 *
 *     S<schema>   "ok", or the error
 *     A<schema>   the same, for a tool's arguments
 *     L<tools>    the tools as a prompt shows them, or the error
 *     T<text>     1 if the schema's grammar accepts it, else 0
 *     G<seed>     a random text of the grammar; "long" if it has not ended, "stuck" at a dead end
 */
#include "../../runtime/grammar/dialect.h"
#include "../../runtime/grammar/matcher.h"
#include "../../runtime/prompt/tools.h"
#include "../../runtime/support/hash.h"

static bool take_random(struct ng_matcher *matcher, uint64_t *seed) {
  static const char closers[] = "\"]}";
  *seed = ng_mix(*seed, 1);
  if (*seed % 4 == 0 && ng_matcher_take(matcher, &closers[*seed / 4 % 3], 1))
    return true;
  for (uint64_t i = 0; i < 256; i++)
    if (ng_matcher_take(matcher, &(char){(char)((*seed >> 8) + i * (*seed >> 16 | 1))}, 1))
      return true;
  return false;
}

static void generate(struct ng_matcher *matcher, uint64_t seed) {
  bool moved = true;
  while (moved && matcher->now.text < 2000 && !(ng_matcher_is_whole(matcher) && seed % 3 == 0))
    moved = take_random(matcher, &seed);
  if (ng_matcher_is_whole(matcher))
    printf("%.*s\n", (int)matcher->now.text, (const char *)matcher->text.data);
  else
    puts(moved ? "long" : "stuck");
}

static void show_tools(const char *text, size_t size) {
  struct ng_toolset set = {0};
  bool read = ng_read_tools(&set, text, size, (struct ng_call_style){0});
  for (size_t i = 0; read && i < set.count; i++)
    fputs(set.tools[i].text, stdout);
  puts(set.arena.error);
  ng_arena_free(&set.arena);
}

int main(void) {
  static char line[5 << 20];
  struct ng_arena arena = {0};
  struct ng_matcher matcher = {0};
  const struct ng_rule *rule = NULL;
  while (fgets(line, sizeof line, stdin)) {
    size_t size = strcspn(line + 1, "\n");
    ng_matcher_start(&matcher, rule);
    if (*line == 'L') {
      show_tools(line + 1, size);
    } else if (*line == 'S' || *line == 'A') {
      ng_arena_free(&arena);
      struct ng_json_document document = ng_read_schema(&arena, line + 1, size);
      rule = document.root ? ng_compile_schema(&arena, document.root, *line == 'A') : NULL;
      ng_json_free(&document);
      puts(rule ? "ok" : arena.error);
    } else if (rule && *line == 'G') {
      generate(&matcher, ng_hash(0, line, size + 1));
    } else {
      matcher.lenient = true;
      printf("%d\n",
             rule && ng_matcher_take(&matcher, line + 1, size) && ng_matcher_is_whole(&matcher));
    }
  }
  ng_arena_free(&arena);
  ng_matcher_free(&matcher);
  return 0;
}
