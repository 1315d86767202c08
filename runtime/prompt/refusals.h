/* Detects messages that a program must refuse, because the chat format would render them
 * differently from the model's real template. The build records which edge cases and which words
 * those are (chat_format.h). The chat protocol checks each message before it accepts it, and the
 * learner uses the same functions to confirm that every mismatch it finds is refused. */
#ifndef NG_REFUSALS_H
#define NG_REFUSALS_H

#include "transcript.h"

/* Returns a bit for each ng_edge_case that `message` or the writer's system message presents,
 * whether or not it is refused; mask the result with ng_chat_format.refused. `last` is the
 * speaker of the previous message. A message by NG_BY_NOBODY stands for the generation prompt.
 * The message's text, thought and calls must not be NULL. */
uint32_t ng_edge_cases(const struct ng_writer *writer, enum ng_speaker last,
                       struct ng_message message);

/* Returns a word of the format's refused lists (enum ng_chat_word) that occurs in the writer's
 * system message or in `message`. The result has size 0 if there is none. */
struct ng_passage ng_refused_word(const struct ng_writer *writer, struct ng_message message);

/* Describes the lowest edge case in a mask that is not 0. The phrase completes the error "this
 * model's chat template takes no ...". */
const char *ng_name_edge_case(uint32_t edge_cases);

#endif
