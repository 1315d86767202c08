/* Matches a pattern against a finished string by backtracking over its NFA. The validator uses this
 * for patterns that have no DFA, such as those with back-references or atomic groups. Backtracking
 * can take exponential time, so every step is charged to the arena. */
#include "../support/utf8.h"
#include "pattern.h"

#define NOWHERE UINT32_MAX

/* An entry of the backtracking stack. It is either a thread that is still to be tried, from `node`
 * at `position`; or an undo record, whose `position` is the old value of `*cell`. */
struct entry {
  uint32_t *cell; /* NULL for a thread */
  uint32_t node, position;
};

struct search {
  struct ng_arena *arena;
  const struct ng_nfa *nfa;
  const char *text;
  uint32_t size;
  /* `cells` has an entry for each node: for a loop's fork, the position at which the current thread
   * last passed it. `captures` follows in the same array, with the start and the end of each
   * group. */
  uint32_t *cells, *captures;
  struct ng_buffer stack;
};

static void push(struct search *search, struct entry entry) {
  size_t capacity = search->stack.capacity;
  ng_buffer_append(&search->stack, &entry, sizeof entry);
  ng_arena_spend(search->arena, search->stack.capacity - capacity);
  if (search->stack.failed)
    ng_schema_error(search->arena, NULL, "out of memory");
}

static void set_cell(struct search *search, uint32_t *cell, uint32_t position) {
  push(search, (struct entry){cell, 0, *cell});
  *cell = position;
}

/* Pops the stack down to the next untried thread above `base`, undoing cells on the way, and
 * returns that thread. Its node is 0 if no thread is left. */
static struct entry back_up(struct search *search, size_t base) {
  while (search->stack.size > base) {
    search->stack.size -= sizeof(struct entry);
    struct entry entry = ((struct entry *)search->stack.data)[search->stack.size / sizeof entry];
    if (!entry.cell)
      return entry;
    *entry.cell = entry.position;
  }
  return (struct entry){0};
}

/* Discards the untried threads above `base`, because a subpattern that has matched is never
 * retried. Its loop cells are restored. Its captures stay, with their undo records. */
static void commit(struct search *search, size_t base) {
  struct entry *entries = search->stack.data;
  size_t kept = base / sizeof *entries, end = search->stack.size / sizeof *entries;
  ng_arena_spend(search->arena, end - kept);
  for (size_t i = end; i-- > kept;)
    if (entries[i].cell && entries[i].cell < search->captures)
      *entries[i].cell = entries[i].position;
  for (size_t i = kept; i < end; i++)
    if (entries[i].cell && entries[i].cell >= search->captures)
      entries[kept++] = entries[i];
  search->stack.size = kept * sizeof *entries;
}

/* Returns the code point at a position that is not the end, and moves past it. */
static uint32_t read_code(const struct search *search, uint32_t *position) {
  struct ng_character next = ng_utf8_decode(search->text + *position, search->size - *position);
  *position += next.size;
  return (uint32_t)next.code;
}

/* Matches a back-reference. As in ECMA-262, a group that has captured nothing counts as empty. */
static bool take_capture(struct search *search, const struct ng_nfa_node *node,
                         uint32_t *position) {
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

/* Matches a look-around or an atomic group. A look-behind is tried from every earlier position. */
static bool take_look(struct search *search, const struct ng_nfa_node *node, uint32_t *position) {
  struct ng_subpattern look =
      ((const struct ng_subpattern *)search->nfa->subpatterns.data)[node->first];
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

/* Runs one node. Returns the node to continue at, or 0 if the current thread fails here. */
static uint32_t take_node(struct search *search, uint32_t index, uint32_t *position) {
  const struct ng_nfa_node *node = (const struct ng_nfa_node *)search->nfa->nodes.data + index;
  bool taken = true;
  switch (node->kind) {
  case NG_NODE_FORK:
    if (!node->other)
      break;
    if (node->loops && search->cells[index] == *position)
      return 0; /* an iteration that consumed nothing would repeat for ever */
    if (node->loops)
      set_cell(search, &search->cells[index], *position);
    push(search, (struct entry){NULL, node->next_first ? node->other : node->next, *position});
    return node->next_first ? node->next : node->other;
  case NG_NODE_SET:
    taken = *position < search->size &&
            ng_set_has(&search->nfa->ranges, node->first, node->end, read_code(search, position));
    break;
  case NG_NODE_START:
    taken = !*position;
    break;
  case NG_NODE_LOOK:
    taken = take_look(search, node, position);
    break;
  case NG_NODE_SAVE:
    set_cell(search, &search->captures[node->first], *position);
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
  struct entry thread = {NULL, entry, start};
  while (thread.node && ng_arena_spend(search->arena, 4)) {
    if (thread.node == NG_MATCH && (goal == NOWHERE || thread.position == goal)) {
      commit(search, base);
      return thread.position;
    }
    thread.node = thread.node == NG_MATCH ? 0 : take_node(search, thread.node, &thread.position);
    if (!thread.node)
      thread = back_up(search, base);
  }
  return NOWHERE;
}

bool ng_search(struct ng_arena *arena, const char *pattern, size_t size,
               const struct ng_json *string) {
  struct ng_nfa nfa = {.backtracking = true, .length = string->size};
  ng_add_pattern(arena, &nfa, pattern, size, false, NULL);
  size_t nodes = nfa.nodes.size / sizeof(struct ng_nfa_node),
         cells = nodes + 2 * (size_t)nfa.groups;
  struct search search = {arena, &nfa, string->text, (uint32_t)string->size,
                          .cells = ng_arena_alloc(arena, cells, sizeof(uint32_t))};
  bool found = false;
  if (search.cells) {
    const struct ng_subpattern *all = nfa.subpatterns.data;
    memset(search.cells, 0xFF, cells * sizeof(uint32_t));
    search.captures = search.cells + nodes;
    found =
        match(&search, all[nfa.subpatterns.size / sizeof *all - 1].entry, 0, NOWHERE) != NOWHERE;
  }
  NG_FREE(search.stack.data, nfa.nodes.data, nfa.ranges.data, nfa.subpatterns.data);
  return found;
}
