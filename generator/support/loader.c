/* Wraps dlopen and dlsym, so that their errors end needlegen with a message. */
#include "process.h"

#include <dlfcn.h>

static void *checked(void *result) {
  if (!result)
    fail("%s", dlerror());
  return result;
}

void *load_shared(const char *path) {
  return checked(dlopen(path, RTLD_NOW));
}

void *find_symbol(void *handle, const char *model, const char *name) {
  return checked(dlsym(handle, format("%s_%s", model, name)));
}
