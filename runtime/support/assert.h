/* Assertions of the runtime's invariants.
 *
 * A shipped library must never end its process, so assertions are compiled in only when NG_ASSERTS
 * is defined, as it is for the tests, the fuzzers and needlegen itself. A failed assertion traps,
 * which needs no C library. A condition must have no side effects. */
#ifndef NG_ASSERT_H
#define NG_ASSERT_H

#ifdef NG_ASSERTS
#define NG_ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define NG_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#endif
