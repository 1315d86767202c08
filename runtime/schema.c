/* Expands $ref, allOf, anyOf and oneOf into plain choices. Rules are queued, and made once for each
 * list of schemas, so a schema may refer to itself. */
#include "grammar.h"
#include "hash.h"

enum { BUCKETS = 64, MAX_PARTS = 128 };

struct ng_job {
  struct ng_rule rule;
  const struct ng_parts *parts;
  struct ng_job *next, *previous, *next_in_bucket;
};

/* What is still to be merged: one schema, it and its siblings, or one of a list. */
struct agenda {
  enum { ONE, ALL, ANY_OF, ONE_OF } kind;
  const struct ng_json *json;
  const struct agenda *next;
};

struct path {
  struct ng_rule *rule;
  const struct ng_parts *parts;
  const struct ng_branch *branch;
  size_t depth;
};

const struct ng_json *ng_keyword(struct ng_arena *arena, const struct ng_json *schema,
                                 const char *name, enum ng_json_type type) {
  static const char *const types[] = {"null",     "true or false", "a number",
                                      "a string", "an array",      "an object"};
  const struct ng_json *value = ng_spend(arena, schema->size) ? ng_json_get(schema, name) : NULL;
  return !value || value->type == type
             ? value
             : ng_refuse(arena, value, "%s must be %s", name, types[type]);
}

static bool same_parts(const struct ng_parts *a, const struct ng_parts *b) {
  for (; a && b && a->schema == b->schema; a = a->next)
    b = b->next;
  return !a && !b;
}

const struct ng_rule *ng_rule_for(struct ng_compiler *compiler, const struct ng_parts *parts) {
  struct ng_job **bucket =
                    &compiler->buckets[parts ? ng_mix(0, parts->schema->offset) % BUCKETS : 0],
                *job;
  for (job = *bucket; job && ng_spend(compiler->arena, 4); job = job->next_in_bucket)
    if (same_parts(job->parts, parts))
      return &job->rule;
  if (!(job = ng_take(compiler->arena, 1, sizeof *job)))
    return NULL;
  *job = (struct ng_job){.parts = parts, .previous = compiler->last, .next_in_bucket = *bucket};
  *(compiler->last ? &compiler->last->next : &compiler->first) = job;
  *bucket = compiler->last = job;
  return &job->rule;
}

/* Whether a step of a JSON Pointer, with its ~ and % escapes, names this child. */
static bool names(const char *step, const struct ng_json *child, size_t index) {
  if (!child->key)
    return *step >= '0' && *step <= '9' && strtoul(step, NULL, 10) == index;
  const char *key = child->key;
  for (; *step && *step != '/'; step++) {
    char byte = *step;
    if (byte == '~' && step[1]) {
      byte = *++step == '1' ? '/' : '~';
    } else if (byte == '%' && step[1] && step[2]) {
      byte = (char)strtoul((char[]){step[1], step[2], 0}, NULL, 16);
      step += 2;
    }
    if (!*key || *key++ != byte)
      return false;
  }
  return !*key;
}

/* Needle's package nests a Pydantic model with its $defs in a parameter, and leaves its references
 * as they were. So what the root lacks is looked for further in. */
static const struct ng_json *resolve(struct ng_arena *arena, const struct ng_json *root,
                                     const char *pointer) {
  const struct ng_json *found = root;
  for (const char *step = pointer; found && *step++; step += strcspn(step, "/")) {
    size_t index = 0;
    for (found = found->first; found && !names(step, found, index);)
      found = found->next, index++;
    ng_spend(arena, index + 1);
  }
  for (const struct ng_json *child = root ? root->first : NULL; !found && child && !*arena->error;
       child = child->next)
    found = resolve(arena, child, pointer);
  return found;
}

static const struct ng_json *referred(struct ng_compiler *compiler, const struct ng_json *schema) {
  const struct ng_json *reference = ng_keyword(compiler->arena, schema, "$ref", NG_JSON_STRING);
  if (!reference)
    return NULL;
  const char *text = reference->text;
  bool local = text[0] == '#' && (!text[1] || text[1] == '/');
  const struct ng_json *target = local ? resolve(compiler->arena, compiler->root, text + 1) : NULL;
  return target ? target
                : ng_refuse(compiler->arena, reference, "$ref %.60s is not in this schema", text);
}

static void refuse_unenforced(struct ng_arena *arena, const struct ng_json *schema) {
  static const char *const keywords[] = {"not",
                                         "if",
                                         "contains",
                                         "prefixItems",
                                         "patternProperties",
                                         "propertyNames",
                                         "dependentRequired",
                                         "dependentSchemas",
                                         "dependencies",
                                         "unevaluatedItems",
                                         "unevaluatedProperties",
                                         "$dynamicRef",
                                         "$recursiveRef"};
  for (size_t i = 0; i < sizeof keywords / sizeof *keywords && ng_spend(arena, schema->size); i++)
    if (ng_json_get(schema, keywords[i]))
      ng_refuse(arena, ng_json_get(schema, keywords[i]), "the keyword %s is not supported",
                keywords[i]);
}

static void expand(struct ng_compiler *compiler, struct path path, const struct agenda *agenda);

static void merge(struct ng_compiler *compiler, struct path path, const struct ng_json *schema,
                  const struct agenda *rest) {
  struct ng_arena *arena = compiler->arena;
  if (schema->type != NG_JSON_OBJECT && schema->type != NG_JSON_BOOLEAN)
    ng_refuse(arena, schema, "a schema must be an object, true or false");
  bool known = schema->type == NG_JSON_BOOLEAN;
  for (const struct ng_parts *part = path.parts; part; part = part->next)
    known |= part->schema == schema;
  if (known) {
    if (schema->type != NG_JSON_BOOLEAN || *schema->text == 't')
      expand(compiler, path, rest);
    return;
  }
  arena->place = *arena->error ? arena->place : schema->offset;
  refuse_unenforced(arena, schema);
  const struct ng_json *all = ng_keyword(arena, schema, "allOf", NG_JSON_ARRAY);
  struct agenda more[] = {{ONE_OF, ng_keyword(arena, schema, "oneOf", NG_JSON_ARRAY), NULL},
                          {ANY_OF, ng_keyword(arena, schema, "anyOf", NG_JSON_ARRAY), NULL},
                          {ALL, all ? all->first : NULL, NULL},
                          {ONE, referred(compiler, schema), NULL}};
  for (size_t i = 0; i < sizeof more / sizeof *more; i++)
    if (more[i].json) {
      more[i].next = rest;
      rest = &more[i];
    }
  struct ng_parts parts = {schema, path.parts};
  path.parts = &parts;
  expand(compiler, path, rest);
}

static void expand(struct ng_compiler *compiler, struct path path, const struct agenda *agenda) {
  if (path.depth++ > MAX_PARTS)
    ng_refuse(compiler->arena, NULL, "more than the limit of %d schemas apply to one value",
              MAX_PARTS);
  if (!ng_spend(compiler->arena, 64 + path.depth))
    return;
  if (!agenda) {
    for (struct ng_form *form = ng_make_forms(compiler, path.parts), *next; form; form = next) {
      next = form->next;
      form->branch = path.branch;
      form->next = path.rule->first;
      path.rule->first = form;
    }
  } else if (agenda->kind == ONE || agenda->kind == ALL) {
    struct agenda siblings = {ALL, agenda->json->next, agenda->next};
    merge(compiler, path, agenda->json,
          agenda->kind == ALL && siblings.json ? &siblings : agenda->next);
  } else {
    for (const struct ng_json *taken = agenda->json->first; taken; taken = taken->next) {
      struct path chosen = path;
      struct ng_branch *branch =
          agenda->kind == ONE_OF ? ng_take(compiler->arena, 1, sizeof *branch) : NULL;
      if (branch) {
        *branch = (struct ng_branch){agenda->json, taken, path.branch};
        chosen.branch = branch;
      }
      merge(compiler, chosen, taken, agenda->next);
    }
  }
}

static void run_job(struct ng_compiler *compiler, struct ng_job *job, const struct ng_parts *parts,
                    const struct agenda *agenda) {
  if (parts)
    run_job(compiler, job, parts->next, &(struct agenda){ONE, parts->schema, agenda});
  else
    expand(compiler, (struct path){.rule = &job->rule}, agenda);
}

/* Whether a finite value has this form, as far as that is known of its parts. */
static bool is_possible(struct ng_form *form) {
  size_t open = 0, required = 0;
  switch (form->type) {
  case NG_JSON_NUMBER:
    return ng_ranges_meet(form->range, form->range);
  case NG_JSON_STRING:
    return form->least <= form->most &&
           (!form->automaton ||
            (*form->automaton->distance != NG_NEVER && *form->automaton->distance <= form->most &&
             *form->automaton->longest >= form->least));
  case NG_JSON_ARRAY:
  case NG_JSON_OBJECT:
    form->barred = (struct ng_key_set){0};
    for (size_t key = 0; key < form->count; key++) {
      bool possible = form->literals[key].value->possible;
      if (!possible && ng_has_key(&form->required, key))
        return false;
      if (!possible)
        ng_add_key(&form->barred, key);
      open += possible;
      required += ng_has_key(&form->required, key);
    }
    return form->least <= form->most && required <= form->most &&
           (form->least <= open || (form->item && form->item->possible));
  default:
    return form->count;
  }
}

static void find_possible(struct ng_compiler *compiler) {
  for (bool changed = true; changed && !*compiler->arena->error;) {
    changed = false;
    for (struct ng_job *job = compiler->last; job; job = job->previous)
      for (struct ng_form *form = job->rule.first;
           form && ng_spend(compiler->arena, 64 + form->count); form = form->next)
        if (is_possible(form) && !form->possible)
          changed = job->rule.possible = form->possible = true;
  }
}

const struct ng_rule *ng_compile_schema(struct ng_arena *arena, const struct ng_json *schema,
                                        bool object) {
  static struct ng_json type = {NG_JSON_STRING, .text = "object", .size = 6, .key = "type",
                                .key_size = 4};
  static const struct ng_json an_object = {NG_JSON_OBJECT, .size = 1, .first = &type};
  struct ng_job *buckets[BUCKETS] = {0};
  struct ng_compiler compiler = {arena, schema, .buckets = buckets};
  struct ng_parts typed = {&an_object, NULL}, parts = {schema, object ? &typed : NULL};
  const struct ng_rule *rule = ng_rule_for(&compiler, &parts);
  for (struct ng_job *job = compiler.first; job && !*arena->error; job = job->next)
    run_job(&compiler, job, job->parts, NULL);
  find_possible(&compiler);
  for (struct ng_job *job = compiler.first; job && !*arena->error; job = job->next)
    ng_check_overlap(arena, &job->rule);
  if (!*arena->error && !rule->possible)
    ng_refuse(arena, schema, "no %s satisfies this schema", object ? "object" : "value");
  return *arena->error ? NULL : rule;
}
