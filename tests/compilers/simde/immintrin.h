/* Stands in for the compiler's header, with SIMDe's plain C for each intrinsic. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_INLINE /* Inlined into unrolled kernels, it takes eight times as long to compile. \
                         */
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>

/* The rest are names that Debian's SIMDe lacks. This is one operation in two encodings. */
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _MM_FROUND_NO_EXC SIMDE_MM_FROUND_NO_EXC

static inline __m512 _mm512_cvtph_ps(__m256i x) {
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_cvtph_ps(_mm256_castsi256_si128(x))),
                            _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1)), 1);
}

static inline __m256i _mm512_cvtps_ph(__m512 x, int rounding) {
  __m256 halves[2];
  simde_memcpy(halves, &x, sizeof x);
  return _mm256_set_m128i(_mm256_cvtps_ph(halves[1], rounding),
                          _mm256_cvtps_ph(halves[0], rounding));
}

static inline __m128i _mm512_cvtepi32_epi8(__m512i x) {
  typedef int32_t wide __attribute__((vector_size(64)));
  typedef int8_t narrow __attribute__((vector_size(16)));
  return (__m128i) __builtin_convertvector((wide)x, narrow);
}
