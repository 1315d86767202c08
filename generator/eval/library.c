#include "library.h"

#include "../plan/planner.h"
#include "../run/cache.h"
#include "../support/process.h"

#include <dlfcn.h>
#include <string.h>

void bind_function(const struct library *library, const char *name, void *function) {
  void *symbol = find_symbol(library->handle, library->name, name);
  memcpy(function, (const void *)&symbol, sizeof symbol);
}

struct library load_library(const char *path, const char *name, size_t threads) {
  struct library library = {load_shared(path), .name = name};
  ng_session *(*open)(int, const char **) = NULL;
  const ng_description *(*describe)(void) = NULL;
  const char *error = NULL;

  bind_function(&library, "open", (void *)&open);
  bind_function(&library, "describe", (void *)&describe);
  bind_function(&library, "error", (void *)&library.error);
  bind_function(&library, "reset", (void *)&library.reset);
  bind_function(&library, "close", (void *)&library.close);
  bind_function(&library, "tokenize", (void *)&library.tokenize);
  bind_function(&library, "feed", (void *)&library.feed);
  bind_function(&library, "chat_many", (void *)&library.chat_many);
  bind_function(&library, "last_result", (void *)&library.last_result);
  library.description = describe();
  if (!(library.session = open((int)threads, &error)))
    fail("%s", error);
  return library;
}

void close_library(const struct library *library) {
  library->close(library->session);
  dlclose(library->handle);
}

struct spec *as_library(const struct spec *spec, const char *name) {
  struct spec *library = for_this_machine(spec, OUTPUT_SHARED);
  library->name = name;
  decline_draft(library); /* which would change no score */
  return library;
}

struct library build_library(const struct spec *spec, const struct model *model,
                             const struct toolchain *toolchain, size_t threads) {
  const struct plan *plan = make_plan(spec, model, choose_host());
  return load_library(build_cached(plan, toolchain, plan->name), plan->name, threads);
}
