/* The driver of the schema compiler: ng_compile_schema, and the expansion of the keywords that
 * combine schemas.
 *
 * Each distinct conjunction of schemas becomes one job in a queue, and gives one rule. Because a
 * rule's address is known before it is compiled, a schema may refer to itself. A job is expanded by
 * a depth-first search: allOf and $ref add schemas to the conjunction, while anyOf and oneOf fork
 * the search. At each leaf of the search, alternatives.c turns the conjunction into alternatives of
 * the rule.
 *
 * When the queue is empty, a fixed-point iteration finds which rules have any finite value. If
 * overlap.c then finds oneOf branches that are not exclusive, everything is compiled again with
 * negations added. */
#include "../support/hash.h"
#include "../support/names.h"
#include "compiler.h"

/* The depth limit of the search, which bounds the stack. */
enum { MAX_PARTS = 128 };

/* One conjunction of schemas, and the rule that is compiled for it. */
struct ng_job {
  struct ng_rule rule;
  size_t alternative_count; /* the number of alternatives in the rule so far */
  const struct ng_parts *parts;
  const struct ng_json *property; /* the member of `properties` that this is the rule of */
  struct ng_job *next, *previous, *next_in_bucket;
};

/* A linked list of what the search has yet to merge into the conjunction. By its kind, an entry
 * stands for:
 *
 *  - ONE: the schema `json`.
 *  - ALL: `json` and its later siblings, which are the rest of an allOf.
 *  - ANY_OF or ONE_OF: one of the schemas in the array `json`.
 *  - PARTS: every schema in `parts`.
 *  - CONFLICTS: the negation of each branch that conflicts with the oneOf branch `json`, among the
 *    entries from `conflicts` on. */
struct agenda {
  enum { ONE, ALL, ANY_OF, ONE_OF, PARTS, CONFLICTS } kind;
  const struct ng_json *json;
  const struct ng_parts *owner;
  const struct agenda *next;
  const struct ng_parts *parts;
  const struct ng_conflict *conflicts;
};

/* What the search has collected on its way from the job to the current point. */
struct path {
  struct ng_job *job;
  const struct ng_parts *parts;
  const struct ng_branch *branch;
  size_t depth;
};

const struct ng_json *ng_keyword(struct ng_arena *arena, const struct ng_json *schema,
                                 const char *name, enum ng_json_type type) {
  static const char *const types[] = {"null",     "true or false", "a number",
                                      "a string", "an array",      "an object"};
  const struct ng_json *value =
      ng_arena_spend(arena, schema->size) ? ng_json_get(schema, name) : NULL;
  return !value || value->type == type
             ? value
             : ng_schema_error(arena, value, "%s must be %s", name, types[type]);
}

const struct ng_parts *ng_prepend_part(struct ng_arena *arena, const struct ng_json *schema,
                                       const struct ng_parts *rest) {
  struct ng_parts *parts = schema ? ng_arena_alloc(arena, 1, sizeof *parts) : NULL;
  if (!parts)
    return rest;
  *parts = (struct ng_parts){.schema = schema, .next = rest};
  return parts;
}

static bool same_parts(const struct ng_parts *a, const struct ng_parts *b) {
  for (; a && b && ng_same_schema(a->schema, b->schema); a = a->next)
    b = b->next;
  return !a && !b;
}

/* Returns the job for a conjunction, which is queued if it is new. Returns NULL on an error. */
static struct ng_job *job_for(struct ng_compiler *compiler, const struct ng_parts *parts) {
  size_t hash = parts ? ng_mix(0, parts->schema->offset) % NG_BUCKETS : 0;
  struct ng_job **bucket = &compiler->buckets[hash], *job;
  for (job = *bucket; job && ng_arena_spend(compiler->arena, 4); job = job->next_in_bucket)
    if (same_parts(job->parts, parts))
      return job;
  if (!(job = ng_arena_alloc(compiler->arena, 1, sizeof *job)))
    return NULL;
  *job = (struct ng_job){.parts = parts, .previous = compiler->last, .next_in_bucket = *bucket};
  *(compiler->last ? &compiler->last->next : &compiler->first) = job;
  *bucket = compiler->last = job;
  return job;
}

const struct ng_rule *ng_rule_for(struct ng_compiler *compiler, const struct ng_parts *parts) {
  struct ng_job *job = job_for(compiler, parts);
  return job ? &job->rule : NULL;
}

void ng_expect_values(struct ng_compiler *compiler, const struct ng_json *property) {
  struct ng_job *job = job_for(compiler, ng_prepend_part(compiler->arena, property, NULL));
  if (job)
    job->property = property;
}

bool ng_check_schema(struct ng_compiler *compiler, const struct ng_json *schema) {
  struct ng_arena *arena = compiler->arena;
  if (schema->type != NG_JSON_OBJECT && schema->type != NG_JSON_BOOLEAN)
    ng_schema_error(arena, schema, "a schema must be an object, true or false");
  for (const struct ng_json *member = schema->first; member && ng_arena_spend(arena, 16);
       member = member->next)
    if (ng_is_listed(member->key, "contains $dynamicRef $recursiveRef")) {
      if (!compiler->tolerant)
        ng_schema_unsupported(arena, member, "the keyword %s is not supported", member->key);
      return compiler->relaxed = true;
    }
  return false;
}

static void expand(struct ng_compiler *compiler, struct path path, const struct agenda *agenda);

static bool is_merged(const struct path *path, const struct ng_json *schema) {
  NG_EACH(part, path->parts)
  if (ng_same_schema(part->schema, schema))
    return true;
  return false;
}

/* Adds one schema to the conjunction, puts its subschemas on the agenda before `rest`, and
 * continues the search. The schema `false` ends this path of the search with no alternative. */
static void merge(struct ng_compiler *compiler, struct path path, const struct ng_json *schema,
                  const struct ng_parts *owner, const struct agenda *rest) {
  struct ng_arena *arena = compiler->arena;
  if (ng_json_is_false(schema))
    return;
  if (!schema || ng_json_is_true(schema) || is_merged(&path, schema)) {
    expand(compiler, path, rest);
    return;
  }
  if (!*arena->error)
    arena->offset = schema->offset;
  ng_check_schema(compiler, schema);
  if (ng_json_is_true(ng_json_get(schema, "nullable"))) /* OpenAPI's way to allow null */
    merge(compiler, path, ng_of_type(arena, "null"), owner, rest);
  struct ng_parts part = {schema, path.parts, owner};
  const struct ng_json *all = ng_keyword(arena, schema, "allOf", NG_JSON_ARRAY);
  struct agenda more[] = {
      {ONE, ng_negation(compiler, ng_json_get(schema, "not")), .owner = NULL},
      {ONE, ng_conditions(compiler, schema), .owner = &part},
      {ONE_OF, ng_keyword(arena, schema, "oneOf", NG_JSON_ARRAY), .owner = &part},
      {ANY_OF, ng_keyword(arena, schema, "anyOf", NG_JSON_ARRAY), .owner = &part},
      {ALL, ng_first(all), .owner = &part},
      {ONE, ng_referred(compiler, schema), .owner = &part}};
  for (size_t i = 0; i < sizeof more / sizeof *more; i++)
    if (more[i].json) {
      more[i].next = rest;
      rest = &more[i];
    }
  path.parts = &part;
  expand(compiler, path, rest);
}

/* Handles a leaf of the search, by adding the conjunction's alternatives to the job's rule. */
static void add_alternatives(struct ng_compiler *compiler, const struct path *path) {
  for (struct ng_alternative *alternative = ng_make_alternatives(compiler, path->parts), *next;
       alternative; alternative = next) {
    next = alternative->next;
    alternative->branch = path->branch;
    alternative->next = path->job->rule.first;
    path->job->rule.first = alternative;
    if (++path->job->alternative_count > NG_MAX_ALTERNATIVES)
      ng_schema_unsupported(compiler->arena, NULL,
                            "a value has more than the limit of %d alternatives",
                            NG_MAX_ALTERNATIVES);
  }
}

/* Continues the search with one branch of a oneOf, and then with the negations of the branches that
 * are known to conflict with that one. */
static void take_branch(struct ng_compiler *compiler, struct path path, const struct agenda *agenda,
                        const struct ng_json *taken) {
  struct ng_branch *branch = ng_arena_alloc(compiler->arena, 1, sizeof *branch);
  if (!branch)
    return;
  *branch = (struct ng_branch){agenda->json, taken, path.branch};
  path.branch = branch;
  merge(compiler, path, taken, agenda->owner,
        &(struct agenda){CONFLICTS, taken, .next = agenda->next, .conflicts = compiler->conflicts});
}

/* Handles a CONFLICTS entry: merges the next negation that it calls for, if one is left. */
static void exclude_next(struct ng_compiler *compiler, struct path path, struct agenda later) {
  const struct ng_conflict *conflict = later.conflicts;
  while (conflict && conflict->taken != later.json && ng_arena_spend(compiler->arena, 1))
    conflict = conflict->next;
  later.conflicts = conflict ? conflict->next : NULL;
  if (conflict)
    merge(compiler, path, ng_negation(compiler, conflict->other), NULL, &later);
  else
    expand(compiler, path, later.next);
}

/* Continues the search with the first entry of the agenda. */
static void expand(struct ng_compiler *compiler, struct path path, const struct agenda *agenda) {
  if (path.depth++ > MAX_PARTS)
    ng_schema_unsupported(compiler->arena, NULL,
                          "more than the limit of %d schemas apply to one value", MAX_PARTS);
  if (!ng_arena_spend(compiler->arena, 64 + path.depth))
    return;
  if (!agenda) {
    add_alternatives(compiler, &path);
    return;
  }
  struct agenda later = *agenda;
  switch (agenda->kind) {
  case ONE:
    merge(compiler, path, agenda->json, agenda->owner, agenda->next);
    break;
  case ALL:
    later.json = agenda->json->next;
    merge(compiler, path, agenda->json, agenda->owner, later.json ? &later : agenda->next);
    break;
  case PARTS:
    later.parts = agenda->parts->next;
    merge(compiler, path, agenda->parts->schema, NULL, later.parts ? &later : NULL);
    break;
  case ANY_OF:
    NG_EACH_JSON(taken, agenda->json)
      merge(compiler, path, taken, agenda->owner, agenda->next);
    break;
  case ONE_OF:
    NG_EACH_JSON(taken, agenda->json)
      take_branch(compiler, path, agenda, taken);
    break;
  case CONFLICTS:
    exclude_next(compiler, path, later);
  }
}

/* Returns whether a declared key satisfies the rule of propertyNames. */
static bool is_name(const struct ng_rule *names, const struct ng_literal *key) {
  for (const struct ng_alternative *alternative = names->first; alternative;
       alternative = alternative->next)
    if (alternative->type == NG_JSON_NULL
            ? ng_find_literal(alternative, key->text) != NULL
            : ng_alternative_allows(alternative, key->json) &&
                  !ng_is_excepted(alternative, key->text, strlen(key->text)))
      return true;
  return false;
}

/* Returns whether an object can have all of its required keys and a permitted number of members.
 * Also sets `barred` to the optional keys that cannot be written. */
static bool is_possible_object(struct ng_alternative *alternative) {
  size_t open = 0, required = 0;
  alternative->barred = (struct ng_key_set){0};
  for (size_t key = 0; key < alternative->count; key++) {
    const struct ng_literal *literal = &alternative->literals[key];
    bool possible =
        literal->value->possible && (!alternative->names || is_name(alternative->names, literal));
    if (!possible && ng_has_key(&alternative->required, key))
      return false;
    if (!possible)
      ng_add_key(&alternative->barred, key);
    open += possible;
    required += ng_has_key(&alternative->required, key);
  }
  for (const struct ng_extra_members *others = alternative->others; others; others = others->next)
    if (others->key->possible && others->value->possible)
      open = SIZE_MAX;
  return required <= alternative->most && alternative->least <= open;
}

/* Returns whether some finite value matches the alternative, given the rules that are known to be
 * possible so far. */
static bool is_possible(struct ng_alternative *alternative) {
  const struct ng_dfa *dfa = alternative->dfa;
  if (alternative->inexpressible || alternative->least > alternative->most)
    return false;
  switch (alternative->type) {
  case NG_JSON_NUMBER:
    return !ng_range_is_empty(alternative->range);
  case NG_JSON_STRING:
    return !dfa || (*dfa->distance != NG_UNREACHABLE && *dfa->distance <= alternative->most &&
                    *dfa->longest >= alternative->least);
  case NG_JSON_ARRAY:
    for (size_t i = 0; i < alternative->least && i <= alternative->prefix_count; i++)
      if (!ng_item_rule(alternative, i)->possible)
        return false;
    return true;
  case NG_JSON_OBJECT:
    return is_possible_object(alternative);
  default:
    return alternative->count;
  }
}

/* Marks the possible rules and alternatives, by iterating to the least fixed point. A rule that
 * requires itself without end, such as an object with a required child of its own kind, stays
 * impossible. */
static void find_possible(struct ng_compiler *compiler) {
  for (bool changed = true; changed && !*compiler->arena->error;) {
    changed = false;
    for (struct ng_job *job = compiler->last; job; job = job->previous)
      for (struct ng_alternative *alternative = job->rule.first;
           alternative && ng_arena_spend(compiler->arena, 64 + alternative->count);
           alternative = alternative->next)
        if (is_possible(alternative) && !alternative->possible)
          changed = job->rule.possible = alternative->possible = true;
  }
}

static void expand_parts(struct ng_compiler *compiler, struct ng_job *job,
                         const struct ng_parts *parts) {
  job->rule.first = NULL;
  job->alternative_count = 0;
  expand(compiler, (struct path){.job = job},
         parts ? &(struct agenda){PARTS, .parts = parts} : NULL);
}

/* Expands a job of a tool's schema. If its schemas cannot be enforced, the value is constrained
 * only by its `type`, so that the values around it are still constrained in full. */
static void expand_tolerantly(struct ng_compiler *compiler, struct ng_job *job) {
  struct ng_arena *arena = compiler->arena;
  size_t reserve = ng_begin_attempt(arena);
  expand_parts(compiler, job, job->parts);
  if (!ng_end_attempt(arena, reserve))
    return;
  const struct ng_parts *types = NULL;
  NG_EACH(part, job->parts)
  types =
      ng_prepend_part(arena, ng_derive(arena, "type", ng_json_get(part->schema, "type")), types);
  compiler->relaxed = true;
  expand_parts(compiler, job, types);
}

static const struct ng_rule *compile_once(struct ng_compiler *compiler,
                                          const struct ng_parts *parts) {
  struct ng_arena *arena = compiler->arena;
  compiler->first = compiler->last = NULL;
  memset((void *)compiler->buckets, 0, NG_BUCKETS * sizeof(struct ng_job *));
  const struct ng_rule *rule = ng_rule_for(compiler, parts);
  for (struct ng_job *job = compiler->first; job && !*arena->error; job = job->next)
    if (compiler->tolerant)
      expand_tolerantly(compiler, job);
    else
      expand_parts(compiler, job, job->parts);
  find_possible(compiler);
  for (struct ng_job *job = compiler->first; job && !*arena->error; job = job->next)
    ng_find_conflicts(compiler, &job->rule);
  return rule;
}

/* Compiles repeatedly, until a round finds no new conflict between the branches of a oneOf. */
static const struct ng_rule *compile(struct ng_compiler *compiler, const struct ng_parts *parts) {
  const struct ng_rule *rule = NULL;
  const struct ng_conflict *known = NULL;
  do {
    known = compiler->conflicts;
    rule = compile_once(compiler, parts);
  } while (compiler->conflicts != known && !*compiler->arena->error);
  return *compiler->arena->error ? NULL : rule;
}

/* Returns a property that may have valid values although the grammar can express none, or NULL. */
static const struct ng_json *find_inexpressible(const struct ng_compiler *compiler) {
  for (const struct ng_job *job = compiler->last; job; job = job->previous)
    for (const struct ng_alternative *alternative = job->rule.first; alternative;
         alternative = alternative->next)
      if (job->property && !job->rule.possible && alternative->inexpressible)
        return job->property;
  return NULL;
}

/* Returns a required key that no value satisfies, in one of the rule's objects, or NULL. */
static const struct ng_literal *find_unsatisfied(const struct ng_rule *rule) {
  for (const struct ng_alternative *alternative = rule->first; alternative;
       alternative = alternative->next)
    for (size_t key = 0; alternative->type == NG_JSON_OBJECT && key < alternative->count; key++)
      if (ng_has_key(&alternative->required, key) && !alternative->literals[key].value->possible)
        return &alternative->literals[key];
  return NULL;
}

/* Records the error that no value satisfies `schema`, which the message calls `what` and `name`. */
static void refuse_empty(struct ng_compiler *compiler, const struct ng_json *schema,
                         const char *what, const char *name) {
  if (compiler->inexpressible && !compiler->ignores_inexpressible)
    ng_schema_unsupported(
        compiler->arena, schema,
        "no value satisfies %s%.60s, or only by failing %s, which is not supported", what, name,
        compiler->inexpressible);
  ng_schema_error(compiler->arena, schema, "no value satisfies %s%.60s", what, name);
}

/* Records an error if the rule has no possible value, or if a property is impossible only for want
 * of a negation. An impossible required property makes every object around it impossible too, so
 * the message names the innermost one. An impossible optional property is no error, and is just
 * never written. */
static void expect_value(struct ng_compiler *compiler, const struct ng_rule *rule,
                         const struct ng_json *schema, const char *what) {
  const struct ng_json *inexpressible = find_inexpressible(compiler), *name = NULL;
  if (inexpressible)
    refuse_empty(compiler, inexpressible, "the property ", inexpressible->key);
  if (rule->possible)
    return;
  const struct ng_literal *key = find_unsatisfied(rule);
  for (size_t depth = 0; key && depth < NG_JSON_MAX_DEPTH; depth++) {
    name = key->json;
    key = find_unsatisfied(key->value);
  }
  if (name)
    refuse_empty(compiler, name, "the property ", name->text);
  refuse_empty(compiler, schema, what, "");
}

/* Compiles a whole document. Sets `*relaxed` if the grammar leaves a keyword unenforced, which
 * happens only with `arguments`. */
static const struct ng_rule *compile_root(struct ng_arena *arena, const struct ng_json *schema,
                                          bool arguments, bool *relaxed) {
  struct ng_job *buckets[NG_BUCKETS];
  struct ng_derivation *derivations[NG_BUCKETS] = {0};
  struct ng_compiler compiler = {arena, !arguments, .buckets = buckets, .derivations = derivations,
                                 .tolerant = arguments};
  const struct ng_parts *parts = ng_prepend_part(
      arena, schema, arguments ? ng_prepend_part(arena, ng_of_type(arena, "object"), NULL) : NULL);
  ng_index_references(&compiler, schema);
  const struct ng_rule *rule = compile(&compiler, parts);
  if (rule && arguments && compiler.inexpressible &&
      (!rule->possible || find_inexpressible(&compiler))) {
    compiler.ignores_inexpressible = compiler.relaxed = true;
    rule = compile(&compiler, parts);
  }
  if (rule)
    expect_value(&compiler, rule, schema, arguments ? "this schema as an object" : "this schema");
  free(compiler.symbols.data);
  *relaxed |= compiler.relaxed;
  return *arena->error ? NULL : rule;
}

const struct ng_rule *ng_compile_schema(struct ng_arena *arena, const struct ng_json *schema,
                                        bool arguments) {
  static const struct ng_json anything = {.type = NG_JSON_OBJECT};
  bool relaxed = false;
  if (!arguments)
    return compile_root(arena, schema, false, &relaxed);
  size_t reserve = ng_begin_attempt(arena);
  const struct ng_rule *rule = compile_root(arena, schema, true, &relaxed);
  if (ng_end_attempt(arena, reserve)) {
    relaxed = true;
    rule = compile_root(arena, &anything, true, &relaxed);
  }
  if (!rule || !relaxed)
    return rule;
  /* The caller will free the schema's document, so its text is kept for ng_find_invalid. */
  struct ng_buffer text = {0};
  ng_json_write(&text, schema);
  const char *kept = ng_arena_keep(arena, &text);
  struct ng_rule *checked = ng_arena_alloc(arena, 1, sizeof *checked);
  if (checked)
    *checked = (struct ng_rule){rule->first, true, kept};
  return checked;
}
