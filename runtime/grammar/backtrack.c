/* Matches a pattern against a finished string by backtracking, which back-references and atomic
 * groups need. That can take exponential time, so every step is charged to the arena. */
#include "../support/utf8.h"
#include "pattern.h"

#define NOWHERE UINT32_MAX

/* A way that is still to be tried, or the old value of a slot. */
struct entry {
  uint32_t *slot; /* NULL for a way */
  uint32_t node, position;
};

struct search {
  struct ng_arena *arena;
  const struct ng_nfa *patterns;
  const char *text;
  uint32_t size;
  /* For each loop's fork, where the way in hand last passed it; then, from `captures` on, where
   * each group starts and ends. */
  uint32_t *slots, *captures;
  struct ng_buffer stack;
};

static void push(struct search *search, struct entry entry) {
  size_t capacity = search->stack.capacity;
  ng_buffer_append(&search->stack, &entry, sizeof entry);
  ng_arena_spend(search->arena, search->stack.capacity - capacity);
  if (search->stack.failed)
    ng_schema_error(search->arena, NULL, "out of memory");
}

static void set_slot(struct search *search, uint32_t *slot, uint32_t position) {
  push(search, (struct entry){slot, 0, *slot});
  *slot = position;
}

/* Restores slots until it comes to a way above `base`, and returns that. Its node is 0 if none is
 * left. */
static struct entry back_up(struct search *search, size_t base) {
  while (search->stack.size > base) {
    search->stack.size -= sizeof(struct entry);
    struct entry entry = ((struct entry *)search->stack.data)[search->stack.size / sizeof entry];
    if (!entry.slot)
      return entry;
    *entry.slot = entry.position;
  }
  return (struct entry){0};
}

/* A subpattern that has matched is never tried another way. Of what it put above `base`, only its
 * captures last, and they can still be undone. */
static void commit(struct search *search, size_t base) {
  struct entry *entries = search->stack.data;
  size_t kept = base / sizeof *entries, end = search->stack.size / sizeof *entries;
  ng_arena_spend(search->arena, end - kept);
  for (size_t i = end; i-- > kept;)
    if (entries[i].slot && entries[i].slot < search->captures)
      *entries[i].slot = entries[i].position;
  for (size_t i = kept; i < end; i++)
    if (entries[i].slot && entries[i].slot >= search->captures)
      entries[kept++] = entries[i];
  search->stack.size = kept * sizeof *entries;
}

/* Returns the code point at a position that is not the end, and moves past it. */
static uint32_t read_code(const struct search *search, uint32_t *position) {
  struct ng_character next = ng_utf8_decode(search->text + *position, search->size - *position);
  *position += next.size;
  return (uint32_t)next.code;
}

/* As ECMA-262 has it, a group that has captured nothing counts as empty. */
static bool take_capture(struct search *search, const struct ng_node *node, uint32_t *position) {
  uint32_t at = search->captures[node->first], end = search->captures[node->first + 1];
  while (end != NOWHERE && at < end && ng_arena_spend(search->arena, node->caseless ? 64 : 1)) {
    if (*position == search->size)
      return false;
    uint32_t wanted = read_code(search, &at), found = read_code(search, position);
    if (wanted != found && !(node->caseless && ng_fold_case(wanted) == ng_fold_case(found)))
      return false;
  }
  return true;
}

static uint32_t match(struct search *search, uint32_t entry, uint32_t start, uint32_t goal);

static bool take_look(struct search *search, const struct ng_node *node, uint32_t *position) {
  struct ng_subpattern look =
      ((const struct ng_subpattern *)search->patterns->subpatterns.data)[node->first];
  uint32_t end = NOWHERE;
  if (look.kind != NG_BEHIND)
    end = match(search, look.entry, *position, NOWHERE);
  for (uint32_t start = 0; look.kind == NG_BEHIND && end == NOWHERE; read_code(search, &start)) {
    end = match(search, look.entry, start, *position);
    if (start == *position || *search->arena->error)
      break;
  }
  if (look.kind == NG_ATOMIC && end != NOWHERE)
    *position = end;
  return (end != NOWHERE) != node->negated;
}

/* Returns the node to go on at, or 0 if the way in hand fails here. */
static uint32_t take_node(struct search *search, uint32_t index, uint32_t *position) {
  const struct ng_node *node = (const struct ng_node *)search->patterns->nodes.data + index;
  bool taken = true;
  switch (node->kind) {
  case NG_NODE_FORK:
    if (!node->other)
      break;
    if (node->loops && search->slots[index] == *position)
      return 0; /* A round that took nothing would repeat for ever. */
    if (node->loops)
      set_slot(search, &search->slots[index], *position);
    push(search, (struct entry){NULL, node->next_first ? node->other : node->next, *position});
    return node->next_first ? node->next : node->other;
  case NG_NODE_SET:
    taken = *position < search->size && ng_set_has(&search->patterns->ranges, node->first,
                                                   node->end, read_code(search, position));
    break;
  case NG_NODE_START:
    taken = !*position;
    break;
  case NG_NODE_LOOK:
    taken = take_look(search, node, position);
    break;
  case NG_NODE_SAVE:
    set_slot(search, &search->captures[node->first], *position);
    break;
  case NG_NODE_REFERENCE:
    taken = take_capture(search, node, position);
  }
  return taken ? node->next : 0;
}

/* Returns where the first match from `start` ends, or NOWHERE. Unless `goal` is NOWHERE, only a
 * match that ends there counts. */
static uint32_t match(struct search *search, uint32_t entry, uint32_t start, uint32_t goal) {
  size_t base = search->stack.size;
  struct entry way = {NULL, entry, start};
  while (way.node && ng_arena_spend(search->arena, 4)) {
    if (way.node == NG_MATCH && (goal == NOWHERE || way.position == goal)) {
      commit(search, base);
      return way.position;
    }
    way.node = way.node == NG_MATCH ? 0 : take_node(search, way.node, &way.position);
    if (!way.node)
      way = back_up(search, base);
  }
  return NOWHERE;
}

bool ng_search(struct ng_arena *arena, const char *pattern, size_t size,
               const struct ng_json *string) {
  struct ng_nfa patterns = {.backtracking = true, .length = string->size};
  ng_add_pattern(arena, &patterns, pattern, size, false, NULL);
  size_t nodes = patterns.nodes.size / sizeof(struct ng_node),
         slots = nodes + 2 * (size_t)patterns.groups;
  struct search search = {arena, &patterns, string->text, (uint32_t)string->size,
                          .slots = ng_arena_alloc(arena, slots, sizeof(uint32_t))};
  bool found = false;
  if (search.slots) {
    const struct ng_subpattern *all = patterns.subpatterns.data;
    memset(search.slots, 0xFF, slots * sizeof(uint32_t));
    search.captures = search.slots + nodes;
    found = match(&search, all[patterns.subpatterns.size / sizeof *all - 1].entry, 0, NOWHERE) !=
            NOWHERE;
  }
  NG_FREE(search.stack.data, patterns.nodes.data, patterns.ranges.data, patterns.subpatterns.data);
  return found;
}
