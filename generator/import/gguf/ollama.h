/* Corrects GGUF files from Ollama's own converter, whose metadata differs from what llama.cpp's
 * converter writes for the same model. */
#ifndef OLLAMA_H
#define OLLAMA_H

#include "container.h"

/* If the file is one of Ollama's Gemma 3, LFM2 or Llama 3 files, rewrites its metadata as
 * llama.cpp's converter would have written it. The tensors of a vision tower are marked as
 * taken, so that they are not reported as unused. Other files are left unchanged. */
void correct_ollama(struct gguf *gguf);

#endif
