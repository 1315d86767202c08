/* The interpreter of the language that template.h describes. Each file is cut into lines once, and
 * then run a line at a time; there is no syntax tree. `expansion->scope` holds the variables of the
 * file that is running, and its parents are the records of enclosing `$each` blocks and then the
 * generator's scope. */
#include "template.h"

#include <string.h>

enum { MOST_NESTED_INCLUDES = 32 };

struct template {
  const char *path;
  struct line {
    const char *text; /* after the indent */
    int indent;
  } * lines;
  size_t count;
};

struct expansion {
  template_loader *load;
  struct template **loaded;
  size_t loaded_count;
  size_t depth; /* of includes */
  struct scope scope;
  struct ng_buffer output;
  /* The last line ended in `$\`, so the next gets no indent. */
  bool running_on;
};

static const struct template *load_template(struct expansion *expansion, const char *path) {
  for (size_t i = 0; i < expansion->loaded_count; i++)
    if (equal(expansion->loaded[i]->path, path))
      return expansion->loaded[i];
  struct template *template = KEEP((struct template){.path = path});
  for (const char *at = expansion->load(path); *at;) {
    size_t indent = strspn(at, " "), size = strcspn(at, "\n");
    PUSH(template->lines, template->count) =
        (struct line){copy(at + indent, size - indent), (int)indent};
    at += size + (at[size] == '\n');
  }
  return PUSH(expansion->loaded, expansion->loaded_count) = template;
}

static struct cursor cursor_at(const struct expansion *expansion, const struct template *template,
                               size_t line) {
  return (struct cursor){template->lines[line].text, &expansion->scope, template->path, line + 1,
                         false};
}

static void expect_end(struct cursor *cursor) {
  if (cursor->at[strspn(cursor->at, " ")])
    fail_in_template(cursor, format("unexpected '%s'", cursor->at));
}

/* Returns the line of the next $elif, $else or $end of the block that opens or continues at
 * `line`. */
static size_t next_branch(const struct template *template, size_t line) {
  int depth = 0;
  for (size_t i = line + 1; i < template->count; i++) {
    const char *text = template->lines[i].text;
    if (*text != '$')
      continue;
    if (!depth && (equal(text, "$end") || equal(text, "$else") || starts_with(text, "$elif ")))
      return i;
    depth += starts_with(text, "$for ") + starts_with(text, "$each ") + starts_with(text, "$if ") -
             equal(text, "$end");
  }
  fail("%s:%zu: the block has no $end", template->path, line + 1);
}

static size_t find_end(const struct template *template, struct cursor *cursor) {
  expect_end(cursor);
  size_t end = next_branch(template, cursor->line - 1);
  if (!equal(template->lines[end].text, "$end"))
    fail_in_template(cursor, "a loop needs an $end");
  return end;
}

struct range {
  const char *name;
  int64_t from, to, step;
};

static struct range read_range(struct cursor *cursor) {
  struct range range = {read_name(cursor), .step = 1};
  expect(cursor, "in range(");
  range.to = evaluate_number(cursor);
  if (consume(cursor, ","))
    range.from = range.to, range.to = evaluate_number(cursor);
  if (consume(cursor, ",") && (range.step = evaluate_number(cursor)) < 1)
    fail_in_template(cursor, "a range needs a positive step");
  expect(cursor, ")");
  return range;
}

/* Writes the text as far as its last `${...}` or `$[...$]`, and leaves the cursor after that. */
static void fill_holes(struct expansion *expansion, struct cursor *cursor) {
  for (const char *hole = cursor->at; (hole = strchr(hole, '$')) && *++hole;) {
    if (*hole != '{' && *hole != '[')
      continue;
    append_bytes(&expansion->output, cursor->at, (size_t)(hole - 1 - cursor->at));
    cursor->at = hole + 1;
    if (*hole == '{') {
      append(&expansion->output, value_text(evaluate(cursor)));
      expect(cursor, "}");
    } else {
      struct range range = read_range(cursor);
      const char *separator = consume(cursor, "join") ? value_text(evaluate(cursor)) : "";
      expect(cursor, ": ");
      size_t size = strstr(cursor->at, "$]") ? (size_t)(strstr(cursor->at, "$]") - cursor->at) : 0;
      struct cursor item = *cursor;
      for (int64_t i = range.from; i < range.to; i += range.step) {
        set_number(&expansion->scope, range.name, i);
        append(&expansion->output, i > range.from ? separator : "");
        item.at = copy(cursor->at, size);
        fill_holes(expansion, &item);
        append(&expansion->output, item.at);
      }
      cursor->at += size;
      expect(cursor, "$]");
    }
    hole = cursor->at;
  }
}

static void write_line(struct expansion *expansion, struct cursor *cursor, int indent) {
  for (int i = 0; *cursor->at && !expansion->running_on && i < indent; i++)
    append(&expansion->output, " ");
  fill_holes(expansion, cursor);
  expansion->running_on = ends_with(cursor->at, "$\\");
  append_bytes(&expansion->output, cursor->at,
               strlen(cursor->at) - (expansion->running_on ? 2 : 0));
  if (!expansion->running_on)
    append(&expansion->output, "\n");
}

static void run(struct expansion *expansion, const struct template *template, size_t first,
                size_t end, int shift);

/* run_for, run_each and run_if each run one block, and return the line of its $end. */
static size_t run_for(struct expansion *expansion, const struct template *template,
                      struct cursor *cursor, int shift) {
  struct range range = read_range(cursor);
  size_t end = find_end(template, cursor);
  for (int64_t i = range.from; i < range.to; i += range.step) {
    set_number(&expansion->scope, range.name, i);
    run(expansion, template, cursor->line, end, shift - 2);
  }
  return end;
}

static size_t run_each(struct expansion *expansion, const struct template *template,
                       struct cursor *cursor, int shift) {
  const char *list = read_name(cursor);
  size_t end = find_end(template, cursor);
  for (int64_t i = 0; record_of(cursor, list, i); i++) {
    struct scope record = *record_of(cursor, list, i);
    record.parent = expansion->scope.parent;
    expansion->scope.parent = &record;
    run(expansion, template, cursor->line, end, shift - 2);
    expansion->scope.parent = record.parent;
  }
  return end;
}

static size_t run_if(struct expansion *expansion, const struct template *template, size_t line,
                     int shift) {
  for (bool done = false; !equal(template->lines[line].text, "$end");) {
    struct cursor cursor = cursor_at(expansion, template, line);
    size_t end = next_branch(template, line);
    if (!done) {
      done = !(consume(&cursor, "$if ") || consume(&cursor, "$elif ")) || evaluate_number(&cursor);
      consume(&cursor, "$else");
      expect_end(&cursor);
      if (done)
        run(expansion, template, line + 1, end, shift - 2);
    }
    line = end;
  }
  return line;
}

static void run_include(struct expansion *expansion, struct cursor *cursor, int indent) {
  const struct template *inner = load_template(expansion, value_text(evaluate(cursor)));
  struct scope own = expansion->scope, arguments = {.parent = own.parent};
  while (consume(cursor, ",")) {
    const char *name = read_name(cursor);
    set_value(&arguments, name, consume(cursor, "=") ? evaluate(cursor) : value_of(cursor, name));
  }
  expect_end(cursor);
  if (++expansion->depth > MOST_NESTED_INCLUDES)
    fail_in_template(cursor, "the includes form a cycle");
  expansion->scope = arguments;
  run(expansion, inner, 0, inner->count, indent);
  expansion->depth--;
  expansion->scope = own;
}

/* Runs the lines from `first` up to `end`. `shift` is added to each line's indent. */
static void run(struct expansion *expansion, const struct template *template, size_t first,
                size_t end, int shift) {
  for (size_t line = first; line < end; line++) {
    struct cursor cursor = cursor_at(expansion, template, line);
    int indent = template->lines[line].indent + shift;
    if (cursor.at[0] != '$' || strspn(cursor.at + 1, "{([")) {
      write_line(expansion, &cursor, indent);
    } else if (consume(&cursor, "$for ")) {
      line = run_for(expansion, template, &cursor, shift);
    } else if (consume(&cursor, "$each ")) {
      line = run_each(expansion, template, &cursor, shift);
    } else if (consume(&cursor, "$if ")) {
      line = run_if(expansion, template, line, shift);
    } else if (consume(&cursor, "$let ")) {
      const char *name = read_name(&cursor);
      expect(&cursor, "=");
      set_value(&expansion->scope, name, evaluate(&cursor));
      expect_end(&cursor);
    } else if (consume(&cursor, "$assert ")) {
      if (!evaluate_number(&cursor))
        fail_in_template(&cursor, format("failed: %s", template->lines[line].text));
      expect_end(&cursor);
    } else if (consume(&cursor, "$include ")) {
      run_include(expansion, &cursor, indent);
    } else if (!consume(&cursor, "$#")) {
      fail_in_template(&cursor, format("unexpected '%s'", cursor.at));
    }
  }
}

char *expand_template(const char *path, const struct scope *scope, template_loader *load) {
  struct expansion expansion = {.load = load, .scope = {.parent = scope}};
  const struct template *template = load_template(&expansion, path);
  run(&expansion, template, 0, template->count, 0);
  return finish(&expansion.output);
}
