/* What needlegen can build for. A target, such as linux-arm64, is an operating system, the flags of
 * a compiler, and a list of instruction sets. Each instruction set has its own generated
 * kernels. */
#ifndef TARGET_H
#define TARGET_H

#include "../spec/spec.h"
#include "../support/process.h"

/* An instruction set. The planner and the templates act on these properties, and never on its
 * name. */
struct isa {
  const char *name;
  const char *template; /* the file in templates/isa that has its primitives */
  /* The CPU features that it needs, separated by spaces, as runtime/support/cpu.c names them. */
  const char *features;
  const char *flags, *zig_flags;
  size_t lanes;                        /* floats in a vector */
  size_t registers;                    /* the number of vector registers */
  size_t integer_tokens, float_tokens; /* the default `tiles.tokens`, by the kind of weights */
  bool pairs_tokens;                   /* one integer instruction takes two tokens */
  /* The flags that add relaxed SIMD, for Clang and Zig alike; NULL if it has none. */
  const char *relaxed_flags;
  /* It has too few registers for the sums of many tokens, so batches use
   * templates/matrix/turns.c.in. */
  bool takes_turns;
  /* However wide its vectors, arithmetic bounds its speed, which a split LM head would add to. */
  bool whole_head;
  bool no_table_lookup; /* it cannot look up bytes in a table within a vector */
  /* Its CPUs stream one token's weights fastest with no prefetch instructions. */
  bool prefetches_itself;
  bool dot_product;   /* it has Arm's sdot */
  bool aarch32;       /* many NEON operations take only half a register */
  bool unsigned_keys; /* it multiplies unsigned bytes by signed ones, and has a key_step for that */
  bool unsigned_probs; /* its dot_probs takes the softmax's weights as unsigned bytes */
  bool packs_four;     /* it rounds four vectors to bytes at once, in store_four */
  bool slow_loads;     /* its loads are slow enough to hide the latency of attention's additions */
  /* With an 8-bit KV cache its scores are plain integer additions, which have no latency to
   * hide. */
  bool integer_scores;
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
  /* Executables are linked statically when they are built for another machine. */
  bool links_statically;
  unsigned outputs, default_outputs; /* a bit for each enum output */
  const char *compile, *link;        /* flags, each after a space */
  const char *executable_suffix, *shared_suffix;
  const char *naming_flag; /* gives a shared library the name that follows; NULL for none */
  const char *archive_flags;
};

/* A target. Each list in it is a string of words separated by spaces. */
struct target {
  const char *name;
  const struct system *system;
  unsigned address_bits;
  const char *isas;     /* its instruction sets, the best first; a program picks one as it starts */
  const char *compiler; /* the compiler that is used without --cc */
  const char *flags;    /* Clang's flags for both compiling and linking */
  const char *compile, *link; /* Clang's further flags for each of the two */
  const char *zig;      /* the flags that `zig cc` takes instead; NULL if it cannot build this */
  const char *needs;    /* the programs and files that building with Clang needs */
  const char *packages; /* the Debian packages that have those */
  /* The emulator or engine that runs its programs here, and that program's Debian packages. */
  const char *runner, *runner_packages;
  /* The platform tag of a wheel; NULL for this machine's, or for none. */
  const char *python_platform;
};

extern const struct target targets[];
extern const size_t target_count;

/* The target of one build, and the instruction sets that it gets kernels for, the best first. */
struct choice {
  const struct target *target;
  const struct isa **isas;
  size_t count;
};

/* Reads the spec's `target` and `kernels`, and fails if they are unknown or do not go together.
 * `name` is the --target flag, which overrides the spec, or NULL. */
struct choice choose_target(const struct spec *spec, const char *name);

/* Returns the native target, with the best instruction set that this CPU has. */
struct choice choose_host(void);

/* Whether the programs of this build run on this machine with no emulator. */
bool is_host(const struct choice *choice);

/* Whether this is the target `native`, which stands for the machine that needlegen runs on. */
bool is_native(const struct target *target);

#endif
