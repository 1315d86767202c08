/* The decode loop. Each step runs a forward pass, samples a token, and hands it to a reader. The
 * reader belongs to the model's protocol: it adds the token to the answer, and decides what may
 * follow, for example by starting a grammar when a tool call opens. */
#ifndef NG_DECODE_H
#define NG_DECODE_H

#include "constrain.h"
#include "output.h"

/* Takes a sampled token, and returns false to end the answer. The answer then counts as ended by
 * the model, unless the reader has set the decoder's `ending`. */
typedef bool ng_reader(void *context, int32_t id);

/* Empties the answer, and lifts any constraint. */
void ng_start_answer(struct ng_decoder *decoder, const ng_options *options);

/* Decodes an answer of up to `room` tokens. The prompt must have been prefilled, with the row of
 * its last token kept. */
void ng_decode(struct ng_decoder *decoder, const struct ng_buffer *prompt, size_t room,
               ng_reader *read, void *context);

#endif
