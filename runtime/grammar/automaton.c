/* The subset construction, over classes of code points that no pattern tells apart. */
#include "../support/hash.h"
#include "pattern.h"

enum { MAX_STATES = 16384, BUCKETS = 256 };

/* A set of nodes. */
struct state {
  struct state *next, *next_in_bucket;
  uint16_t number;
  size_t count;
  uint16_t nodes[]; /* ascending */
};

struct builder {
  struct ng_arena *arena;
  const struct ng_node *nodes;
  const struct ng_codes *codes;
  uint32_t *visits, visit; /* by node: the last search that reached it */
  uint16_t *found;
  size_t count;
  struct state **buckets, *last;
};

static int by_node(const void *a, const void *b) {
  return *(const uint16_t *)a - *(const uint16_t *)b;
}

static int by_code(const void *a, const void *b) {
  return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

static void reach(struct builder *builder, uint32_t node) {
  if (node && builder->visits[node] != builder->visit) {
    builder->visits[node] = builder->visit;
    builder->found[builder->count++] = (uint16_t)node;
  }
}

static void start_search(struct builder *builder) {
  builder->visit++;
  builder->count = 0;
}

/* Follows the forks and one kind of anchor from what was reached, and leaves the other nodes. */
static void finish_search(struct builder *builder, unsigned anchor) {
  size_t kept = 0;
  for (size_t i = 0; i < builder->count; i++) {
    const struct ng_node *node = &builder->nodes[builder->found[i]];
    if (node->kind == NG_NODE_FORK || node->kind == anchor) {
      reach(builder, node->next);
      reach(builder, node->other);
    } else if (node->kind != NG_NODE_START) {
      builder->found[kept++] = builder->found[i];
    }
  }
  ng_spend(builder->arena, 8 * builder->count + 8);
  builder->count = kept;
}

/* The number of the state that the search found. */
static uint16_t settle(struct builder *builder) {
  size_t bytes = builder->count * sizeof *builder->found;
  qsort(builder->found, builder->count, sizeof *builder->found, by_node);
  struct state **bucket = &builder->buckets[ng_hash(0, builder->found, bytes) % BUCKETS], *state;
  for (state = *bucket; state; state = state->next_in_bucket)
    if (state->count == builder->count && memcmp(state->nodes, builder->found, bytes) == 0)
      return state->number;
  uint16_t number = builder->last ? builder->last->number + 1 : 0;
  if (number == MAX_STATES)
    ng_refuse(builder->arena, NULL, "pattern: it passes the limit of %d states", MAX_STATES);
  if (!(state = ng_take(builder->arena, 1, sizeof *state + bytes)))
    return 0;
  *state = (struct state){NULL, *bucket, number, builder->count};
  memcpy(state->nodes, builder->found, bytes);
  if (builder->last)
    builder->last->next = state;
  *bucket = builder->last = state;
  return number;
}

static uint16_t step(struct builder *builder, const struct state *state, uint32_t code) {
  start_search(builder);
  for (size_t i = 0; i < state->count; i++) {
    const struct ng_node *node = &builder->nodes[state->nodes[i]];
    bool within = false;
    for (uint32_t k = node->first; k < node->end; k++)
      within |= code >= builder->codes[k].first && code <= builder->codes[k].last;
    ng_spend(builder->arena, 1 + node->end - node->first);
    if (node->kind == NG_NODE_SET && within != node->negated)
      reach(builder, node->next);
  }
  finish_search(builder, NG_NODE_FORK);
  return settle(builder);
}

/* The clauses that a string which ends in this state matches. */
static uint64_t find_matches(struct builder *builder, const struct state *state) {
  uint64_t matches = 0;
  start_search(builder);
  for (size_t i = 0; i < state->count; i++)
    reach(builder, state->nodes[i]);
  finish_search(builder, NG_NODE_END);
  for (size_t i = 0; i < builder->count; i++) {
    const struct ng_node *node = &builder->nodes[builder->found[i]];
    if (node->kind == NG_NODE_MATCH)
      matches |= UINT64_C(1) << node->clause;
  }
  return matches;
}

static bool satisfies(const struct ng_patterns *patterns, uint64_t matches) {
  bool found = true;
  for (size_t clause = 0; clause < patterns->clauses; clause++) {
    found &= (matches ^ patterns->negative) >> clause & 1;
    if (patterns->last >> clause & 1) {
      if (found == (patterns->unwanted >> clause & 1))
        return false;
      found = true;
    }
  }
  return true;
}

static void find_classes(struct ng_arena *arena, const struct ng_patterns *patterns,
                         struct ng_automaton *automaton) {
  const struct ng_codes *codes = patterns->codes.data;
  size_t count = patterns->codes.size / sizeof *codes, kept = 1;
  uint32_t *starts = calloc(2 * count + 1, sizeof *starts);
  for (size_t i = 0; starts && i < count; i++) {
    starts[2 * i] = codes[i].first;
    starts[2 * i + 1] = codes[i].last < NG_LAST_CODE ? codes[i].last + 1 : 0;
  }
  if (starts)
    qsort(starts, 2 * count + 1, sizeof *starts, by_code);
  for (size_t i = 1; starts && i <= 2 * count; i++)
    if (starts[i] != starts[kept - 1])
      starts[kept++] = starts[i];
  automaton->classes = kept;
  automaton->starts =
      ng_keep(arena, &(struct ng_buffer){starts, kept * sizeof *starts,
                                         .failed = !starts || patterns->codes.failed});
}

static void find_distances(struct ng_arena *arena, const struct ng_automaton *automaton,
                           uint16_t *distance, size_t states) {
  size_t classes = automaton->classes;
  for (bool changed = true; changed && ng_spend(arena, states * classes);) {
    changed = false;
    for (size_t i = states * classes; i-- > 0;)
      if (distance[automaton->next[i]] + 1 < distance[i / classes]) {
        distance[i / classes] = distance[automaton->next[i]] + 1;
        changed = true;
      }
  }
}

static void find_longest(struct ng_arena *arena, struct ng_automaton *automaton, size_t states,
                         size_t least) {
  uint16_t *longest = ng_take(arena, states, sizeof *longest);
  size_t classes = automaton->classes;
  for (bool changed = longest && least; changed && ng_spend(arena, states * classes);) {
    changed = false;
    for (size_t i = states * classes; i-- > 0;) {
      uint16_t next = automaton->next[i], *own = &longest[i / classes];
      if (automaton->distance[next] != NG_NEVER && *own < least && *own <= longest[next] &&
          *own < NG_NEVER) {
        *own = longest[next] < NG_NEVER ? longest[next] + 1 : NG_NEVER;
        changed = true;
      }
    }
  }
  automaton->longest = longest;
}

static void build(struct builder *builder, const struct ng_patterns *patterns,
                  struct ng_automaton *automaton, struct ng_arena *lasting, size_t least) {
  struct ng_buffer next = {0}, distances = {0};
  start_search(builder);
  reach(builder, patterns->entry);
  finish_search(builder, NG_NODE_START);
  settle(builder);
  for (const struct state *state = builder->last; state && !*builder->arena->error;
       state = state->next) {
    for (size_t i = 0; i < automaton->classes && !*builder->arena->error; i++)
      ng_buffer_append(&next, &(uint16_t){step(builder, state, automaton->starts[i])}, 2);
    bool accepts = satisfies(patterns, find_matches(builder, state));
    ng_buffer_append(&distances, &(uint16_t){accepts ? 0 : NG_NEVER}, 2);
  }
  automaton->next = ng_keep(lasting, &next);
  uint16_t *distance = ng_keep(lasting, &distances);
  automaton->distance = distance;
  if (distance && !*builder->arena->error) {
    find_distances(lasting, automaton, distance, distances.size / 2);
    find_longest(lasting, automaton, distances.size / 2, least);
  }
}

const struct ng_automaton *ng_make_automaton(struct ng_arena *arena, struct ng_patterns *patterns,
                                             size_t least) {
  struct ng_automaton *automaton = ng_take(arena, 1, sizeof *automaton);
  struct ng_arena scratch = {.work = arena->work};
  size_t count = patterns->nodes.size / sizeof(struct ng_node), before = arena->work;
  struct builder builder = {&scratch,
                            patterns->nodes.data,
                            patterns->codes.data,
                            .visits = ng_take(&scratch, count, sizeof(uint32_t)),
                            .found = ng_take(&scratch, count, sizeof(uint16_t)),
                            .buckets = ng_take(&scratch, BUCKETS, sizeof(struct state *))};
  if (automaton)
    find_classes(arena, patterns, automaton);
  if (automaton && !*arena->error && !*scratch.error)
    build(&builder, patterns, automaton, arena, least);
  if (*scratch.error)
    ng_refuse(arena, NULL, "%s", scratch.error);
  ng_spend(arena, scratch.work - before);
  ng_arena_free(&scratch);
  NG_FREE(patterns->nodes.data, patterns->codes.data);
  return *arena->error ? NULL : automaton;
}

uint16_t ng_follow(const struct ng_automaton *automaton, uint16_t state, struct ng_codes codes,
                   struct ng_lengths room) {
  size_t class = 0;
  for (size_t high = automaton->classes; high - class > 1;) {
    size_t middle = class + (high - class) / 2;
    *(automaton->starts[middle] <= codes.first ? &class : &high) = middle;
  }
  for (; class < automaton->classes && automaton->starts[class] <= codes.last; class ++) {
    uint16_t next = automaton->next[state * automaton->classes + class];
    if (automaton->distance[next] != NG_NEVER && automaton->distance[next] <= room.most &&
        automaton->longest[next] >= room.least)
      return next;
  }
  return NG_NEVER;
}
