/* Streams an answer to the caller's listener and callback, while it is being decoded.
 *
 * Text that may be the start of a stop string is held back until that is known, and each token's
 * log-probabilities are released together with its text. Every function here that returns bool
 * gives whether decoding should go on, and sets the decoder's `ending` if it should not. */
#ifndef NG_OUTPUT_H
#define NG_OUTPUT_H

#include "decoder.h"

void ng_start_output(struct ng_decoder *decoder);

/* Releases the decoder's text up to `end`, which will not change any more. */
bool ng_stream_text(struct ng_decoder *decoder, size_t end);

/* Gives the listener an ng_event other than text, after any text that was held back. */
bool ng_stream_event(struct ng_decoder *decoder, int event, const char *text, size_t size);

/* Calls the options' callback, if there is one. With no text, this only lets it end the answer. */
bool ng_call_back(struct ng_decoder *decoder, const char *text, size_t size);

/* Notes that the token `id`, which has just been sampled, wrote the text from `start` on. */
void ng_note_token(struct ng_decoder *decoder, int32_t id, size_t start);

/* Looks for a special token that is a stop string, and asks the query's interrupt. */
bool ng_may_go_on(struct ng_decoder *decoder);

/* Cuts the text at a stop string, and releases what is left of it. */
void ng_finish_output(struct ng_decoder *decoder);

#endif
