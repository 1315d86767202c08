/* Makes oneOf exclusive. The compiler first treats oneOf as anyOf, which is right as long as no
 * value satisfies two branches. This file tries to prove that for each pair of branches, from their
 * types, bounds, literals and required keys. Where it cannot, it records a conflict, and schema.c
 * compiles the one branch again together with the negation of the other. */
#include "compiler.h"

/* How many levels of children are compared before the proof is abandoned. */
enum { MAX_DEPTH = 4 };

static bool alternatives_differ(struct ng_arena *arena, const struct ng_alternative *a,
                                const struct ng_alternative *b, size_t depth);

/* Returns true only if no value that matches `a` satisfies `b`. */
static bool rules_differ(struct ng_arena *arena, const struct ng_rule *a, const struct ng_rule *b,
                         size_t depth) {
  for (const struct ng_alternative *ours = a->first; ours; ours = ours->next)
    for (const struct ng_alternative *theirs = b->first; theirs; theirs = theirs->next)
      if (depth == MAX_DEPTH || !alternatives_differ(arena, ours, theirs, depth + 1))
        return false;
  return true;
}

/* Returns true only if the alternative allows none of the literals of `list`. */
static bool has_none_of(const struct ng_alternative *alternative,
                        const struct ng_alternative *list) {
  for (size_t i = 0; i < list->count; i++) {
    const struct ng_literal *literal = &list->literals[i];
    if (alternative->type != NG_JSON_NULL && ng_alternative_allows(alternative, literal->json))
      return false;
    if (alternative->type == NG_JSON_NUMBER && literal->json->type == NG_JSON_NUMBER &&
        alternative->range->step &&
        ng_range_may_have(alternative->range, literal->text, strlen(literal->text)))
      return false;
    for (size_t k = 0; alternative->type == NG_JSON_NULL && k < alternative->count; k++)
      if (alternative->literals[k].hash == literal->hash)
        return false;
  }
  return true;
}

/* Two objects are disjoint if `b` requires a key that `a` never writes, if `a` requires a key that
 * `b` forbids, or if they have disjoint values for a key that either requires. */
static bool objects_differ(struct ng_arena *arena, const struct ng_alternative *a,
                           const struct ng_alternative *b, size_t depth) {
  for (size_t key = 0; key < b->count; key++)
    if (ng_has_key(&b->required, key) && !a->others && !ng_find_literal(a, b->literals[key].text))
      return true;
  for (size_t key = 0; key < a->count; key++) {
    const struct ng_literal *theirs = ng_find_literal(b, a->literals[key].text);
    bool needed = ng_has_key(&a->required, key) ||
                  (theirs && ng_has_key(&b->required, (size_t)(theirs - b->literals)));
    if (needed &&
        (theirs ? rules_differ(arena, a->literals[key].value, theirs->value, depth) : b->closed))
      return true;
  }
  return false;
}

static bool arrays_differ(struct ng_arena *arena, const struct ng_alternative *a,
                          const struct ng_alternative *b, size_t depth) {
  for (size_t i = 0; (i < a->least || i < b->least) && i <= a->prefix_count + b->prefix_count; i++)
    if (rules_differ(arena, ng_item_rule(a, i), ng_item_rule(b, i), depth))
      return true;
  return false;
}

/* Returns true only if no value that matches `a` satisfies the schema that `b` comes from. False
 * means that this could not be proved. */
static bool alternatives_differ(struct ng_arena *arena, const struct ng_alternative *a,
                                const struct ng_alternative *b, size_t depth) {
  if (!a->possible || !ng_arena_spend(arena, 16 + (a->count + 1) * (b->count + 1)))
    return true;
  if (a->type != b->type && b->inferred)
    return false;
  if (a->type == NG_JSON_NULL || b->type == NG_JSON_NULL)
    return a->type == NG_JSON_NULL ? has_none_of(b, a) : has_none_of(a, b);
  if (a->type != b->type || a->most < b->least || b->most < a->least)
    return true;
  if (a->type == NG_JSON_NUMBER)
    return !ng_ranges_meet(a->range, b->range);
  if (a->type == NG_JSON_ARRAY)
    return !b->loose && arrays_differ(arena, a, b, depth);
  return a->type == NG_JSON_OBJECT && !b->loose && objects_differ(arena, a, b, depth);
}

static bool is_known(struct ng_compiler *compiler, const struct ng_json *taken,
                     const struct ng_json *other) {
  for (const struct ng_conflict *known = compiler->conflicts;
       known && ng_arena_spend(compiler->arena, 1); known = known->next)
    if (known->taken == taken && known->other == other)
      return true;
  return false;
}

/* Records a conflict for each oneOf of which `a` and `b` take different branches, unless the two
 * alternatives are disjoint. */
static void compare_branches(struct ng_compiler *compiler, const struct ng_alternative *a,
                             const struct ng_alternative *b) {
  struct ng_arena *arena = compiler->arena;
  for (const struct ng_branch *ours = a->branch; ours; ours = ours->outer)
    for (const struct ng_branch *theirs = b->branch; theirs && ng_arena_spend(arena, 1);
         theirs = theirs->outer) {
      if (ours->list->first != theirs->list->first || ours->taken == theirs->taken ||
          is_known(compiler, ours->taken, theirs->taken) || alternatives_differ(arena, a, b, 0))
        continue;
      struct ng_conflict *conflict = ng_arena_alloc(arena, 1, sizeof *conflict);
      if (!conflict)
        return;
      *conflict = (struct ng_conflict){ours->taken, theirs->taken, compiler->conflicts};
      compiler->conflicts = conflict;
    }
}

void ng_find_conflicts(struct ng_compiler *compiler, const struct ng_rule *rule) {
  for (const struct ng_alternative *a = rule->first; a; a = a->next)
    for (const struct ng_alternative *b = rule->first;
         a->branch && b && ng_arena_spend(compiler->arena, 1); b = b->next)
      compare_branches(compiler, a, b);
}
