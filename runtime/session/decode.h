/* The decode loop: feed, choose, and hand the token to a reader, which emits it and says what may
 * come next. */
#ifndef NG_DECODE_H
#define NG_DECODE_H

#include "constrain.h"
#include "output.h"

/* Returns false to end the answer. That counts as the model's doing, unless it sets `ending`. */
typedef bool ng_reader(void *context, int32_t id);

/* Empties the answer, and lifts any constraint. */
void ng_start_answer(struct ng_decoder *decoder, const ng_options *options);

/* Starts from the row that the prompt has kept, and takes up to `room` tokens. */
void ng_decode(struct ng_decoder *decoder, const struct ng_buffer *prompt, size_t room,
               ng_reader *read, void *context);

#endif
