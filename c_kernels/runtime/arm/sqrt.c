/* Provides: sqrtf fma fmaf */
/* One VFP instruction each, rounded exactly as the portable versions are. */

__attribute__((__weak__)) double sqrt(double x) { return __builtin_sqrt(x); }
__attribute__((__weak__)) float sqrtf(float x) { return __builtin_sqrtf(x); }
__attribute__((__weak__)) double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
__attribute__((__weak__)) float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
