/* needlegen's commands, each in the file of its name. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "support/base.h"

struct options {
  const char *spec, *folder, *target, *compiler, *text, *requests; /* NULL where not given */
  size_t jobs;                                                     /* 0 where not given */
  bool json, emit_only;
};

void run_build(const struct options *options);
void run_eval(const struct options *options);
void run_inspect(const struct options *options);
void run_targets(const struct options *options);
void run_tune(const struct options *options);

#endif
