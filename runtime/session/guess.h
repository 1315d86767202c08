/* Guesses the next tokens, for one pass to check. They come from what the grammar forces, or from
 * the longest earlier match of the last tokens. How many are worth a row each is learnt from how
 * often their kind was right, and from what passes have cost; no answer depends on that. */
#ifndef NG_GUESS_H
#define NG_GUESS_H

#include "choose.h"

enum { NG_MAX_GUESSES = NG_MAX_KEPT - 1, NG_GUESS_KINDS = 13 };

struct ng_guesser {
  size_t most;
  int32_t draft[NG_MAX_GUESSES]; /* also those that were not worth a row, to learn from */
  uint8_t kinds[NG_MAX_GUESSES];
  size_t count, checked;
  float right[NG_GUESS_KINDS]; /* how often */
  float seconds;               /* of a pass without guesses; 0 until one has been timed */
  float costs[NG_MAX_KEPT];    /* of one with so many, in such passes */
  struct ng_buffer forced;     /* ids */
};

void ng_start_guesser(struct ng_guesser *guesser);

/* Takes the tokens that the model has chosen since the last call. */
void ng_check_draft(struct ng_guesser *guesser, const struct ng_buffer *ids);

/* Drafts what follows the chooser's context, and returns how many of those to feed. */
size_t ng_draft(struct ng_guesser *guesser, struct ng_chooser *chooser, size_t most);

void ng_time_pass(struct ng_guesser *guesser, size_t guesses, double seconds);

#endif
