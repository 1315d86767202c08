/* A schema's patterns: ECMA-262's regular expressions, and what other dialects add to them.
 *
 * pattern.c parses them into a nondeterministic automaton over code points. automaton.c makes that
 * deterministic, for the grammar to follow as a string is written. Where that is impossible, as
 * with a back-reference, backtrack.c can still match a finished string. */
#ifndef NG_PATTERN_H
#define NG_PATTERN_H

#include "charset.h"

enum { NG_UNREACHABLE = UINT16_MAX };

/* Node 0 stands for none. Every pattern and every look-around ends in node 1. */
enum { NG_MATCH = 1 };

struct ng_node {
  enum {
    NG_NODE_FORK,     /* goes on at `other` or at `next` */
    NG_NODE_SET,      /* takes one code point of the ranges from `first` up to `end` */
    NG_NODE_START,    /* holds at the start of the string */
    NG_NODE_LOOK,     /* holds where the subpattern numbered `first` matches */
    NG_NODE_SAVE,     /* notes where a group starts or ends, in the slot numbered `first` */
    NG_NODE_REFERENCE /* takes the text of the group whose start is in that slot */
  } kind;
  bool negated;    /* a look that holds where its subpattern does not match */
  bool caseless;   /* of a reference */
  bool loops;      /* a fork that its `other` leads back to */
  bool next_first; /* a fork that prefers `next` */
  uint32_t next, other;
  uint32_t first, end;
};

/* A whole pattern, or a part that is matched by itself. It is numbered after all that it uses. */
struct ng_subpattern {
  enum ng_subpattern_kind { NG_WANTED, NG_UNWANTED, NG_AHEAD, NG_BEHIND, NG_ATOMIC } kind;
  uint32_t entry;
};

/* Anchors and word boundaries are look-arounds at one character, which all their uses share. */
enum ng_neighbour {
  NG_ANY_AHEAD,
  NG_LINE_AHEAD,
  NG_LINE_BEHIND,
  NG_WORD_AHEAD,
  NG_WORD_BEHIND,
  NG_NEIGHBOURS
};

/* Starts as all zero. */
struct ng_nfa {
  struct ng_buffer nodes, ranges, subpatterns;
  uint32_t neighbours[NG_NEIGHBOURS]; /* the numbers of their subpatterns plus 1, or 0 */
  bool backtracking;                  /* they are for backtrack.c, which supports more */
  size_t length;                      /* then, the bytes of the string that it will match */
  uint32_t groups;                    /* and how many of their groups capture */
};

/* Adds a pattern, which must be found somewhere in a string, or with `unwanted` nowhere. Errors are
 * placed at `where`. */
void ng_add_pattern(struct ng_arena *arena, struct ng_nfa *patterns, const char *text, size_t size,
                    bool unwanted, const struct ng_json *where);

/* backtrack.c: whether a pattern is found in a string. The answer means nothing after an error. */
bool ng_search(struct ng_arena *arena, const char *pattern, size_t size,
               const struct ng_json *string);

/* State 0 is the first. Code points that no pattern tells apart form a class, which may consist of
 * many intervals. */
struct ng_dfa {
  size_t intervals, classes;
  const uint32_t *starts;   /* [intervals]: the first code of each */
  const uint32_t *class_of; /* [intervals] */
  const uint16_t *next;     /* [state][class] */
  const uint16_t *distance; /* [state]: the fewest characters to a match, or NG_UNREACHABLE */
  const uint16_t *longest;  /* [state]: the most, counted up to the least length of the string */
};

/* For strings that match all of the patterns, which it frees. NULL on an error. */
const struct ng_dfa *ng_make_dfa(struct ng_arena *arena, struct ng_nfa *patterns, size_t least);

/* How many more characters a string must have, and may. */
struct ng_lengths {
  size_t least, most;
};

/* A state that one of the codes leads to and that has a match within those lengths; or
 * NG_UNREACHABLE. */
uint16_t ng_dfa_step(const struct ng_dfa *automaton, uint16_t state, struct ng_code_range codes,
                     struct ng_lengths room);

#endif
