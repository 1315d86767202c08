/* Regular expressions for a schema's `pattern` and `patternProperties`. The syntax is ECMA-262's,
 * with the additions of Python, Go and Rust that docs/patterns.md lists.
 *
 * pattern.c parses patterns into a nondeterministic finite automaton (NFA) over code points. dfa.c
 * converts that to a deterministic one (DFA), which the matcher steps as a string is written. Where
 * no DFA can be built, as for a back-reference, backtrack.c can still run the NFA on a finished
 * string. */
#ifndef NG_PATTERN_H
#define NG_PATTERN_H

#include "charset.h"

/* As a DFA state or as a distance, this means that no match can be reached. */
enum { NG_UNREACHABLE = UINT16_MAX };

/* Node 0 means no node. Node 1 is the accepting node of every pattern and every look-around. */
enum { NG_MATCH = 1 };

/* A node of the NFA. Unless its kind says otherwise, matching continues at the node `next`. */
struct ng_nfa_node {
  enum {
    NG_NODE_FORK,     /* continues at `other` or at `next`, consuming nothing */
    NG_NODE_SET,      /* consumes a code point in the ranges from `first` up to `end` */
    NG_NODE_START,    /* asserts that this is the start of the string */
    NG_NODE_LOOK,     /* asserts that the subpattern numbered `first` matches here */
    NG_NODE_SAVE,     /* stores the position in the capture cell numbered `first` */
    NG_NODE_REFERENCE /* consumes the text between the capture cells `first` and `first` + 1 */
  } kind;
  bool negated;    /* for a look-around: the subpattern must not match */
  bool caseless;   /* for a back-reference: letter case is ignored */
  bool loops;      /* for a fork: `other` is the body of a loop, which leads back here */
  bool next_first; /* for a fork: backtracking tries `next` before `other` */
  uint32_t next, other;
  uint32_t first, end;
};

/* A part of the NFA that is matched by itself: a whole pattern that must match (NG_WANTED) or must
 * not (NG_UNWANTED), a look-ahead, a look-behind, or an atomic group. Its number is higher than
 * those of all subpatterns that it uses. */
struct ng_subpattern {
  enum ng_subpattern_kind { NG_WANTED, NG_UNWANTED, NG_AHEAD, NG_BEHIND, NG_ATOMIC } kind;
  uint32_t entry;
};

/* Anchors and word boundaries are built from look-arounds at a single character. For example, $ is
 * a negated NG_ANY_AHEAD. Each of these is built once in an NFA, and shared by all its uses. */
enum ng_neighbour {
  NG_ANY_AHEAD,
  NG_LINE_AHEAD,
  NG_LINE_BEHIND,
  NG_WORD_AHEAD,
  NG_WORD_BEHIND,
  NG_NEIGHBOURS
};

/* An NFA for one or more patterns. Zero-initialise it before adding the first pattern. */
struct ng_nfa {
  struct ng_buffer nodes, ranges, subpatterns;
  /* For each, its subpattern's number plus 1, or 0 if unbuilt. */
  uint32_t neighbours[NG_NEIGHBOURS];
  bool backtracking; /* the NFA is for backtrack.c, which supports more syntax */
  size_t length;     /* if so, the size in bytes of the string to be matched */
  uint32_t groups;   /* if so, the number of capturing groups so far */
};

/* Parses a pattern into the NFA. The pattern must match somewhere in a string, or with `unwanted`,
 * nowhere in it. `text` must end with a NUL. Errors are recorded in the arena at the location of
 * `where`, which may be NULL. */
void ng_add_pattern(struct ng_arena *arena, struct ng_nfa *nfa, const char *text, size_t size,
                    bool unwanted, const struct ng_json *where);

/* backtrack.c: returns whether a pattern matches somewhere in a JSON string. The result means
 * nothing if the arena has an error afterwards. */
bool ng_search(struct ng_arena *arena, const char *pattern, size_t size,
               const struct ng_json *string);

/* A DFA, whose start state is 0. The code points are divided into intervals, and intervals that no
 * pattern distinguishes form one equivalence class, which keeps the transition table small. */
struct ng_dfa {
  size_t intervals, classes;
  const uint32_t *starts;   /* [intervals]: the first code point of each, ascending */
  const uint32_t *class_of; /* [intervals]: the equivalence class of each */
  const uint16_t *next;     /* [state][class]: the transition table */
  /* [state]: the fewest characters that lead to an accepting state, or NG_UNREACHABLE */
  const uint16_t *distance;
  /* [state]: the most characters that do so, counted only up to the string's minLength */
  const uint16_t *longest;
};

/* Builds the DFA for strings that satisfy all patterns of the NFA, and frees the NFA's buffers.
 * `least` is the string's minLength. Returns NULL on an error. */
const struct ng_dfa *ng_make_dfa(struct ng_arena *arena, struct ng_nfa *nfa, size_t least);

/* How many more characters a string must have, and how many more it may have. */
struct ng_lengths {
  size_t least, most;
};

/* Returns a state to which one of the code points leads, and from which a match is reachable within
 * the lengths `room`; or NG_UNREACHABLE. `codes` is a range because a character whose UTF-8 bytes
 * or escape are incomplete may still become any of several code points. */
uint16_t ng_dfa_step(const struct ng_dfa *dfa, uint16_t state, struct ng_code_range codes,
                     struct ng_lengths room);

#endif
