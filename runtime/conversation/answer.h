/* Decodes a chat model's answer. An answer has optional reasoning, then text or a schema's
 * value, and then optional tool calls. */
#ifndef NG_CONVERSATION_ANSWER_H
#define NG_CONVERSATION_ANSWER_H

#include "conversation.h"

/* Whether the answer cannot have reasoning, may open some, or starts within it. */
enum ng_thinking { NG_NO_THINKING, NG_MAY_THINK, NG_IS_THINKING };

/* Decodes an answer of up to `room` tokens. Leaves its text in the decoder, and its reasoning
 * and calls in the conversation's `parts`. A `resumed` answer continues text that the prompt
 * ends with. Returns false if the answer's tokens must not stay in the sequence because they
 * differ from the answer as it is given, as when a call was held back or a stop string was cut
 * off. */
bool ng_read_answer(struct ng_conversation *conversation, bool resumed, enum ng_thinking thinking,
                    size_t room);

/* Writes the whole answer as a line of JSON, to the conversation's `parts.report`. */
void ng_report_answer(struct ng_conversation *conversation);

#endif
