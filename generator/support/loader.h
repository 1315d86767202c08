/* Loads a shared library that needlegen has just built, for calibration and for `needlegen eval`.
 * On any error these fail with the dynamic loader's message. */
#ifndef LOADER_H
#define LOADER_H

/* Returns the library's handle, as dlopen does. */
void *load_shared(const char *path);

/* Returns the address of a symbol that has the model's prefix. For example, a `model` of "tiny" and
 * a `name` of "open" find tiny_open. */
void *find_symbol(void *handle, const char *model, const char *name);

#endif
