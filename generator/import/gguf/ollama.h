/* Files from Ollama's own converter, which differ from those of llama.cpp's. */
#ifndef OLLAMA_H
#define OLLAMA_H

#include "container.h"

/* Changes the metadata of such a file to what llama.cpp's converter would have written, and marks
 * the tensors that text never passes through as taken. Other files are left as they are. */
void correct_ollama(struct gguf *gguf);

#endif
