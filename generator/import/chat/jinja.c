/* Cuts a template into text and tags, and runs its statements. A branch that is not taken is run
 * too, with no effect, which is how its end is found. */
#include "jinja.h"

#include "jinja_expression.h"

#include <string.h>

#define SPACE " \t\n"

/* Text, or the inside of a tag. */
struct piece {
  char kind; /* 0 for text; else the second character of the tag */
  const char *text;
};

struct program {
  struct piece *pieces;
  size_t count, next;
  struct ng_buffer output;
  struct jinja jinja;
};

static const char *find_close(struct jinja *jinja, const char *at, char kind) {
  const char close[] = {(char)(kind == '{' ? '}' : kind), '}', 0};
  for (char quote = 0; *at; at++) {
    if (!quote && starts_with(at, close))
      return at;
    if (quote && *at == '\\' && at[1])
      at++;
    else if (kind != '#' && (quote ? *at == quote : *at == '"' || *at == '\''))
      quote = (char)(quote ? 0 : *at);
  }
  give_up(jinja, "a tag that is not closed");
}

/* transformers sets trim_blocks and lstrip_blocks: a statement takes the white space that indents
 * it, and the newline after it. */
static void cut_into_pieces(struct program *program, const char *start) {
  for (const char *at = start; *at;) {
    const char *tag = at, *end = NULL;
    while (*tag && !(*tag == '{' && tag[1] && strchr("{%#", tag[1])))
      tag++;
    bool trims = *tag && tag[2] == '-', keeps = *tag && tag[2] == '+';
    for (end = tag; *tag && end > at && strchr(trims ? SPACE : " \t", end[-1]);)
      end--;
    if (*tag && !trims && (keeps || tag[1] == '{' || (end > start && end[-1] != '\n')))
      end = tag;
    PUSH(program->pieces, program->count) = (struct piece){0, copy(at, (size_t)(end - at))};
    if (!*tag)
      return;
    const char *inside = tag + 2 + (trims || keeps),
               *close = find_close(&program->jinja, inside, tag[1]);
    trims = close > inside && close[-1] == '-';
    if (tag[1] != '#')
      PUSH(program->pieces, program->count) =
          (struct piece){tag[1], copy(inside, (size_t)(close - inside) - trims)};
    at = close + 2;
    at += trims ? strspn(at, SPACE) : tag[1] != '{' && *at == '\n';
  }
}

static struct datum evaluate_rest(struct jinja *jinja) {
  struct datum datum = evaluate_jinja(jinja);
  if (jinja->at[strspn(jinja->at, SPACE)])
    give_up(jinja, format("'%.20s'", jinja->at));
  return datum;
}

static const char *run_block(struct program *program, bool live);

static void run_if(struct program *program, bool live) {
  const char *keyword = "elif";
  for (bool done = !live; !equal(keyword, "endif");) {
    if (!equal(keyword, "elif") && !equal(keyword, "else"))
      give_up(&program->jinja, "an if without its endif");
    bool taken = !done && (equal(keyword, "else") || is_true(evaluate_rest(&program->jinja)));
    keyword = run_block(program, taken);
    done |= taken;
  }
}

static void run_for(struct program *program, bool live) {
  struct jinja *jinja = &program->jinja;
  struct binding *outer = jinja->variables;
  struct datum list = new_container(LIST);
  const char *name = take_name(jinja);
  size_t body = program->next;
  if (live) {
    need_symbol(jinja, "in");
    if ((list = evaluate_rest(jinja)).type != LIST)
      give_up(jinja, "a loop over what is no list");
  }
  int64_t index = 0, length = length_of(list);
  for (const struct binding *item = *list.first; item;
       item = item->next, index++, program->next = body) {
    struct datum loop = new_container(MAPPING);
    put_member(loop, "first", (struct datum){BOOLEAN, .number = !index});
    put_member(loop, "last", (struct datum){BOOLEAN, .number = !item->next});
    put_member(loop, "index0", (struct datum){INTEGER, .number = index});
    put_member(loop, "index", (struct datum){INTEGER, .number = index + 1});
    put_member(loop, "length", (struct datum){INTEGER, .number = length});
    spend_on_jinja(jinja, TURN_WORK);
    jinja->variables = bind_name(name, item->datum, bind_name("loop", loop, outer));
    run_block(program, true);
  }
  jinja->variables = outer;
  if (!equal(run_block(program, false), "endfor"))
    give_up(jinja, "a for without its endfor");
}

static void run_set(struct jinja *jinja) {
  const char *name = take_name(jinja), *member = take_symbol(jinja, ".") ? take_name(jinja) : NULL;
  need_symbol(jinja, "=");
  struct datum datum = evaluate_rest(jinja);
  if (!member) {
    jinja->variables = bind_name(name, datum, jinja->variables);
    return;
  }
  jinja->at = name;
  struct datum space = evaluate_rest(jinja);
  if (space.type != MAPPING)
    give_up(jinja, "setting a member of what is no namespace");
  put_member(space, member, datum);
}

static const char *text_of(struct jinja *jinja, struct piece piece) {
  return piece.kind ? as_string(jinja, evaluate_rest(jinja)).text : piece.text;
}

/* Returns the keyword that ends the block, or "" at the end of the template. */
static const char *run_block(struct program *program, bool live) {
  struct jinja *jinja = &program->jinja;
  const char *keyword = "";
  for (jinja->depth++; program->next < program->count; keyword = "") {
    struct piece piece = program->pieces[program->next++];
    spend_on_jinja(jinja, 1 + strlen(jinja->at = piece.text));
    if (piece.kind != '%') {
      const char *text = live ? text_of(jinja, piece) : "";
      spend_on_jinja(jinja, strlen(text));
      append(&program->output, text);
      continue;
    }
    keyword = take_name(jinja);
    if (equal(keyword, "if")) {
      run_if(program, live);
    } else if (equal(keyword, "for")) {
      run_for(program, live);
    } else if (strstr(" elif else endif endfor ", format(" %s ", keyword))) {
      break;
    } else if (live && equal(keyword, "set")) {
      run_set(jinja);
    } else if (live && !ends_with(keyword, "generation")) {
      give_up(jinja, format("the statement %.30s", keyword));
    }
  }
  jinja->depth--;
  return keyword;
}

struct rendering render_jinja(const char *template, struct binding *variables) {
  struct program *program = allocate(1, sizeof *program);
  char *text = replace_all(template, "\r\n", "\n");
  if (ends_with(text, "\n"))
    text[strlen(text) - 1] = 0;
  program->jinja.variables = variables;
  if (setjmp(program->jinja.exit)) {
    finish(&program->output);
    return (struct rendering){NULL, program->jinja.problem};
  }
  cut_into_pieces(program, text);
  if (*run_block(program, true))
    give_up(&program->jinja, "an end without its start");
  return (struct rendering){finish(&program->output), NULL};
}
