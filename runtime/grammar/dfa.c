/* Converts an NFA to a DFA by the subset construction, extended to look-around. The schema compiler
 * calls it for each string that has a pattern or a format.
 *
 * A "thread" is an NFA node with a "guard". The guard is the list of look-arounds that the thread
 * has passed and that the rest of the string has yet to decide. Each of those look-arounds is in
 * turn a set of threads, of which one must reach a match, or none if it is negated. For example,
 * after (?=ab) and the character a, a thread's guard holds one set, whose only thread waits for b.
 *
 * Guards and sets of threads are thus both conditions on the rest of the string, and consuming a
 * character turns each into a new condition. Conditions are interned, so that equal ones have the
 * same number. They nest no deeper than the pattern's groups, so there are finitely many.
 *
 * A look-behind starts a thread at every position, and holds wherever one of those threads has just
 * matched. A DFA state consists of the threads of each look-behind, and of one guard that stands
 * for the whole patterns. */
#include "../support/hash.h"
#include "pattern.h"

enum { MAX_STATES = 16384, MAX_SETS = 1 << 16, FIRST_BUCKETS = 64 };

/* The numbers of the two conditions that are already decided. */
enum { FAILS, HOLDS };

/* What the items of a set are. */
enum kind {
  THREADS, /* the number of a guard << 16 | a node; ascending */
  GUARD,   /* the number of a set of threads << 1 | whether it is negated; ascending */
  STATE    /* the number of a set of threads for each look-behind, and then that of a guard */
};

/* An interned set of threads, guard or DFA state. */
struct set {
  struct set *next_in_bucket;
  uint32_t hash, count;
  uint32_t step;   /* the step of the builder for which `result` was last computed */
  uint16_t result; /* what the set became in that step; for a state, its index in the DFA */
  uint16_t number;
  enum kind kind;
  bool holds_at_end; /* whether the condition is true if the string ends here */
  uint32_t items[];
};

/* A thread that the epsilon closure has reached. */
struct reached {
  uint16_t node, guard;
  uint32_t earlier; /* the previous entry for the same node, counting from 1; or 0 */
};

struct builder {
  struct ng_arena *arena;
  const struct ng_nfa *nfa;
  const struct ng_nfa_node *nodes;
  /* Pointers to all sets by number, and to the states by DFA index. */
  struct ng_buffer sets, states;
  struct set **buckets;
  size_t bucket_count;
  struct ng_buffer items;   /* a stack of the items of the sets under construction */
  struct ng_buffer reached; /* the result of the latest epsilon closure */
  uint32_t *latest;         /* [node]: its last entry in `reached`, counting from 1; or 0 */
  uint16_t *looks;          /* [subpattern]: its set of threads at the current position */
  /* Step 1 makes the start state. Each later step computes one transition, on the code point
   * `code`. */
  uint32_t step, code;
};

static bool failed(const struct builder *builder) {
  return *builder->arena->error;
}

static void append(struct builder *builder, struct ng_buffer *buffer, const void *item,
                   size_t size) {
  if (ng_arena_spend(builder->arena, size))
    ng_buffer_append(buffer, item, size);
  if (buffer->failed)
    ng_schema_error(builder->arena, NULL, "out of memory");
}

static void push(struct builder *builder, uint32_t item) {
  append(builder, &builder->items, &item, sizeof item);
}

static size_t count_items(const struct builder *builder) {
  return builder->items.size / sizeof(uint32_t);
}

static size_t count_pointers(const struct ng_buffer *list) {
  return list->size / sizeof(struct set *);
}

static struct set *set_at(const struct builder *builder, uint32_t number) {
  return ((struct set **)builder->sets.data)[number];
}

static int by_value(const void *a, const void *b) {
  return (*(const uint32_t *)a > *(const uint32_t *)b) -
         (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Sorts the values and removes their duplicates. Returns how many are left. */
static size_t sort_values(uint32_t *values, size_t count) {
  size_t kept = 1;
  qsort(values, count, sizeof *values, by_value);
  for (size_t i = 1; i < count; i++)
    if (values[i] != values[kept - 1])
      values[kept++] = values[i];
  return kept;
}

static bool holds_at_end(const struct builder *builder, const struct set *set) {
  if (set->kind == STATE)
    return set_at(builder, set->items[set->count - 1])->holds_at_end;
  for (size_t i = 0; i < set->count; i++) {
    uint32_t item = set->items[i];
    if (set->kind == GUARD && set_at(builder, item >> 1)->holds_at_end == (item & 1))
      return false;
    if (set->kind == THREADS && (uint16_t)item == NG_MATCH &&
        set_at(builder, item >> 16)->holds_at_end)
      return true;
  }
  return set->kind == GUARD;
}

static void add_to_bucket(struct builder *builder, struct set *set) {
  set->next_in_bucket = builder->buckets[set->hash % builder->bucket_count];
  builder->buckets[set->hash % builder->bucket_count] = set;
}

static void grow_buckets(struct builder *builder) {
  size_t count = builder->bucket_count ? 4 * builder->bucket_count : FIRST_BUCKETS;
  struct set **buckets = ng_arena_alloc(builder->arena, count, sizeof(struct set *));
  if (!buckets)
    return;
  builder->buckets = buckets;
  builder->bucket_count = count;
  for (uint32_t number = 0; number < count_pointers(&builder->sets); number++)
    add_to_bucket(builder, set_at(builder, number));
}

static uint16_t add_set(struct builder *builder, enum kind kind, const uint32_t *items,
                        size_t count, uint32_t hash) {
  size_t number = count_pointers(&builder->sets), index = count_pointers(&builder->states);
  if (number == MAX_SETS || (kind == STATE && index == MAX_STATES))
    ng_schema_unsupported(builder->arena, NULL, "pattern: it passes the limit of %d states",
                          MAX_STATES);
  if (number >= 2 * builder->bucket_count)
    grow_buckets(builder);
  struct set *set = ng_arena_alloc(builder->arena, 1, sizeof *set + count * sizeof *items);
  if (!set || !builder->bucket_count)
    return FAILS;
  *set = (struct set){.hash = hash, (uint32_t)count, .kind = kind};
  for (size_t i = 0; i < count; i++)
    set->items[i] = items[i];
  set->number = (uint16_t)number;
  set->result = (uint16_t)index;
  set->holds_at_end = holds_at_end(builder, set);
  add_to_bucket(builder, set);
  append(builder, &builder->sets, (const void *)&set, sizeof(struct set *));
  if (kind == STATE)
    append(builder, &builder->states, (const void *)&set, sizeof(struct set *));
  return failed(builder) ? FAILS : set->number;
}

/* Pops the items from `base` on, and returns the number of the set that has those items, which is
 * created if it is new. */
static uint16_t intern_set(struct builder *builder, enum kind kind, size_t base) {
  size_t count = count_items(builder) - base;
  builder->items.size = base * sizeof(uint32_t);
  if (failed(builder) || !count)
    return kind == GUARD ? HOLDS : FAILS;
  uint32_t *items = (uint32_t *)builder->items.data + base;
  if (kind != STATE)
    count = sort_values(items, count);
  for (size_t i = 1; kind == GUARD && i < count; i++)
    if (items[i] >> 1 == items[i - 1] >> 1)
      return FAILS; /* the guard requires a look-around and its negation */
  uint32_t hash = (uint32_t)ng_hash(kind, items, count * sizeof *items);
  for (const struct set *set = builder->buckets[hash % builder->bucket_count];
       set && ng_arena_spend(builder->arena, 1); set = set->next_in_bucket)
    if (set->kind == kind && set->count == count &&
        memcmp(set->items, items, count * sizeof *items) == 0)
      return set->number;
  return add_set(builder, kind, items, count, hash);
}

/* Pushes a look-around as an item of a guard, unless its outcome is known already. Returns false if
 * it is known to fail. */
static bool push_condition(struct builder *builder, uint16_t threads, bool negated) {
  if (threads > HOLDS)
    push(builder, (uint32_t)threads << 1 | negated);
  return threads != (negated ? HOLDS : FAILS);
}

static uint16_t intern_guard(struct builder *builder, size_t base, bool possible) {
  if (possible)
    return intern_set(builder, GUARD, base);
  builder->items.size = base * sizeof(uint32_t);
  return FAILS;
}

/* Returns the guard of a thread after it has passed one more look-around. */
static uint16_t pass_look(struct builder *builder, uint16_t guard, const struct ng_nfa_node *look) {
  const struct set *before = set_at(builder, guard);
  size_t base = count_items(builder);
  for (size_t i = 0; i < before->count; i++)
    push(builder, before->items[i]);
  return intern_guard(builder, base,
                      push_condition(builder, builder->looks[look->first], look->negated));
}

static size_t count_reached(const struct builder *builder) {
  return builder->reached.size / sizeof(struct reached);
}

static struct reached reached_at(const struct builder *builder, size_t index) {
  return ((const struct reached *)builder->reached.data)[index];
}

/* Adds a thread to the closure, unless its node has been reached with the same guard, or with no
 * guard, which subsumes every other. */
static void reach(struct builder *builder, uint32_t node, uint16_t guard) {
  if (!node || guard == FAILS)
    return;
  for (uint32_t at = builder->latest[node]; at && ng_arena_spend(builder->arena, 1);
       at = reached_at(builder, at - 1).earlier)
    if (reached_at(builder, at - 1).guard == guard || reached_at(builder, at - 1).guard == HOLDS)
      return;
  struct reached thread = {(uint16_t)node, guard, builder->latest[node]};
  append(builder, &builder->reached, &thread, sizeof thread);
  builder->latest[node] = (uint32_t)count_reached(builder);
}

/* Pops the threads from `base` on, and computes their epsilon closure in `reached`: all threads
 * that they lead to without consuming a character. */
static void epsilon_closure(struct builder *builder, size_t base) {
  for (size_t i = 0; i < count_reached(builder); i++)
    builder->latest[reached_at(builder, i).node] = 0;
  builder->reached.size = 0;
  for (size_t i = base; i < count_items(builder); i++) {
    uint32_t thread = ((const uint32_t *)builder->items.data)[i];
    reach(builder, (uint16_t)thread, (uint16_t)(thread >> 16));
  }
  builder->items.size = base * sizeof(uint32_t);
  for (size_t i = 0; i < count_reached(builder) && !failed(builder); i++) {
    struct reached thread = reached_at(builder, i);
    const struct ng_nfa_node *node = &builder->nodes[thread.node];
    if (node->kind == NG_NODE_LOOK) {
      reach(builder, node->next, pass_look(builder, thread.guard, node));
    } else if (node->kind == NG_NODE_FORK || (node->kind == NG_NODE_START && builder->step == 1)) {
      reach(builder, node->next, thread.guard);
      reach(builder, node->other, thread.guard);
    }
  }
}

enum { WAITING = 1, MATCHED = 2 };

/* Returns the set of those threads in the closure that are WAITING for a character, that have
 * MATCHED, or both. */
static uint16_t collect(struct builder *builder, unsigned which) {
  size_t base = count_items(builder);
  uint32_t match = builder->latest[NG_MATCH];
  if (failed(builder))
    return FAILS;
  if (which & MATCHED && match && reached_at(builder, match - 1).guard == HOLDS)
    return HOLDS;
  for (size_t i = 0; i < count_reached(builder); i++) {
    struct reached thread = reached_at(builder, i);
    bool needless = thread.guard != HOLDS &&
                    reached_at(builder, builder->latest[thread.node] - 1).guard == HOLDS;
    if (!needless && ((which & MATCHED && thread.node == NG_MATCH) ||
                      (which & WAITING && builder->nodes[thread.node].kind == NG_NODE_SET)))
      push(builder, (uint32_t)thread.guard << 16 | thread.node);
  }
  return intern_set(builder, THREADS, base);
}

static uint16_t advance(struct builder *builder, uint32_t number);

/* Pushes the successor of each thread that can consume the current code point. A thread that has
 * matched is kept until its guard is decided. */
static void push_advanced(struct builder *builder, const struct set *threads) {
  for (size_t i = 0; i < threads->count && ng_arena_spend(builder->arena, 2); i++) {
    uint32_t thread = threads->items[i];
    const struct ng_nfa_node *node = &builder->nodes[(uint16_t)thread];
    bool matched = (uint16_t)thread == NG_MATCH;
    if (matched || ng_set_has(&builder->nfa->ranges, node->first, node->end, builder->code))
      push(builder,
           (uint32_t)advance(builder, thread >> 16) << 16 | (matched ? NG_MATCH : node->next));
  }
}

/* Returns the condition that a guard or a set of threads puts on the string after the current code
 * point. The result is memoised for the current step. */
static uint16_t advance(struct builder *builder, uint32_t number) {
  struct set *set = set_at(builder, number);
  size_t base = count_items(builder);
  if (number <= HOLDS)
    return (uint16_t)number;
  if (set->step == builder->step)
    return set->result;
  set->step = builder->step;
  if (set->kind == THREADS) {
    push_advanced(builder, set);
    epsilon_closure(builder, base);
    return set->result = collect(builder, WAITING | MATCHED);
  }
  bool possible = true;
  for (size_t i = 0; i < set->count && possible && ng_arena_spend(builder->arena, 2); i++)
    possible = push_condition(builder, advance(builder, set->items[i] >> 1), set->items[i] & 1);
  return set->result = intern_guard(builder, base, possible);
}

/* Computes each subpattern's set of threads at the new position, and pushes the waiting threads of
 * each look-behind as items of the new state. `state` is NULL at the start of the string. */
static void update_looks(struct builder *builder, const struct set *state) {
  const struct ng_subpattern *all = builder->nfa->subpatterns.data;
  /* A look-ahead's threads need computing again only after the start, where ^ stops holding, or
   * when those of a subpattern with a lower number have changed. */
  bool changed = builder->step <= 2;
  for (size_t i = 0, behind = 0;
       i < builder->nfa->subpatterns.size / sizeof *all && ng_arena_spend(builder->arena, 1); i++) {
    if (state && all[i].kind != NG_BEHIND && !(all[i].kind == NG_AHEAD && changed))
      continue;
    size_t base = count_items(builder);
    if (state && all[i].kind == NG_BEHIND)
      push_advanced(builder, set_at(builder, state->items[behind++]));
    push(builder, HOLDS << 16 | all[i].entry);
    epsilon_closure(builder, base);
    uint16_t threads = collect(builder, all[i].kind == NG_BEHIND ? MATCHED : WAITING | MATCHED);
    changed |= threads != builder->looks[i];
    builder->looks[i] = threads;
    if (all[i].kind == NG_BEHIND)
      push(builder, collect(builder, WAITING));
  }
}

/* Returns the guard of the start state: each wanted pattern must match, and no unwanted one. */
static uint16_t first_guard(struct builder *builder) {
  const struct ng_subpattern *all = builder->nfa->subpatterns.data;
  size_t base = count_items(builder);
  bool possible = true;
  for (size_t i = 0; i < builder->nfa->subpatterns.size / sizeof *all; i++)
    if (all[i].kind == NG_WANTED || all[i].kind == NG_UNWANTED)
      possible &= push_condition(builder, builder->looks[i], all[i].kind == NG_UNWANTED);
  return intern_guard(builder, base, possible);
}

/* Returns the index of the state to which a code point leads from `state`, or of the start state if
 * `state` is NULL. */
static uint16_t step(struct builder *builder, const struct set *state, uint32_t code) {
  builder->step++;
  builder->code = code;
  update_looks(builder, state);
  uint16_t guard = state ? advance(builder, state->items[state->count - 1]) : first_guard(builder);
  /* Once the outcome is known, the look-behinds no longer matter, so such states are merged. */
  for (size_t i = 0; guard <= HOLDS && i < count_items(builder); i++)
    ((uint32_t *)builder->items.data)[i] = FAILS;
  push(builder, guard);
  return set_at(builder, intern_set(builder, STATE, 0))->result;
}

/* Returns where an interval that would start at this code point does start. Surrogates never occur
 * in a string, so they are joined to the interval before them. An interval of surrogates alone
 * would let the matcher accept a prefix that cannot be completed. */
static uint32_t interval_start(uint32_t code) {
  if (code > NG_LAST_CODE)
    return 0;
  return code >= 0xD800 && code < 0xE000 ? 0xE000 : code;
}

/* Divides the code points into intervals, at every boundary of a range in the NFA. */
static void find_intervals(struct ng_arena *arena, const struct ng_nfa *nfa, struct ng_dfa *dfa) {
  const struct ng_code_range *ranges = nfa->ranges.data;
  size_t count = ng_count_ranges(&nfa->ranges);
  uint32_t *starts =
      ng_arena_spend(arena, 16 * count) ? calloc(2 * count + 1, sizeof *starts) : NULL;
  for (size_t i = 0; starts && i < count; i++) {
    starts[2 * i] = interval_start(ranges[i].first);
    starts[2 * i + 1] = interval_start(ranges[i].last + 1);
  }
  dfa->intervals = starts ? sort_values(starts, 2 * count + 1) : 0;
  dfa->starts = ng_arena_keep(
      arena, &(struct ng_buffer){starts, dfa->intervals * sizeof *starts, .failed = !starts});
}

/* Groups the intervals into equivalence classes by partition refinement: it starts with one class,
 * and each set splits every class that it covers only in part. \p{L} has over 600 ranges, but adds
 * just one class. Returns one code point of each class. */
static const uint32_t *find_classes(struct builder *builder, struct ng_arena *lasting,
                                    struct ng_dfa *dfa) {
  size_t intervals = dfa->intervals;
  uint32_t *class_of = ng_arena_alloc(lasting, intervals, sizeof *class_of),
           *parts = ng_arena_alloc(builder->arena, 2 * intervals, sizeof *parts), done = 0;
  if (!class_of || !parts)
    return NULL;
  dfa->classes = 1;
  dfa->class_of = class_of;
  for (size_t n = 0; n < builder->nfa->nodes.size / sizeof *builder->nodes; n++) {
    const struct ng_nfa_node *node = &builder->nodes[n];
    /* A repeat's copies of a set share ranges that have been handled already. */
    if (node->kind != NG_NODE_SET || node->end <= done ||
        !ng_arena_spend(builder->arena, 4 * intervals))
      continue;
    done = node->end;
    memset(parts, 0, 2 * dfa->classes * sizeof *parts);
    dfa->classes = 0;
    for (size_t i = 0; i < intervals; i++) {
      uint32_t *part = &parts[2 * class_of[i] + ng_set_has(&builder->nfa->ranges, node->first,
                                                           node->end, dfa->starts[i])];
      *part = *part ? *part : (uint32_t)++dfa->classes;
      class_of[i] = *part - 1;
    }
  }
  for (size_t i = 0; i < intervals; i++)
    parts[class_of[i]] = dfa->starts[i];
  return parts;
}

/* Computes each state's distance to an accepting state, by relaxing until nothing changes. */
static void find_distances(struct ng_arena *arena, const struct ng_dfa *dfa, uint16_t *distance,
                           size_t states) {
  size_t classes = dfa->classes;
  for (bool changed = true; changed && ng_arena_spend(arena, states * classes);) {
    changed = false;
    for (size_t i = states * classes; i-- > 0;)
      if (distance[dfa->next[i]] + 1 < distance[i / classes]) {
        distance[i / classes] = distance[dfa->next[i]] + 1;
        changed = true;
      }
  }
}

/* Computes the DFA's `longest`. Counting stops at `least`, so that cycles end. */
static void find_longest(struct ng_arena *arena, struct ng_dfa *dfa, size_t states, size_t least) {
  uint16_t *longest = ng_arena_alloc(arena, states, sizeof *longest);
  size_t classes = dfa->classes;
  for (bool changed = longest && least; changed && ng_arena_spend(arena, states * classes);) {
    changed = false;
    for (size_t i = states * classes; i-- > 0;) {
      uint16_t next = dfa->next[i], *own = &longest[i / classes];
      if (dfa->distance[next] != NG_UNREACHABLE && *own < least && *own <= longest[next] &&
          *own < NG_UNREACHABLE) {
        *own = longest[next] < NG_UNREACHABLE ? longest[next] + 1 : NG_UNREACHABLE;
        changed = true;
      }
    }
  }
  dfa->longest = longest;
}

static void build(struct builder *builder, struct ng_dfa *dfa, struct ng_arena *lasting,
                  size_t least) {
  struct ng_buffer next = {0}, distances = {0};
  const uint32_t *codes = find_classes(builder, lasting, dfa);
  add_set(builder, THREADS, NULL, 0, 0); /* FAILS */
  add_set(builder, GUARD, NULL, 0, 0);   /* HOLDS */
  if (!ng_buffer_reserve(&builder->reached, sizeof(struct reached)))
    ng_schema_error(builder->arena, NULL, "out of memory");
  if (!codes || failed(builder))
    return;
  step(builder, NULL, 0);
  for (size_t index = 0; index < count_pointers(&builder->states) && !failed(builder); index++) {
    const struct set *state = ((struct set **)builder->states.data)[index];
    for (size_t i = 0; i < dfa->classes && !failed(builder); i++)
      append(builder, &next, &(uint16_t){step(builder, state, codes[i])}, 2);
    append(builder, &distances, &(uint16_t){state->holds_at_end ? 0 : NG_UNREACHABLE}, 2);
  }
  if (failed(builder)) {
    NG_FREE(next.data, distances.data);
    return;
  }
  dfa->next = ng_arena_keep(lasting, &next);
  uint16_t *distance = ng_arena_keep(lasting, &distances);
  dfa->distance = distance;
  if (distance) {
    find_distances(lasting, dfa, distance, distances.size / 2);
    find_longest(lasting, dfa, distances.size / 2, least);
  }
}

/* The sets are needed only during construction, so they live in a scratch arena, whose work is then
 * charged to the caller's. */
const struct ng_dfa *ng_make_dfa(struct ng_arena *arena, struct ng_nfa *nfa, size_t least) {
  struct ng_dfa *dfa = ng_arena_alloc(arena, 1, sizeof *dfa);
  if (dfa)
    find_intervals(arena, nfa, dfa);
  struct ng_arena scratch = {.work = arena->work, .reserve = arena->reserve};
  size_t before = arena->work;
  struct builder builder = {
      &scratch, nfa, nfa->nodes.data,
      .latest =
          ng_arena_alloc(&scratch, nfa->nodes.size / sizeof(struct ng_nfa_node), sizeof(uint32_t)),
      .looks = ng_arena_alloc(&scratch, nfa->subpatterns.size / sizeof(struct ng_subpattern),
                              sizeof(uint16_t))};
  if (dfa && !*arena->error && !*scratch.error)
    build(&builder, dfa, arena, least);
  ng_arena_spend(arena, scratch.work - before);
  if (*scratch.error)
    (scratch.unsupported ? ng_schema_unsupported : ng_schema_error)(arena, NULL, "%s",
                                                                    scratch.error);
  ng_arena_free(&scratch);
  NG_FREE(builder.sets.data, builder.states.data, builder.items.data, builder.reached.data,
          nfa->nodes.data, nfa->ranges.data, nfa->subpatterns.data);
  return *arena->error ? NULL : dfa;
}

uint16_t ng_dfa_step(const struct ng_dfa *dfa, uint16_t state, struct ng_code_range codes,
                     struct ng_lengths room) {
  size_t interval = 0;
  for (size_t high = dfa->intervals; high - interval > 1;) {
    size_t middle = interval + (high - interval) / 2;
    *(dfa->starts[middle] <= codes.first ? &interval : &high) = middle;
  }
  for (; interval < dfa->intervals && dfa->starts[interval] <= codes.last; interval++) {
    uint16_t next = dfa->next[state * dfa->classes + dfa->class_of[interval]];
    if (dfa->distance[next] != NG_UNREACHABLE && dfa->distance[next] <= room.most &&
        dfa->longest[next] >= room.least)
      return next;
  }
  return NG_UNREACHABLE;
}
