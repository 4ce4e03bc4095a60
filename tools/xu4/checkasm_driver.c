/* Stands in for checkasm's framework: runs the benchmark of one named function in the file TEST_FILE. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tests/checkasm/checkasm.h"

static const char *wanted;
static void *selected;
static int groups, counted_calls;
static volatile int sink;

static void *select_function(void *function, const char *format, ...)
{
    char name[100];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    if (!function || strcmp(name, wanted))
        return NULL;
    wanted = "";
    return function;
}

/* checkasm compares each output before it times the function, which brings the output into the cache. */
static int read_back(const void *rows, int stride, int row_bytes, int height)
{
    for (int y = 0; y < height; y++)
        for (int x = 0; x < row_bytes; x += 16)
            sink = ((const char *)rows)[y * stride + x];
    return 0;
}

int xor128_rand(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 33;
}

unsigned dav1d_get_cpu_flags(void) { return ~0u; }

#undef check_func
#undef declare_func
#undef call_ref
#undef call_new
#undef bench_new
#undef fail
#undef report
#undef checkasm_check
#undef checkasm_check2
#define rand xor128_rand
#define check_func(function, ...) (selected = select_function(function, __VA_ARGS__))
#define declare_func(result, ...) typedef result func_type(__VA_ARGS__)
#define call_new(...) ((func_type *)selected)(__VA_ARGS__)
#define call_ref call_new
#define fail() (sink = 0)
#define report(...)
#define checkasm_check(type, a, a_stride, b, stride, width, height, ...) read_back(b, stride, (width) * sizeof *(b), height)
#define checkasm_check2 checkasm_check

/* Like checkasm, this times groups of four calls after a first group that is not counted. */
#define four_calls(...) call_new(__VA_ARGS__); call_new(__VA_ARGS__); call_new(__VA_ARGS__); call_new(__VA_ARGS__)
#define mark(name) __asm__ volatile(name "%=:" ::: "memory")
#define bench_new(...)                                                        \
    do {                                                                      \
        four_calls(__VA_ARGS__);                                              \
        _Pragma("nounroll") for (int group = 0; group < groups; group++) {    \
            mark("timed_start");                                              \
            four_calls(__VA_ARGS__);                                          \
            mark("timed_end");                                                \
            counted_calls += 4;                                               \
        }                                                                     \
    } while (0)

#include TEST_FILE

int bench(const char *name, int group_count)
{
    wanted = name;
    groups = group_count;
    TEST();
    return counted_calls;
}
