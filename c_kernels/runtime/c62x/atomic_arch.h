/* What musl's atomic.h asks of an architecture. The library functions that we build use only its bit counts. */
#define a_cas __sync_val_compare_and_swap
#define a_clz_32 __builtin_clz
#define a_clz_64 __builtin_clzll
#define a_ctz_32 __builtin_ctz
#define a_ctz_64 __builtin_ctzll
