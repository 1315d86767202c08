/* What a program refuses, where it could not give the prompt that the chat template does. */
#ifndef NG_REFUSALS_H
#define NG_REFUSALS_H

#include "transcript.h"

/* A bit for each oddity of a message after one by `last`. A message by nobody asks for an answer.
 */
uint32_t ng_edge_cases(const struct ng_writer *writer, enum ng_speaker last,
                       struct ng_message message);

/* A word that the form refuses, in the message or the system's; of size 0 for none. */
struct ng_passage ng_refused_word(const struct ng_writer *writer, struct ng_message message);

/* The first of some, to follow "takes no". */
const char *ng_name_edge_case(uint32_t edge_cases);

#endif
