/* Stands in for the compiler's header, with SIMDe's plain C for each intrinsic. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
