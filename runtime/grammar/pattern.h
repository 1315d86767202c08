/* A schema's patterns (ECMA-262, without back-references, \b and \p, and with look-ahead only
 * after a leading ^) as one deterministic automaton over code points. pattern.c parses them;
 * automaton.c does the rest. */
#ifndef NG_PATTERN_H
#define NG_PATTERN_H

#include "arena.h"

enum { NG_LAST_CODE = 0x10FFFF, NG_NEVER = UINT16_MAX, NG_MAX_CLAUSES = 64 };

struct ng_codes {
  uint32_t first, last;
};

struct ng_node {
  enum { NG_NODE_FORK, NG_NODE_SET, NG_NODE_START, NG_NODE_END, NG_NODE_MATCH } kind;
  bool negated;
  uint8_t clause;       /* that a match ends */
  uint32_t next, other; /* 0 for none; only a fork has both */
  uint32_t first, end;  /* of a set's codes */
};

/* Starts as all zero. Node 0 is a dummy. A pattern is a clause for each of its look-aheads and then
 * one for the rest. The sets have a bit for each clause. */
struct ng_patterns {
  struct ng_buffer nodes, codes;
  uint32_t entry;
  size_t clauses;
  uint64_t negative; /* look-aheads that must not match */
  uint64_t last;     /* those that end a pattern */
  uint64_t unwanted; /* those of `last` whose pattern must not be found */
};

/* Adds a pattern, which must be found somewhere in a string, or with `unwanted` nowhere. Errors are
 * placed at `where`. */
void ng_add_pattern(struct ng_arena *arena, struct ng_patterns *patterns, const char *text,
                    size_t size, bool unwanted, const struct ng_json *where);

/* State 0 is the first. */
struct ng_automaton {
  size_t classes;
  const uint32_t *starts;   /* [classes]: the first code of each */
  const uint16_t *next;     /* [state][class] */
  const uint16_t *distance; /* [state]: the fewest characters to a match, or NG_NEVER */
  const uint16_t *longest;  /* [state]: the most, counted up to the least length of the string */
};

/* For strings that match all of the patterns, which it frees. NULL on an error. */
const struct ng_automaton *ng_make_automaton(struct ng_arena *arena, struct ng_patterns *patterns,
                                             size_t least);

/* How many more characters a string must have, and may. */
struct ng_lengths {
  size_t least, most;
};

/* A state that one of the codes leads to and that has a match within those lengths; or NG_NEVER. */
uint16_t ng_follow(const struct ng_automaton *automaton, uint16_t state, struct ng_codes codes,
                   struct ng_lengths room);

#endif
