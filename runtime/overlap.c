/* oneOf is matched as anyOf, which is right only where no value satisfies two branches. */
#include "grammar.h"

enum { MAX_DEPTH = 4 };

static bool forms_differ(struct ng_arena *arena, const struct ng_form *a, const struct ng_form *b,
                         size_t depth);

static bool rules_differ(struct ng_arena *arena, const struct ng_rule *a, const struct ng_rule *b,
                         size_t depth) {
  for (const struct ng_form *ours = a->first; ours; ours = ours->next)
    for (const struct ng_form *theirs = b->first; theirs; theirs = theirs->next)
      if (depth == MAX_DEPTH || !forms_differ(arena, ours, theirs, depth + 1))
        return false;
  return true;
}

static bool has_none_of(const struct ng_form *form, const struct ng_form *list) {
  for (size_t i = 0; i < list->count; i++) {
    const struct ng_literal *literal = &list->literals[i];
    if (form->type != NG_JSON_NULL && ng_admits(form, literal->json))
      return false;
    for (size_t k = 0; form->type == NG_JSON_NULL && k < form->count; k++)
      if (form->literals[k].hash == literal->hash)
        return false;
  }
  return true;
}

static bool objects_differ(struct ng_arena *arena, const struct ng_form *a, const struct ng_form *b,
                           size_t depth) {
  for (size_t key = 0; key < b->count; key++)
    if (ng_has_key(&b->required, key) && !a->item && !ng_find_literal(a, b->literals[key].text))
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

/* Whether nothing that is written by `a` satisfies `b`. */
static bool forms_differ(struct ng_arena *arena, const struct ng_form *a, const struct ng_form *b,
                         size_t depth) {
  if (!a->possible || !ng_spend(arena, 16 + (a->count + 1) * (b->count + 1)))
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
    return (a->least || b->least) && rules_differ(arena, a->item, b->item, depth);
  return a->type == NG_JSON_OBJECT && objects_differ(arena, a, b, depth);
}

void ng_check_overlap(struct ng_arena *arena, const struct ng_rule *rule) {
  for (const struct ng_form *a = rule->first; a; a = a->next)
    for (const struct ng_form *b = rule->first; a->branch && b && ng_spend(arena, 1); b = b->next)
      for (const struct ng_branch *ours = a->branch; ours; ours = ours->outer)
        for (const struct ng_branch *theirs = b->branch; theirs && ng_spend(arena, 1);
             theirs = theirs->outer)
          if (ours->list == theirs->list && ours->taken != theirs->taken &&
              !forms_differ(arena, a, b, 0))
            ng_refuse(arena, ours->list,
                      "oneOf is not supported where a value may fit two branches; use anyOf, or "
                      "give each a const");
}
