/* Reads a chat model's answer: maybe its thinking, then text or a schema's value, and maybe calls.
 */
#ifndef NG_CONVERSATION_ANSWER_H
#define NG_CONVERSATION_ANSWER_H

#include "conversation.h"

/* What the prompt leaves of an answer's thinking. */
enum ng_thinking { NG_NO_THINKING, NG_MAY_THINK, NG_IS_THINKING };

/* Leaves the text in the decoder, and the thinking and the calls in the conversation's `told`. A
 * resumed answer goes on from text that the prompt ends with. Returns false if the answer's tokens
 * must not stay in the conversation, since they have a call that was held back or lacks markers. */
bool ng_read_answer(struct ng_conversation *conversation, bool resumed, enum ng_thinking thinking,
                    size_t room);

/* Writes the whole answer as a line of JSON, the conversation's `told.report`. */
void ng_report_answer(struct ng_conversation *conversation);

#endif
