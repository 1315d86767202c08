/* Detects CPU features at run time, so that a program can choose among its kernels. x86-64 uses
 * CPUID, Apple's systems sysctl, and Linux on Arm and RISC-V the auxiliary vector. Other targets
 * report none. */
#include "system.h"

#if defined(__x86_64__)
#include <cpuid.h>

bool ng_cpu_has(const char *feature) {
  enum { EAX, EBX, ECX, EDX, YMM = 0x06, ZMM = 0xE6 };
  static const struct {
    const char *name;
    unsigned leaf, subleaf, reg, bit, saved; /* `saved`: XCR0 bits that the OS must have set */
  } features[] = {{"avx2", 7, 0, EBX, 5, YMM},       {"f16c", 1, 0, ECX, 29, YMM},
                  {"fma", 1, 0, ECX, 12, YMM},       {"avxvnni", 7, 1, EAX, 4, YMM},
                  {"avx512f", 7, 0, EBX, 16, ZMM},   {"avx512dq", 7, 0, EBX, 17, ZMM},
                  {"avx512bw", 7, 0, EBX, 30, ZMM},  {"avx512vl", 7, 0, EBX, 31, ZMM},
                  {"avx512vnni", 7, 0, ECX, 11, ZMM}};
  unsigned r[4] = {0}, saved = 0;
  if (__get_cpuid(1, &r[EAX], &r[EBX], &r[ECX], &r[EDX]) && r[ECX] & bit_OSXSAVE)
    __asm__("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  for (size_t i = 0; i < sizeof features / sizeof *features; i++)
    if (strcmp(feature, features[i].name) == 0)
      return (saved & features[i].saved) == features[i].saved &&
             __get_cpuid_count(features[i].leaf, features[i].subleaf, &r[EAX], &r[EBX], &r[ECX],
                               &r[EDX]) &&
             r[features[i].reg] >> features[i].bit & 1;
  return false;
}
#elif defined(__APPLE__)
static bool is_set(const char *name) {
  int value = 0;
  sysctlbyname(name, &value, &(size_t){sizeof value}, NULL, 0);
  return value;
}

bool ng_cpu_has(const char *feature) {
  if (strcmp(feature, "i8mm") == 0)
    return is_set("hw.optional.arm.FEAT_I8MM");
#ifdef __ENVIRONMENT_IPHONE_OS_VERSION_MIN_REQUIRED__
  return strcmp(feature, "dotprod") == 0 && is_set("hw.optional.arm.FEAT_DotProd");
#else /* every Mac has it, but macOS 11 does not say so */
  return strcmp(feature, "dotprod") == 0;
#endif
}
#elif defined(__linux__) && (defined(__aarch64__) || defined(__arm__))
unsigned long getauxval(unsigned long type);

bool ng_cpu_has(const char *feature) {
  enum { HWCAP = 16, HWCAP2 = 26 };
  static const struct {
    const char *name;
    unsigned type, bit;
#if defined(__aarch64__)
  } features[] = {{"dotprod", HWCAP, 20}, {"i8mm", HWCAP2, 13}};
#else
  } features[] = {{"neon", HWCAP, 12}, {"vfpv4", HWCAP, 16}};
#endif
  for (size_t i = 0; i < sizeof features / sizeof *features; i++)
    if (strcmp(feature, features[i].name) == 0)
      return getauxval(features[i].type) >> features[i].bit & 1;
  return false;
}
#elif defined(__linux__) && defined(__riscv)
#include <sys/auxv.h>

/* Some vendors' kernels also report V for a vector unit that follows the draft 0.7.1, whose
 * instructions differ. Such a unit has vsetvli, but not its flags `ta` and `ma`, and answers those
 * by setting the sign bit of vtype. */
static bool has_ratified_vectors(void) {
  long type;
  __asm__ volatile(".insn i 0x57, 7, %0, zero, 0xC0\n" /* vsetvli %0, zero, e8, m1, ta, ma */
                   "csrr %0, 0xC21"                    /* vtype */
                   : "=r"(type));
  return type >= 0;
}

bool ng_cpu_has(const char *feature) {
  return strcmp(feature, "rvv") == 0 && getauxval(AT_HWCAP) >> ('V' - 'A') & 1 &&
         has_ratified_vectors();
}
#else
bool ng_cpu_has(const char *feature) {
  (void)feature;
  return false;
}
#endif
