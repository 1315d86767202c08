/* Evaluates a template by walking its syntax tree. As in Jinja, a loop's body and a macro each
 * have their own scope, as does transformers' `generation` block, but the branches of an `if` do
 * not. An error leaves by longjmp, and the rendering's memory is then freed with its arena. */
#include "jinja.h"

#include "../../../runtime/support/names.h"
#include "jinja_library.h"

#include <string.h>

enum { MAX_OUTPUT_BYTES = 256 << 10 };

enum flow { GOES_ON, BREAKS, CONTINUES };

static struct datum evaluate_jinja(struct jinja *jinja, struct items *scope,
                                   const struct syntax *syntax);
static enum flow run_statements(struct jinja *jinja, struct items *scope,
                                const struct syntax *statement);

static struct items *new_scope(struct jinja *jinja, struct items *outer) {
  struct items *scope = new_container(jinja, NAMESPACE).items;
  scope->outer = outer;
  return scope;
}

static struct datum look_up(struct jinja *jinja, const struct items *scope, const char *name) {
  if (ng_is_listed(name, "true True false False"))
    return truth(*name == 't' || *name == 'T');
  if (ng_is_listed(name, "none None"))
    return (struct datum){.type = NONE};
  for (; scope; scope = scope->outer) {
    const struct datum *found = find_member(jinja, scope, string_datum(name));
    if (found)
      return *found;
  }
  if (ng_is_listed(name, "varargs kwargs caller cycler joiner lipsum"))
    give_up(jinja, format("the variable %s", name));
  return (struct datum){*name && ng_is_listed(name, JINJA_FUNCTIONS) ? FUNCTION : UNDEFINED,
                        .text = name};
}

static struct datum read_number(struct jinja *jinja, const char *digits) {
  if (digits[strspn(digits, "0123456789")])
    give_up(jinja, format("the number %.30s", digits));
  return apply_filter(jinja, "int", string_datum(digits), &(struct items){0});
}

static struct datum evaluate_items(struct jinja *jinja, struct items *scope,
                                   const struct syntax *item) {
  struct datum list = new_container(jinja, LIST);
  for (; item; item = item->next) {
    add_item(jinja, list, evaluate_jinja(jinja, scope, item));
    if (item->keyword)
      list.items->at[list.items->count - 1].key = string_datum(item->keyword);
  }
  return list;
}

static struct datum evaluate_collection(struct jinja *jinja, struct items *scope,
                                        const struct syntax *syntax) {
  struct datum list = evaluate_items(jinja, scope, syntax->first);
  list.variety = syntax->kind == SYNTAX_TUPLE ? TUPLE : USUAL;
  if (syntax->kind != SYNTAX_MAPPING)
    return list;
  struct datum mapping = new_container(jinja, MAPPING);
  for (size_t i = 0; i < list.items->count; i += 2)
    put_member(jinja, mapping.items, list.items->at[i].value, list.items->at[i + 1].value);
  return mapping;
}

static struct datum capture(struct jinja *jinja, struct items *scope, const struct syntax *body) {
  struct text_start start = start_text(jinja);
  if (run_statements(jinja, scope, body) != GOES_ON)
    give_up(jinja, "break or continue outside a loop's own body");
  return end_text(jinja, start);
}

static struct datum call_macro(struct jinja *jinja, struct datum macro,
                               const struct items *arguments) {
  struct items *scope = new_scope(jinja, macro.items);
  size_t position = 0, used = 0;
  for (const struct syntax *parameter = macro.macro->second; parameter;
       parameter = parameter->next, position++) {
    struct datum name = string_datum(parameter->keyword);
    bool given = (position < arguments->count && !arguments->at[position].key.type) ||
                 find_member(jinja, arguments, name);
    put_member(jinja, scope, name,
               given ? argument(arguments, position, name.text)
                     : evaluate_jinja(jinja, scope, parameter));
    used += given;
  }
  if (used < arguments->count)
    give_up(jinja, "an argument that a macro does not take");
  return capture(jinja, scope, macro.macro->first);
}

static struct datum evaluate_call(struct jinja *jinja, struct items *scope,
                                  const struct syntax *syntax) {
  const struct syntax *callee = syntax->first;
  bool method = callee->kind == SYNTAX_MEMBER;
  struct datum self = evaluate_jinja(jinja, scope, method ? callee->first : callee);
  const struct items *arguments = evaluate_items(jinja, scope, syntax->second).items;
  if (method)
    return call_method(jinja, callee->text, self, arguments);
  if (self.type != FUNCTION)
    raise_error(jinja, "calling a value that is not a function");
  return self.macro ? call_macro(jinja, self, arguments)
                    : call_function(jinja, self.text, arguments);
}

/* Evaluates an expression whose operand `syntax->first` has already been evaluated to `first`. */
static struct datum evaluate_from(struct jinja *jinja, struct items *scope,
                                  const struct syntax *syntax, struct datum first) {
  const char *text = syntax->text;
  switch (syntax->kind) {
  case SYNTAX_MEMBER:
    return member_of(jinja, first, text);
  case SYNTAX_ITEM:
    return item_of(jinja, first, evaluate_jinja(jinja, scope, syntax->second));
  case SYNTAX_SLICE:
    return slice_of(jinja, first, evaluate_items(jinja, scope, syntax->second).items);
  case SYNTAX_FILTER:
    return apply_filter(jinja, text, first, evaluate_items(jinja, scope, syntax->second).items);
  case SYNTAX_TEST:
    return truth(passes_test(jinja, text, first, evaluate_jinja(jinja, scope, syntax->second)));
  case SYNTAX_NOT:
    return truth(!is_true(first));
  case SYNTAX_CHOICE:
    return evaluate_jinja(jinja, scope, is_true(first) ? syntax->second : syntax->third);
  default:
    break;
  }
  if (!equal(text, "and") && !equal(text, "or"))
    return operate(jinja, text, first, evaluate_jinja(jinja, scope, syntax->second));
  return is_true(first) == equal(text, "or") ? first : evaluate_jinja(jinja, scope, syntax->second);
}

static struct datum evaluate_kind(struct jinja *jinja, struct items *scope,
                                  const struct syntax *syntax) {
  switch (syntax->kind) {
  case SYNTAX_STRING:
    return string_datum(syntax->text);
  case SYNTAX_NUMBER:
    return read_number(jinja, syntax->text);
  case SYNTAX_NAME:
    return look_up(jinja, scope, syntax->text);
  case SYNTAX_LIST:
  case SYNTAX_TUPLE:
  case SYNTAX_MAPPING:
    return evaluate_collection(jinja, scope, syntax);
  case SYNTAX_CALL:
    return evaluate_call(jinja, scope, syntax);
  case SYNTAX_CAPTURE:
    return capture(jinja, new_scope(jinja, scope), syntax->first);
  default:
    return evaluate_from(jinja, scope, syntax, evaluate_jinja(jinja, scope, syntax->first));
  }
}

/* An expression that is left out is undefined. */
static struct datum evaluate_jinja(struct jinja *jinja, struct items *scope,
                                   const struct syntax *syntax) {
  if (!syntax)
    return (struct datum){0};
  jinja->line = syntax->line;
  go_deeper(jinja);
  struct datum datum = evaluate_kind(jinja, scope, syntax);
  jinja->depth--;
  return datum;
}

static void assign(struct jinja *jinja, struct items *scope, const struct syntax *target,
                   struct datum value) {
  if (target->kind == SYNTAX_NAME) {
    put_member(jinja, scope, string_datum(target->text), value);
    return;
  }
  if (target->kind == SYNTAX_MEMBER) {
    struct datum space = evaluate_jinja(jinja, scope, target->first);
    if (space.type != NAMESPACE)
      raise_error(jinja, "setting an attribute of a value that is not a namespace");
    put_member(jinja, space.items, string_datum(target->text), value);
    return;
  }
  const struct items *items = as_list(jinja, value).items;
  const struct syntax *part = target->first;
  size_t count = 0;
  for (; target->kind == SYNTAX_TUPLE && part && count < items->count; part = part->next)
    assign(jinja, scope, part, items->at[count++].value);
  if (target->kind != SYNTAX_TUPLE || part || count < items->count)
    give_up(jinja, "this kind of assignment");
}

/* Makes Jinja's `loop` variable for one iteration. */
static struct datum loop_variable(struct jinja *jinja, const struct items *items, size_t index) {
  int64_t done = (int64_t)index, left = (int64_t)(items->count - index - 1);
  const struct {
    const char *name;
    struct datum value;
  } facts[] = {{"first", truth(!done)},
               {"last", truth(!left)},
               {"index0", integer(done)},
               {"index", integer(done + 1)},
               {"revindex0", integer(left)},
               {"revindex", integer(left + 1)},
               {"length", integer(done + left + 1)},
               {"previtem", done ? items->at[index - 1].value : (struct datum){0}},
               {"nextitem", left ? items->at[index + 1].value : (struct datum){0}}};
  struct datum loop = new_container(jinja, NAMESPACE);
  for (size_t i = 0; i < COUNT(facts); i++)
    put_member(jinja, loop.items, string_datum(facts[i].name), facts[i].value);
  return loop;
}

static const struct items *items_of_loop(struct jinja *jinja, struct items *scope,
                                         const struct syntax *loop) {
  const struct items *all = as_list(jinja, evaluate_jinja(jinja, scope, loop->first)).items;
  if (!loop->second)
    return all;
  struct datum kept = new_container(jinja, LIST);
  struct items *inner = new_scope(jinja, scope);
  for (size_t i = 0; i < all->count; i++) {
    assign(jinja, inner, loop->target, all->at[i].value);
    if (is_true(evaluate_jinja(jinja, inner, loop->second)))
      add_item(jinja, kept, all->at[i].value);
  }
  return kept.items;
}

/* As in Jinja, the `else` block runs unless some iteration reaches the end of the body. */
static enum flow run_for(struct jinja *jinja, struct items *scope, const struct syntax *loop) {
  const struct items *items = items_of_loop(jinja, scope, loop);
  enum flow flow = GOES_ON;
  bool completed = false;
  for (size_t i = 0; i < items->count && flow != BREAKS; i++) {
    struct items *inner = new_scope(jinja, scope);
    put_member(jinja, inner, string_datum("loop"), loop_variable(jinja, items, i));
    assign(jinja, inner, loop->target, items->at[i].value);
    flow = run_statements(jinja, inner, loop->third);
    completed |= flow == GOES_ON;
  }
  return completed ? GOES_ON : run_statements(jinja, new_scope(jinja, scope), loop->otherwise);
}

static enum flow run_statement(struct jinja *jinja, struct items *scope,
                               const struct syntax *statement) {
  switch (statement->kind) {
  case SYNTAX_IF:
    return run_statements(jinja, scope,
                          is_true(evaluate_jinja(jinja, scope, statement->first))
                              ? statement->second
                              : statement->third);
  case SYNTAX_FOR:
    return run_for(jinja, scope, statement);
  case SYNTAX_BREAK:
    return BREAKS;
  case SYNTAX_CONTINUE:
    return CONTINUES;
  case SYNTAX_SET:
    assign(jinja, scope, statement->target, evaluate_jinja(jinja, scope, statement->first));
    break;
  case SYNTAX_MACRO:
    put_member(jinja, scope, string_datum(statement->text),
               (struct datum){FUNCTION, .items = scope, .macro = statement});
    break;
  case SYNTAX_SCOPE:
    write_datum(jinja, capture(jinja, new_scope(jinja, scope), statement->first));
    break;
  default:
    write_datum(jinja, evaluate_jinja(jinja, scope, statement->first));
  }
  return GOES_ON;
}

static enum flow run_statements(struct jinja *jinja, struct items *scope,
                                const struct syntax *statement) {
  enum flow flow = GOES_ON;
  go_deeper(jinja);
  for (; statement && flow == GOES_ON; statement = statement->next) {
    spend_on_jinja(jinja, 1);
    flow = run_statement(jinja, scope, statement);
  }
  jinja->depth--;
  return flow;
}

static struct datum datum_of(struct jinja *jinja, const struct ng_json *json) {
  if (json->type == NG_JSON_STRING)
    return (struct datum){
        STRING, .text = json->text,
        .from_message = json->key && ng_is_listed(json->key, "content reasoning_content thinking")};
  if (json->type == NG_JSON_NUMBER)
    return integer(strtol(json->text, NULL, 10));
  if (json->type < NG_JSON_NUMBER)
    return json->type == NG_JSON_NULL ? (struct datum){.type = NONE} : truth(ng_json_is_true(json));
  struct datum container = new_container(jinja, json->type == NG_JSON_ARRAY ? LIST : MAPPING);
  NG_EACH_JSON(child, json)
    if (child->key)
      put_member(jinja, container.items, string_datum(child->key), datum_of(jinja, child));
    else
      add_item(jinja, container, datum_of(jinja, child));
  return container;
}

static struct rendering attempt(struct jinja *jinja, const struct ng_json *variables) {
  if (setjmp(jinja->exit))
    return jinja->failure;
  struct items *scope = datum_of(jinja, variables).items;
  const char *text = capture(jinja, scope, jinja->program->syntax).text;
  if (strlen(text) > MAX_OUTPUT_BYTES)
    give_up(jinja, "more than 256 KiB of output");
  return (struct rendering){.text = format("%s", text)};
}

struct rendering render_jinja(struct program *program, const struct ng_json *variables) {
  struct jinja jinja = {.program = program, .line = 1};
  struct rendering rendering = attempt(&jinja, variables);
  ng_arena_free(&jinja.arena);
  free(jinja.output.data);
  return rendering;
}
