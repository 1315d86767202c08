/* Gets the program that `needlegen run` starts, from the build cache. */
#ifndef RUN_PROGRAM_H
#define RUN_PROGRAM_H

#include "../support/base.h"

struct program {
  const char *path;
  bool chats; /* whether it is a language model, and not a lone attention layer */
};

/* Returns the spec's program, after building it if any of its inputs has changed. If none has, this
 * reads no weights, and asks neither the hub nor the compiler. `argument` is as for read_spec, and
 * `compiler` and `jobs` are as for name_toolchain. `serves` asks for a program with the HTTP
 * server. */
struct program obtain_program(const char *argument, bool serves, const char *compiler, size_t jobs);

#endif
