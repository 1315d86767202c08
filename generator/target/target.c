/* Three tables: instruction sets, systems, and the targets that pair them with a compiler's flags.
 * The other stages read the properties in a row, and never its name. */
#include "target.h"

#include "../../runtime/support/system.h"

#include <assert.h>
#include <strings.h>

static const struct isa isas[] = {
    {"portable", "portable", "", "", "", .lanes = 4, .registers = 16, .integer_tokens = 2,
     .float_tokens = 2, .slow_loads = true, .no_table_lookup = true},
    {"avx2", "avx2", "avx2 f16c fma", "-mavx2 -mf16c -mfma", "-mcpu=x86_64+avx2+f16c+fma",
     .lanes = 8, .registers = 16, .integer_tokens = 8, .float_tokens = 4, .integer_scores = true,
     .takes_turns = true, .prefetches_itself = true, .unsigned_keys = true, .unsigned_probs = true,
     .packs_four = true},
    {"avxvnni", "vnni", "avx2 f16c fma avxvnni", "-mavx2 -mf16c -mfma -mavxvnni",
     "-mcpu=x86_64+avx2+f16c+fma+avxvnni", .lanes = 8, .registers = 16, .integer_tokens = 8,
     .float_tokens = 4, .unsigned_keys = true, .unsigned_probs = true, .packs_four = true},
    {"avx512", "vnni", "avx512f avx512bw avx512dq avx512vl avx512vnni",
     "-mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni", "-mcpu=x86_64_v4+avx512vnni",
     .lanes = 16, .registers = 32, .integer_tokens = 8, .float_tokens = 8, .unsigned_keys = true,
     .unsigned_probs = true},
    {"neon", "neon", "", "", "", .lanes = 4, .registers = 32, .integer_tokens = 4,
     .float_tokens = 4, .packs_four = true},
    {"dotprod", "neon", "dotprod", "-march=armv8.2-a+dotprod", "-mcpu=generic+v8_2a+dotprod",
     .lanes = 4, .registers = 32, .integer_tokens = 4, .float_tokens = 8, .dot_product = true,
     .packs_four = true},
    {"i8mm", "neon", "dotprod i8mm", "-march=armv8.2-a+dotprod+i8mm",
     "-mcpu=generic+v8_2a+dotprod+i8mm", .lanes = 4, .registers = 32, .integer_tokens = 4,
     .float_tokens = 8, .dot_product = true, .pairs_tokens = true, .prefetches_itself = true,
     .unsigned_probs = true, .packs_four = true},
    {"armv7", "neon", "neon vfpv4", "-mfpu=neon-vfpv4", "-mcpu=generic+v7a+neon+vfp4", .lanes = 4,
     .registers = 16, .integer_tokens = 2, .float_tokens = 2, .aarch32 = true},
    {"helium", "helium", "", "-mcpu=cortex-m55", "", .lanes = 4, .registers = 8,
     .integer_tokens = 2, .float_tokens = 2, .slow_loads = true},
    {"rvv", "rvv", "rvv", "-march=rv64gcv", "-mcpu=baseline_rv64+v", .lanes = 16, .registers = 8,
     .integer_tokens = 2, .float_tokens = 2, .whole_head = true},
    {"simd128", "wasm", "", "-msimd128", "-mcpu=generic+simd128", .lanes = 4, .registers = 16,
     .integer_tokens = 1, .float_tokens = 2, .relaxed_flags = "-mrelaxed-simd",
     .unsigned_probs = true, .packs_four = true}};

enum {
  EXECUTABLE = 1 << OUTPUT_EXECUTABLE,
  STATIC = 1 << OUTPUT_STATIC,
  SHARED = 1 << OUTPUT_SHARED,
  JNI = 1 << OUTPUT_JNI,
  EVERY_OUTPUT = EXECUTABLE | STATIC | SHARED | JNI | 1 << OUTPUT_NEEDLE_ABI | 1 << OUTPUT_PYTHON
};

#define HIDDEN " -fvisibility=hidden"
#define HOSTED                                                                                     \
  .threads = true, .outputs = EVERY_OUTPUT, .default_outputs = EXECUTABLE, .link = " -pthread"
#define ELF                                                                                        \
  .executable_suffix = "", .shared_suffix = ".so", .naming_flag = "-Wl,-soname,",                  \
  .archive_flags = "rcsD"

static const struct system linux_system = {"linux", HOSTED, ELF, .links_statically = true,
                                           .compile = HIDDEN " -fPIC"};
static const struct system windows = {"windows",
                                      HOSTED,
                                      .compile = "",
                                      .executable_suffix = ".exe",
                                      .shared_suffix = ".dll",
                                      .archive_flags = "rcsD"};
static const struct system macos = {"macos",
                                    HOSTED,
                                    .apple = true,
                                    .compile = HIDDEN " -fPIC",
                                    .executable_suffix = "",
                                    .shared_suffix = ".dylib",
                                    .naming_flag = "-Wl,-install_name,@rpath/",
                                    .archive_flags = "rcs"};
static const struct system ios = {"ios",
                                  .threads = true,
                                  .no_headers = true,
                                  .apple = true,
                                  .outputs = STATIC,
                                  .default_outputs = STATIC,
                                  .compile = HIDDEN " -fPIC",
                                  .link = "",
                                  .archive_flags = "rcsD"};
static const struct system android = {"android",
                                      ELF,
                                      .threads = true,
                                      .stub_libc = true,
                                      .no_headers = true,
                                      .outputs = STATIC | SHARED | JNI,
                                      .default_outputs = STATIC | SHARED,
                                      .compile = HIDDEN " -fPIC",
                                      .link = ""};
static const struct system wasi = {"wasi",
                                   .web = true,
                                   .outputs = EXECUTABLE | STATIC,
                                   .default_outputs = EXECUTABLE,
                                   .compile = HIDDEN,
                                   .link = "",
                                   .executable_suffix = ".wasm",
                                   .archive_flags = "rcsD"};
static const struct system bare = {"bare",
                                   ELF,
                                   .bare = true,
                                   .no_headers = true,
                                   .outputs = STATIC,
                                   .default_outputs = STATIC,
                                   .compile = HIDDEN,
                                   .link = ""};

#define X86 "avx512 avxvnni avx2 portable"
#define ARM64 "i8mm dotprod neon"
#define ARMV7 "armv7 portable"
#define TOOLS "ld.lld llvm-ar "
#define PACKAGES "clang lld llvm "

/* Debian's Clang would search the host's headers too, whatever the target. */
#define GLIBC(triple, flags, zig, debian, more)                                                    \
  "--target=" triple " " flags, "-nostdlibinc -isystem /usr/" triple "/include", "-fuse-ld=lld",   \
      "-target " zig, TOOLS "/usr/" triple "/lib/libc.a /usr/lib/gcc-cross/" triple,               \
      PACKAGES more "libc6-dev-" debian "-cross libgcc-12-dev-" debian "-cross"
#define MUSL "/usr/lib/x86_64-linux-musl"
#define MINGW "/usr/lib/gcc/x86_64-w64-mingw32/12-win32"
#define ARMEL "/usr/lib/gcc-cross/arm-linux-gnueabi/12/libgcc.a"
#define ANDROID                                                                                    \
  "-fuse-ld=lld -nostdlib -Wl,-z,max-page-size=16384,-z,common-page-size=16384,--hash-style=both "
#define CORTEX(cpu, flags, isas, board)                                                            \
  {                                                                                                \
    "cortex-" cpu, &bare, 32, isas, "clang",                                                       \
        "--target=arm-none-eabi -mfloat-abi=hard -mcpu=cortex-" cpu flags,                         \
        "-Os -nostdlibinc -fshort-enums -ffunction-sections -fdata-sections", "", NULL, "llvm-ar", \
        "clang llvm", "qemu-system-arm -M " board, "qemu-system-arm", NULL                         \
  }

#if defined(__x86_64__)
#define HERE X86
#elif defined(__aarch64__)
#define HERE ARM64 " portable"
#elif defined(__arm__)
#define HERE ARMV7
#else
#define HERE "portable"
#endif

#if defined(__APPLE__)
#define THIS_SYSTEM (&macos)
#else
#define THIS_SYSTEM (&linux_system)
#endif

const struct target targets[] = {
    {"native", THIS_SYSTEM, 8 * sizeof(void *), HERE, "clang", "", "", "", "", "", "clang", "", "",
     NULL},
    {"linux-x86_64", &linux_system, 64, X86, "clang", "--target=x86_64-linux-gnu", "",
     "-fuse-ld=lld", "-target x86_64-linux-musl", TOOLS "/usr/lib/x86_64-linux-gnu/libc.a",
     PACKAGES "libc6-dev:amd64", "qemu-x86_64", "qemu-user", "linux_x86_64"},
    {"linux-x86_64-musl", &linux_system, 64, X86, "clang", "--target=x86_64-linux-musl",
     "-nostdlibinc -isystem /usr/include/x86_64-linux-musl", "-fuse-ld=lld -B" MUSL " -L" MUSL,
     "-target x86_64-linux-musl", TOOLS MUSL, PACKAGES "musl-dev:amd64", "qemu-x86_64", "qemu-user",
     "linux_x86_64"},
    {"linux-arm64", &linux_system, 64, ARM64, "clang",
     GLIBC("aarch64-linux-gnu", "", "aarch64-linux-musl", "arm64", ""), "qemu-aarch64", "qemu-user",
     "linux_aarch64"},
    {"linux-armv7", &linux_system, 32, ARMV7, "clang",
     GLIBC("arm-linux-gnueabihf", "-march=armv7-a -mfpu=vfpv3-d16", "arm-linux-musleabihf", "armhf",
           ""),
     "qemu-arm", "qemu-user", "linux_armv7l"},
    {"linux-riscv64", &linux_system, 64, "rvv portable", "clang-19",
     GLIBC("riscv64-linux-gnu", "-march=rv64gc", "riscv64-linux-musl", "riscv64",
           "clang-19 lld-19 "),
     "qemu-riscv64", "qemu-user", "linux_riscv64"},
    {"linux-mipsel", &linux_system, 32, "portable", "clang",
     GLIBC("mipsel-linux-gnu", "", "mipsel-linux-musleabihf", "mipsel", ""), "qemu-mipsel",
     "qemu-user", "linux_mips"},
    {"wasm32-wasi", &wasi, 32, "simd128", "clang-19", "--target=wasm32-wasi",
     "-nostdlibinc -isystem /usr/include/wasm32-wasi",
     "-Wl,-z,stack-size=1048576,--stack-first,--strip-debug", "-target wasm32-wasi",
     "wasm-ld-19 llvm-ar /usr/lib/wasm32-wasi/libc.a /usr/lib/llvm-19/lib/clang/19/lib/wasi",
     PACKAGES "clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32", "node", "nodejs", NULL},
    {"windows-x86_64", &windows, 64, X86, "clang", "--target=x86_64-w64-mingw32", "",
     "-fuse-ld=lld -static -Wl,--no-insert-timestamp -L" MINGW, "-target x86_64-windows-gnu",
     TOOLS MINGW, PACKAGES "mingw-w64-x86-64-dev gcc-mingw-w64-x86-64-win32", "wine", "wine wine64",
     "win_amd64"},
    {"macos-arm64", &macos, 64, "i8mm dotprod", "zig cc", "--target=arm64-apple-macos11", "", "",
     "-target aarch64-macos.11.0", "", "", NULL, NULL, "macosx_11_0_arm64"},
    {"android-arm64", &android, 64, ARM64, "clang", "--target=aarch64-linux-android21",
     "-nostdlibinc -mno-outline-atomics", ANDROID, NULL, TOOLS, PACKAGES, NULL, NULL, NULL},
    {"android-armv7", &android, 32, ARMV7, "clang",
     "--target=armv7a-linux-androideabi21 -mfpu=vfpv3-d16", "-nostdlibinc", ANDROID ARMEL, NULL,
     TOOLS ARMEL, PACKAGES "libgcc-12-dev-armel-cross", NULL, NULL, NULL},
    /* In a hosted build, immintrin.h would include stdlib.h. */
    {"android-x86_64", &android, 64, X86, "clang", "--target=x86_64-linux-android21",
     "-nostdlibinc -ffreestanding -fbuiltin", ANDROID, NULL, TOOLS, PACKAGES, NULL, NULL, NULL},
    {"ios-arm64", &ios, 64, ARM64, "clang", "--target=arm64-apple-ios13", "-nostdlibinc", "", NULL,
     "llvm-ar", "clang llvm", NULL, NULL, NULL},
    /* Many an M7 has no double precision, and no kernel needs it. */
    CORTEX("m7", " -mfpu=fpv5-sp-d16", "portable", "mps2-an500"),
    /* An M55 may lack Helium, or its floating-point part, so only the helium kernels use it. There
     * is no flash to spare for both sets, and only privileged code can ask the CPU what it has. */
    CORTEX("m55", "+nomve", "helium", "mps3-an547")};

const size_t target_count = COUNT(targets);

bool is_native(const struct target *target) {
  return target == targets;
}

static const struct isa *find_isa(const char *name) {
  for (size_t i = 0; i < COUNT(isas); i++)
    if (strcasecmp(name, isas[i].name) == 0)
      return &isas[i];
  return NULL;
}

static bool runs_here(const struct isa *isa) {
  assert(isa); /* the host's list ends with one that runs anywhere */
  struct names features = split_text(isa->features, " ");
  for (size_t i = 0; i < features.count; i++)
    if (!ng_cpu_has(features.items[i]))
      return false;
  return true;
}

static struct choice choose_all(const struct target *target) {
  struct choice choice = {.target = target};
  struct names names = split_text(target->isas, " ");
  for (size_t i = 0; i < names.count; i++)
    PUSH(choice.isas, choice.count) = find_isa(names.items[i]);
  return choice;
}

struct choice choose_host(void) {
  struct choice all = choose_all(targets);
  size_t best = 0;
  while (best + 1 < all.count && !runs_here(all.isas[best]))
    best++;
  return (struct choice){targets, &all.isas[best], 1};
}

bool is_host(const struct choice *choice) {
  return is_native(choice->target) && runs_here(choice->isas[0]);
}

struct choice choose_target(const struct spec *spec, const char *name) {
  const struct setting *named = &spec->settings[KEY_TARGET],
                       *kernels = &spec->settings[KEY_KERNELS];
  const char *wanted = named->given ? named->text : "native";
  if (name)
    wanted = name;
  const struct target *target = targets;
  while (target < targets + target_count && strcasecmp(wanted, target->name) != 0)
    target++;
  if (target == targets + target_count && name)
    fail("unknown target '%s'; `needlegen targets` lists them", name);
  if (target == targets + target_count)
    fail_on_key(spec, KEY_TARGET, "unknown target; `needlegen targets` lists them");
  struct choice all = choose_all(target);
  if (!kernels->given || strcasecmp(kernels->text, "auto") == 0)
    return is_native(target) ? choose_host() : all;
  PUSH(all.isas, all.count) = find_isa("portable"); /* which every target can run */
  for (size_t i = 0; i < all.count; i++)
    if (all.isas[i] == find_isa(kernels->text))
      return (struct choice){target, &all.isas[i], 1};
  fail_on_key(
      spec, KEY_KERNELS, "kernels for %s must be one of %s, portable", target->name,
      replace_all(replace_all(format("auto %s", target->isas), " portable", ""), " ", ", "));
}
