/* What Python and Java call for a turn. It settles the defaults, and takes the answer apart, so
 * that each language has only to carry text and numbers. */
#ifndef NG_BINDING_H
#define NG_BINDING_H

#include "../api/session.h"

#include <stdint.h>

/* The templates in python/ and java/ number these three lists alike. */
enum ng_question_kind {
  NG_ASK_TEXT,
  NG_ASK_MESSAGES, /* a JSON list, as for ng_chat_messages */
  NG_ASK_RESULTS   /* a JSON list, with one for each of the last calls */
};

enum ng_number {
  NG_NUMBER_MAX_TOKENS,
  NG_NUMBER_TEMPERATURE,
  NG_NUMBER_TOP_K,
  NG_NUMBER_TOP_P,
  NG_NUMBER_MIN_P,
  NG_NUMBER_REPEAT_PENALTY,
  NG_NUMBER_PRESENCE_PENALTY,
  NG_NUMBER_FREQUENCY_PENALTY,
  NG_NUMBER_SPECULATE,
  NG_NUMBER_MIN_CONFIDENCE,
  NG_NUMBERS
};

enum ng_part {
  NG_PART_PIECE, /* of the text, as it is written; the others follow the answer */
  NG_PART_TEXT,
  NG_PART_REASONING,
  NG_PART_REPORT,    /* the JSON that ng_chat gives with tools, and for Needle */
  NG_PART_CALL,      /* the name of a tool, */
  NG_PART_ARGUMENTS, /* and then these, as JSON */
  NG_PART_CONFIDENCE,
  NG_PART_OVERRULED, /* one path */
  NG_PART_PROMPT_TOKENS,
  NG_PART_TOKENS,
  NG_PART_TRUNCATED,  /* empty, and told only if the answer was cut */
  NG_PART_SUPPRESSED, /* as NG_PART_CALL, for a call that was held back */
  NG_PART_ARGUMENT_CONFIDENCE,
  NG_PART_CUT_CALL /* empty, and told only if the answer was cut within a call */
};

struct ng_question {
  const char *text;
  const char *schema, *tool_choice; /* may be NULL */
  double numbers[NG_NUMBERS];       /* NaN for a default */
  uint64_t seed;
  int kind;
  int streams; /* whether pieces are told */
  void (*tell)(int part, const char *text, size_t size, void *user);
  int (*stopped)(void *user); /* is asked for each token, and each batch of a prompt */
  void *user;
};

#pragma GCC visibility push(default)

/* Returns a status. */
int ng_binding_ask(ng_session *session, const struct ng_question *question);

/* A `stopped` that reads the int at `flag`, which another thread may set. */
int ng_binding_is_set(void *flag);

#pragma GCC visibility pop
#endif
