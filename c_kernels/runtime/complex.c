/* Provides: __mulsc3 __muldc3 __divsc3 __divdc3 */
/* The compiler's helpers for complex arithmetic, without Annex G's recovery of infinities. */

#define HELPERS(T, multiply, divide) \
    T _Complex multiply(T a, T b, T c, T d) { return __builtin_complex(a * c - b * d, a * d + b * c); } \
    T _Complex divide(T a, T b, T c, T d) /* Smith's method, which avoids squaring */ \
    { \
        if ((c < 0 ? -c : c) >= (d < 0 ? -d : d)) { \
            T ratio = d / c, scale = c + d * ratio; \
            return __builtin_complex((a + b * ratio) / scale, (b - a * ratio) / scale); \
        } \
        T ratio = c / d, scale = c * ratio + d; \
        return __builtin_complex((a * ratio + b) / scale, (b * ratio - a) / scale); \
    }

HELPERS(float, __mulsc3, __divsc3)
HELPERS(double, __muldc3, __divdc3)
