/* What Python, Java and JavaScript call for a turn. It turns named fields into a query, and the
 * result into named parts, so that each language has only to carry text and numbers.
 *
 * A field has a name, a text and a number, of which most use only one:
 *
 *   text, messages, results    the question, as for the ng_query_kind of that name
 *   tools, schema              as in ng_query
 *   only                       the names of this turn's tools, between commas
 *   tool_choice                as for ng_set_tool_choice
 *   seed                       an unsigned decimal text, since a double cannot hold 64 bits
 *   stream                     "text" for the answer's text as it is written, or "output" for what
 *                              the program would print
 *   any other                  its number is for ng_set_number
 *
 * A part is its name, a space and its text. Each `piece` is streamed, and the rest follow the
 * answer: `text`, `reasoning`, `report`, `confidence`, `argument_confidence`, `prompt_tokens` and
 * `tokens`; `call` or `suppressed` with a tool's name, and then `arguments`; `overruled` for each
 * path; and `truncated` and `cut_call` if those hold. */
#ifndef NG_BINDING_H
#define NG_BINDING_H

#include "../api/session.h"

struct ng_question {
  const char *fields;    /* each one's name and then its text, both with a NUL after them */
  const double *numbers; /* one for each field */
  size_t count;
  void (*tell)(const char *part, size_t size, void *user);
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
