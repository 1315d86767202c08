#include "library.h"

#include "../support/process.h"

#include <string.h>

/* `function` points to a pointer to one. */
static void bind(void *handle, const char *model, const char *name, void *function) {
  void *symbol = find_symbol(handle, model, name);
  memcpy(function, (const void *)&symbol, sizeof symbol);
}

struct library load_library(const char *path, const char *name, size_t threads) {
  struct library library = {0};
  ng_session *(*open)(int, const char **) = NULL;
  const ng_description *(*describe)(void) = NULL;
  const char *error = NULL;
  void *handle = load_shared(path);
  bind(handle, name, "open", (void *)&open);
  bind(handle, name, "describe", (void *)&describe);
  bind(handle, name, "error", (void *)&library.error);
  bind(handle, name, "reset", (void *)&library.reset);
  bind(handle, name, "close", (void *)&library.close);
  bind(handle, name, "tokenize", (void *)&library.tokenize);
  bind(handle, name, "feed", (void *)&library.feed);
  bind(handle, name, "chat_many", (void *)&library.chat_many);
  bind(handle, name, "last_result", (void *)&library.last_result);
  library.description = describe();
  if (!(library.session = open((int)threads, &error)))
    fail("%s", error);
  return library;
}
