/* TI's C dialect, included before every user's C file on every board.
 *
 * The intrinsics of SPRU187L table 8-3, with the meanings of SPRU189F. The keywords and pragmas cannot be
 * macros; the build rewrites them. It also sets aside any name here that the user's file defines for itself.
 */
#ifndef TS_DIALECT_H
#define TS_DIALECT_H
#pragma clang system_header

#define __int40_t _BitInt(40)
typedef __int40_t int40_t;
typedef unsigned __int40_t uint40_t;
typedef __int40_t __ts_i40;

#define __TS_INTRINSIC static __inline__ __attribute__((__always_inline__, __nodebug__, __unused__))

#ifndef TS_SATURATED
#define TS_SATURATED(happened) ((void)0)
#endif

#ifdef _TMS320C6X
#define _nassert(promise) __builtin_assume(promise)
/* Only when the file looks at CSR is the SAT bit an effect that keeps these in their place. */
#ifdef __TS_USES_CSR
#define __TS_PURE __attribute__((__nothrow__))
#else
#define __TS_PURE __attribute__((__const__))
#endif
/* One instruction on the DSP, and `portable` elsewhere. */
#define __TS_MACHINE(result, name, mnemonic, parameters, arguments, portable) \
    result __c62x_##mnemonic parameters __TS_PURE; \
    __TS_INTRINSIC result name parameters { return __c62x_##mnemonic arguments; }
/* Marks a value given to a local restrict pointer. Clang must take it for an effect, and so leave it in its place. */
void *__ts_restrict(const volatile void *pointer, int variable, int assignment) __attribute__((__nothrow__));
/* Starts the body of a loop that has MUST_ITERATE, and makes no code. Without it a loop with an empty body would be
 * all test, and the test runs once more than was promised. */
void __ts_body(void) __asm__("llvm.sideeffect");
#else
#define _nassert(promise) ((void)0)
#define __TS_MACHINE(result, name, mnemonic, parameters, arguments, portable) \
    __TS_INTRINSIC result name parameters { return portable; }

#ifdef __TS_USES_CSR
extern volatile unsigned int CSR;
#endif

__TS_INTRINSIC long long __ts_clamp(long long __x, int __bits)
{
    long long __most = (1LL << (__bits - 1)) - 1;
    TS_SATURATED(__x > __most || __x < ~__most);
    return __x > __most ? __most : __x < ~__most ? ~__most : __x;
}

__TS_INTRINSIC long long __ts_saturate(long long __x, int __bits)
{
    long long __kept = __ts_clamp(__x, __bits);
#ifdef __TS_USES_CSR
    if (__kept != __x) CSR |= 1 << 9;
#endif
    return __kept;
}

__TS_INTRINSIC int __ts_significant(long long __x) { return 63 - __builtin_clrsbll(__x); }
#endif

__TS_INTRINSIC unsigned __ts_field(unsigned __a, unsigned __b)
{
    return ~0u << (__a & 31) & ((2u << (__b & 31)) - 1);
}

#define __TS_TWO(result, name, mnemonic, first, second, portable) \
    __TS_MACHINE(result, name, mnemonic, (first __a, second __b), (__a, __b), portable)
#define __TS_ONE(result, name, mnemonic, first, portable) \
    __TS_MACHINE(result, name, mnemonic, (first __a), (__a), portable)

__TS_ONE(int, _abs, ABS, int, __ts_clamp(__a < 0 ? -(long long)__a : __a, 32))
__TS_ONE(__ts_i40, _labs, ABS_40, __ts_i40, __ts_clamp(__a < 0 ? -(long long)__a : __a, 40))
__TS_ONE(int, _sat, SAT, __ts_i40, __ts_saturate(__a, 32))
__TS_ONE(unsigned, _norm, NORM, int, 31 - __ts_significant(__a))
__TS_ONE(unsigned, _lnorm, NORM_40, __ts_i40, 39 - __ts_significant(__a))
__TS_TWO(int, _sadd, SADD, int, int, __ts_saturate((long long)__a + __b, 32))
__TS_TWO(int, _ssub, SSUB, int, int, __ts_saturate((long long)__a - __b, 32))
__TS_TWO(__ts_i40, _lsadd, SADD_40, int, __ts_i40, __ts_saturate((long long)__a + __b, 40))
__TS_TWO(int, _sshl, SSHL, int, unsigned, __ts_saturate(__a * (1LL << (__b & 31)), 32))
__TS_TWO(int, _smpy, SMPY, int, int, __ts_saturate(2LL * ((short)__a * (short)__b), 32))
__TS_TWO(int, _add2, ADD2, int, int, ((__a & ~0xFFFFu) + (__b & ~0xFFFFu)) | (unsigned short)(0u + __a + __b))
__TS_TWO(int, _sub2, SUB2, int, int, ((__a & ~0xFFFFu) - (__b & ~0xFFFFu)) | (unsigned short)(0u + __a - __b))
__TS_TWO(unsigned, _subc, SUBC, unsigned, unsigned, __a >= __b ? ((__a - __b) << 1) + 1 : __a << 1)
__TS_TWO(unsigned, _lmbd, LMBD, unsigned, unsigned, 32 - __ts_significant(__a & 1 ? __b : ~__b))
__TS_TWO(int, _extr, EXT, int, int, (int)((unsigned)__a << (__b >> 5 & 31)) >> (__b & 31))
__TS_TWO(unsigned, _extur, EXTU, unsigned, int, __a << (__b >> 5 & 31) >> (__b & 31))
__TS_TWO(unsigned, _setr, SET, unsigned, int, __a | __ts_field(__b >> 5, __b))
__TS_TWO(unsigned, _clrr, CLR, unsigned, int, __a & ~__ts_field(__b >> 5, __b))

/* The rest are plain C on every board. On the DSP, instruction selection finds the instruction again. */
#define __TS_PLAIN(result, name, parameters, value) __TS_INTRINSIC result name parameters { return value; }

/* The machine's 40-bit SSUB takes only a constant. -1 - b cannot overflow; what is left is a + 1. */
__TS_INTRINSIC __ts_i40 _lssub(int __a, __ts_i40 __b)
{
    return __a < 0 ? _lsadd(__a + 1, ~__b) : _lsadd(1, _lsadd(__a, ~__b));
}

__TS_PLAIN(int, _smpyh, (int __a, int __b), _smpy(__a >> 16, __b >> 16))
__TS_PLAIN(int, _smpyhl, (int __a, int __b), _smpy(__a >> 16, __b))
__TS_PLAIN(int, _smpylh, (int __a, int __b), _smpy(__a, __b >> 16))

#define __TS_SL(x) ((int)(short)(x))
#define __TS_UL(x) ((unsigned)(unsigned short)(x))
#define __TS_SH(x) ((int)(x) >> 16)
#define __TS_UH(x) ((unsigned)(x) >> 16)
#define __TS_MULTIPLY(result, name, first, second) \
    __TS_PLAIN(result, name, (int __a, int __b), __TS_##first(__a) * __TS_##second(__b))

__TS_MULTIPLY(int, _mpy, SL, SL)
__TS_MULTIPLY(int, _mpyus, UL, SL)
__TS_MULTIPLY(int, _mpysu, SL, UL)
__TS_MULTIPLY(unsigned, _mpyu, UL, UL)
__TS_MULTIPLY(int, _mpyh, SH, SH)
__TS_MULTIPLY(int, _mpyhus, UH, SH)
__TS_MULTIPLY(int, _mpyhsu, SH, UH)
__TS_MULTIPLY(unsigned, _mpyhu, UH, UH)
__TS_MULTIPLY(int, _mpyhl, SH, SL)
__TS_MULTIPLY(int, _mpyhuls, UH, SL)
__TS_MULTIPLY(int, _mpyhslu, SH, UL)
__TS_MULTIPLY(unsigned, _mpyhlu, UH, UL)
__TS_MULTIPLY(int, _mpylh, SL, SH)
__TS_MULTIPLY(int, _mpyluhs, UL, SH)
__TS_MULTIPLY(int, _mpylshu, SL, UH)
__TS_MULTIPLY(unsigned, _mpylhu, UL, UH)

__TS_PLAIN(int, _ext, (unsigned __x, unsigned __a, unsigned __b), (int)(__x << (__a & 31)) >> (__b & 31))
__TS_PLAIN(unsigned, _extu, (unsigned __x, unsigned __a, unsigned __b), __x << (__a & 31) >> (__b & 31))
__TS_PLAIN(unsigned, _set, (unsigned __x, unsigned __a, unsigned __b), __x | __ts_field(__a, __b))
__TS_PLAIN(unsigned, _clr, (unsigned __x, unsigned __a, unsigned __b), __x & ~__ts_field(__a, __b))

#define __TS_BITS(to, from, value) (((union { from __in; to __out; }){value}).__out)

__TS_PLAIN(unsigned, _ftoi, (float __x), __TS_BITS(unsigned, float, __x))
__TS_PLAIN(float, _itof, (unsigned __x), __TS_BITS(float, unsigned, __x))
__TS_PLAIN(unsigned, _lo, (double __x), __TS_BITS(long long, double, __x))
__TS_PLAIN(unsigned, _hi, (double __x), __TS_BITS(long long, double, __x) >> 32)
__TS_PLAIN(unsigned, _loll, (long long __x), __x)
__TS_PLAIN(unsigned, _hill, (long long __x), __x >> 32)
__TS_PLAIN(long long, _itoll, (unsigned __high, unsigned __low), (unsigned long long)__high << 32 | __low)
__TS_PLAIN(double, _itod, (unsigned __high, unsigned __low), __TS_BITS(double, long long, _itoll(__high, __low)))
__TS_PLAIN(unsigned __int40_t, _dtol, (double __x), __TS_BITS(long long, double, __x))
__TS_PLAIN(double, _ltod, (unsigned __int40_t __x), __TS_BITS(double, long long, __x))

typedef unsigned short __ts_half __attribute__((__may_alias__));
typedef unsigned __ts_word __attribute__((__may_alias__));
typedef double __ts_double __attribute__((__may_alias__));

#define _amem2(pointer) (*(__ts_half *)(pointer))
#define _amem4(pointer) (*(__ts_word *)(pointer))
#define _amemd8(pointer) (*(__ts_double *)(pointer))
#define _amem2_const(pointer) (*(const __ts_half *)(pointer))
#define _amem4_const(pointer) (*(const __ts_word *)(pointer))
#define _amemd8_const(pointer) (*(const __ts_double *)(pointer))

#endif
