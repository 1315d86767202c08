/* Loads a library that needlegen has built. Each of these fails with the loader's message. */
#ifndef LOADER_H
#define LOADER_H

void *load_shared(const char *path);

/* The symbol MODEL_NAME. */
void *find_symbol(void *handle, const char *model, const char *name);

#endif
