/* A spec's model, built for this machine and loaded into needlegen. Every target gives these bits.
 */
#ifndef EVAL_LIBRARY_H
#define EVAL_LIBRARY_H

#include "../../runtime/api/query.h"
#include "../../runtime/api/session.h"
#include "../emit/emit.h"

/* The functions are the library's, without its prefix. */
struct library {
  void *handle;
  const char *name; /* the model's, which is the prefix of its symbols */
  ng_session *session;
  const ng_description *description;
  const char *(*error)(const ng_session *);
  void (*reset)(ng_session *);
  void (*close)(ng_session *);
  int (*tokenize)(ng_session *, const char *, size_t, const int32_t **, size_t *);
  int (*feed)(ng_session *, const int32_t *, size_t, float *, size_t);
  int (*chat_many)(ng_session *, const ng_request *, size_t, size_t, ng_receiver, void *);
  const ng_result *(*last_result)(const ng_session *);
};

/* Opens a session of the shared library of the model `name`. With `threads` 0, the library
 * chooses how many to use. */
struct library load_library(const char *path, const char *name, size_t threads);

/* Stores the address of one of the library's functions. `function` points to a pointer to one. */
void bind_function(const struct library *library, const char *name, void *function);

/* Closes the session, and unloads the library. */
void close_library(const struct library *library);

/* Returns a copy of the spec that builds a shared library for this machine, under another name. */
struct spec *as_library(const struct spec *spec, const char *name);

/* Builds such a spec in the cache, if it is not there already, and loads it. */
struct library build_library(const struct spec *spec, const struct model *model,
                             const struct toolchain *toolchain, size_t threads);

#endif
