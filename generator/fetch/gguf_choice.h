/* Decides which GGUF file is meant by hf:OWNER/NAME or hf:OWNER/NAME:TAG, since a repository often
 * has one for each quantisation. */
#ifndef GGUF_CHOICE_H
#define GGUF_CHOICE_H

#include "hub.h"

/* Returns the name of the file that has the repository's tag. Without a tag, returns the Q4_K_M
 * file, or else the Q8_0 file, or else the only model. Returns NULL if there is no tag and the
 * repository has a safetensors checkpoint, an adapter, or no GGUF file. When no single file fits,
 * fails with a list of the candidates. */
const char *choose_gguf(struct repository *repository);

#endif
