/* Ordinary C that random loops never use. Each check takes a number from 0 to 9. */
#include <complex.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(name) int64_t name(int n)
#define APART __attribute__((noinline))

APART static int ackermann(int m, int n) { return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1); }
CHECK(recursion) { return ackermann(2, n); }

struct odd { char bytes[3]; };
struct pair { int16_t a; int32_t b; };
struct large { double x; char name[13]; struct pair inner; };

APART struct large mix(struct odd odd, struct large large, struct pair pair)
{
    large.x += odd.bytes[2], large.name[12] ^= pair.a, large.inner = pair;
    return large;
}

CHECK(structures_by_value)
{
    struct large given = {n / 4.0, "twelve chars", {1, 2}};
    struct large made = mix((struct odd){{1, 2, -n}}, given, (struct pair){n, -70000});
    return made.x * 100 + made.name[12] + made.inner.b + given.name[12] + given.inner.a;
}

APART double total(const char *kinds, ...)
{
    va_list list, again;
    va_start(list, kinds);
    va_copy(again, list);
    double sum = va_arg(again, int);
    for (; *kinds; kinds++)
        sum = sum * 2 + (*kinds == 'i'   ? va_arg(list, int)
                         : *kinds == 'd' ? va_arg(list, double)
                         : *kinds == 'l' ? va_arg(list, int64_t)
                                         : va_arg(list, struct large).inner.b);
    va_end(again), va_end(list);
    return sum;
}

CHECK(variable_arguments) { return total("idsilid", n, 2.5f, (struct large){.inner.b = n}, 'c', -(1LL << 40), 3, 1e3); }

CHECK(dense_and_sparse_switches)
{
    switch (n) {
    case 0: n += 7; break;
    case 1: n *= 9;
    case 2: n -= 40; break;
    case 3: return 11;
    case 5 ... 7: n <<= 20;
    }
    switch ((int64_t)n << 20) {
    case 7LL << 20: return 1;
    case -31 * (1LL << 20): return 2;
    case 6LL << 40: return 3;
    }
    return n;
}

CHECK(computed_goto)
{
    static void *const steps[] = {&&add, &&twice, &&done};
    int at = 0, sum = n;
    goto *steps[n & 1];
add: sum += 3;
twice: sum *= 2;
    goto *steps[++at % 3];
done: return sum;
}

CHECK(jump_into_a_loop)
{
    int sum = 0, rounds = n / 3 + 1;
    switch (n % 3)
        do {
        case 2: sum += 5;
        case 1: sum *= 3;
        case 0: sum ^= rounds;
        } while (--rounds);
    return sum;
}

CHECK(arrays_of_variable_length)
{
    int sum = 0;
    for (int size = 1; size <= n; size++) {
        int16_t square[size][size + 1];
        memset(square, size, sizeof square);
        sum += square[size - 1][ackermann(0, size - 1)];
    }
    return sum;
}

CHECK(division)
{
    int64_t wide = (n - 5) * 0x123456789ABLL;
    int32_t word = (int32_t)wide, by = n * 1000 - 4001;
    return wide / by + wide % (by * 77777LL) + (uint64_t)wide / (n + 3) % 1000 + word / by + word % by + 1u * word / by;
}

typedef int16_t lanes __attribute__((vector_size(16)));
APART lanes scaled(lanes x, int16_t by) { return x * by - (x > 2); }
CHECK(vectors) { return scaled((lanes){1, 2, 3, 4, 5, 6, 7, n}, n)[n & 7]; }

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

CHECK(library)
{
    int *values = malloc(5 * sizeof *values);
    memcpy(values, (int[]){4, n, 8, 1, atoi("-6")}, 5 * sizeof *values);
    qsort(values, 5, sizeof *values, by_value);
    int middle = values[2];
    free(values);
    return middle + (int64_t)(1e6 * sinf(n)) + (int64_t)(1e12 * log(n + 2)) + (int64_t)cimagf((n + I) * (3 - n * I));
}

int A4 = 3, *b15 = &A4, nop;
CHECK(names_of_registers) { return *b15 + n + nop; }
