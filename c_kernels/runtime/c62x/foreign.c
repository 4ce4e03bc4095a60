/* Provides: __c6xabi_eqf __c6xabi_neqf __c6xabi_ltf __c6xabi_lef __c6xabi_gtf __c6xabi_gef __c6xabi_unordf */
/* Provides: __c6xabi_eqd __c6xabi_neqd __c6xabi_ltd __c6xabi_led __c6xabi_gtd __c6xabi_ged __c6xabi_unordd */
/* Provides: __c6xabi_cmpf __c6xabi_cmpd __c6xabi_negf __c6xabi_negd __c6xabi_strasgi */
/* Provides: __c6xabi_mpyll __c6xabi_llshl __c6xabi_llshr __c6xabi_llshru */
/* Helpers that assembly from GCC or TI's compiler calls. Our own compiler does these in line. */
#include <stdint.h>
#include <string.h>

#define REAL_HELPERS(letter, type)                                                     \
    int __c6xabi_eq##letter(type a, type b) { return a == b; }                         \
    int __c6xabi_neq##letter(type a, type b) { return a != b; }                        \
    int __c6xabi_lt##letter(type a, type b) { return a < b; }                          \
    int __c6xabi_le##letter(type a, type b) { return a <= b; }                         \
    int __c6xabi_gt##letter(type a, type b) { return a > b; }                          \
    int __c6xabi_ge##letter(type a, type b) { return a >= b; }                         \
    int __c6xabi_unord##letter(type a, type b) { return __builtin_isunordered(a, b); } \
    int __c6xabi_cmp##letter(type a, type b) { return a < b ? -1 : a != b; }           \
    type __c6xabi_neg##letter(type a) { return -a; }

REAL_HELPERS(f, float)
REAL_HELPERS(d, double)

uint64_t __c6xabi_mpyll(uint64_t a, uint64_t b) { return a * b; }
uint64_t __c6xabi_llshl(uint64_t a, unsigned count) { return a << count; }
int64_t __c6xabi_llshr(int64_t a, unsigned count) { return a >> count; }
uint64_t __c6xabi_llshru(uint64_t a, unsigned count) { return a >> count; }

void __c6xabi_strasgi(void *to, const void *from, size_t size_bytes) { memcpy(to, from, size_bytes); }
