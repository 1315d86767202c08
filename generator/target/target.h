/* What can be built for: the instruction sets that have kernels, and the targets that use them. */
#ifndef TARGET_H
#define TARGET_H

#include "../spec/spec.h"
#include "../support/process.h"

struct isa {
  const char *name;
  const char *template; /* in templates/isa */
  const char *features; /* that it needs, between spaces, as runtime/support/cpu.c names them */
  const char *flags, *zig_flags;
  size_t lanes;                        /* floats in a vector */
  size_t registers;                    /* of that size */
  size_t integer_tokens, float_tokens; /* of a tile by default, by the kind of weights */
  bool pairs_tokens;                   /* one integer instruction takes two tokens */
  const char
      *relaxed_flags;     /* that add relaxed SIMD, for Clang and Zig alike; NULL if it has none */
  bool takes_turns;       /* its batches are those of matrix/tile_turns.c.in */
  bool no_table_lookup;   /* of bytes, within a vector */
  bool prefetches_itself; /* its CPUs follow one token's streams best without hints */
  bool dot_product;       /* it has Arm's sdot */
  bool aarch32;           /* many NEON operations take only half a register */
  bool unsigned_keys; /* it multiplies unsigned bytes by signed ones, and has a key_step for that */
  bool unsigned_probs; /* its dot_probs takes the softmax's weights as unsigned bytes */
  bool packs_four;     /* it has store_four */
  bool slow_loads;     /* which hide the latency of attention's additions */
  bool integer_scores; /* an 8-bit cache's scores are integer sums, which have no latency to hide */
};

/* An operating system, or the lack of one. */
struct system {
  const char *name;
  bool threads;
  bool bare;       /* a microcontroller: no C library, one block of memory, and little of it */
  bool web;        /* its executable is a WebAssembly module, with JavaScript beside it */
  bool stub_libc;  /* its C library is not on this machine, so a shared library links to a stub */
  bool no_headers; /* nor are its headers, so runtime/support/libc.h declares what is used */
  bool apple;      /* its objects are Mach-O, and its libraries get a module map */
  bool links_statically;             /* an executable that is built for another machine */
  unsigned outputs, default_outputs; /* a bit for each enum output */
  const char *compile, *link;        /* flags, each after a space */
  const char *executable_suffix, *shared_suffix;
  const char *naming_flag; /* gives a shared library the name that follows; NULL for none */
  const char *archive_flags;
};

/* Lists are words between spaces. */
struct target {
  const char *name;
  const struct system *system;
  unsigned address_bits;
  const char *isas;           /* the best first; the program chooses as it starts */
  const char *compiler;       /* by default */
  const char *flags;          /* for Clang, whatever it does, */
  const char *compile, *link; /* and besides those */
  const char *zig;            /* all that `zig cc` needs instead; NULL if it cannot serve */
  const char *needs;          /* programs and files for building with Clang, */
  const char *packages;       /* and where Debian has them */
  const char *runner, *runner_packages;
  const char *python_platform; /* as a wheel's tag has it; NULL for this machine's, or none */
};

extern const struct target targets[];
extern const size_t target_count;

/* What one build is for. */
struct choice {
  const struct target *target;
  const struct isa **isas;
  size_t count;
};

/* `name` overrides the spec's target, and may be NULL. */
struct choice choose_target(const struct spec *spec, const char *name);

/* The best kernels that this machine runs. */
struct choice choose_host(void);

/* Whether the programs that it makes run here as they are. */
bool is_host(const struct choice *choice);
bool is_native(const struct target *target);

#endif
