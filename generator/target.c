#include "target.h"

#include <strings.h>

enum { PORTABLE, AVX2, AVX512 };

static const struct isa isas[] = {
    [PORTABLE] = {"portable", "", 4, 16},
#if defined(__x86_64__)
    [AVX2] = {"avx2", "avx2 f16c", 8, 16},
    [AVX512] = {"avx512", "avx512f avx512bw avx512dq avx512vl avx512vnni", 16, 32},
#endif
};

static const struct isa *best_here(void) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw"))
    return &isas[AVX512];
  if (__builtin_cpu_supports("avx2"))
    return &isas[AVX2];
#endif
  return &isas[PORTABLE];
}

const struct isa *choose_isa(const struct spec *spec, const char *target) {
  const struct setting *named = &spec->settings[KEY_TARGET],
                       *kernels = &spec->settings[KEY_KERNELS];
  if (target && strcasecmp(target, "native") != 0)
    fail("unknown target '%s'; the only one is native", target);
  if (!target && named->given && strcasecmp(named->text, "native") != 0)
    fail_on_key(spec, KEY_TARGET, "unknown target; the only one is native");
  if (!kernels->given || strcasecmp(kernels->text, "auto") == 0)
    return best_here();
  const char *known = "auto";
  for (size_t i = 0; i < COUNT(isas); i++) {
    if (strcasecmp(kernels->text, isas[i].name) == 0)
      return &isas[i];
    known = format("%s, %s", known, isas[i].name);
  }
  fail_on_key(spec, KEY_KERNELS, "kernels must be one of %s", known);
}
