/* Loops that tempt an optimiser to go wrong. Each takes a buffer of 512 halfwords and a count from 0 to 40. */
#include <stdint.h>

#define HAZARD(name) int name(short *x, int n)
#define OPAQUE(type, value) (*(type volatile *)&(type){value})

/* restrict holds for one execution of its block: each pass reads what the one before wrote. */
HAZARD(restrict_in_each_pass)
{
    short *other = OPAQUE(short *, x);
    for (int i = 0; i < n; i++) {
        short *restrict next = x + i + 1;
        *next = other[i] * 3 + 1;
    }
    return 0;
}

HAZARD(restrict_in_unrolled_passes)
{
    short *other = OPAQUE(short *, x);
    int sum = 0;
    for (int i = 0; i < 3; i++) {
        sum += other[n + i];
        if (i == 2) break;
        short *restrict next = x + n + i + 1;
        *next = sum * 5;
    }
    return sum;
}

static inline void step(const short *restrict from, short *restrict to) { *to = *from * 3 + 1; }

HAZARD(inlined_restrict_in_each_pass)
{
    short *other = OPAQUE(short *, x);
    for (int i = 0; i < n; i++) step(other + i, x + i + 1);
    return 0;
}

HAZARD(restrict_ends_with_its_block)
{
    short *other = OPAQUE(short *, x), *kept;
    {
        short *restrict p = x + 1;
        *p = 9;
        kept = p;
    }
    for (int i = 0; i < n; i++) kept[i] = other[i] + 1;
    return 0;
}

HAZARD(restrict_given_a_second_value)
{
    short *other = OPAQUE(short *, x);
    short *restrict p = x;
    short *first = p + 1;
    if (n) p = other;
    for (int i = 0; i < n; i++) first[i] = p[i] + 1;
    return 0;
}

HAZARD(restrict_copied_through_memory)
{
    short *restrict p = x;
    short *copy = OPAQUE(short *, p);
    for (int i = 0; i < n; i++) p[i + 1] = copy[i] + 1;
    return 0;
}

HAZARD(restrict_name_used_again)
{
    short *restrict p = x;
    for (int i = 0; i < n; i++) {
        int q = 1, p;
        p = i + q;
        x[i] = p;
    }
    return p != 0;
}

HAZARD(local_array_through_a_rounded_pointer)
{
    short local[64] = {1};
    short *p = __builtin_align_down(local + OPAQUE(int, 0), 2);
    for (int i = 0; i < n; i++) local[i + 1] = p[i] + x[i];
    return local[n];
}

HAZARD(sum_kept_in_memory)
{
    short *restrict total = x + 100;
    for (int i = 0; i < n; i++) *total += x[i];
    return 0;
}

HAZARD(sum_kept_among_its_terms)
{
    short *total = x + OPAQUE(int, 3);
    for (int i = 0; i < n; i++) *total += x[i];
    return 0;
}

HAZARD(byte_counter_wraps_to_its_bound)
{
    int sum = 0;
    for (uint8_t i = 240; i != (uint8_t)n; i++) sum += x[i];
    return sum;
}

HAZARD(signed_counter_wraps_downwards)
{
    int sum = 0;
    for (int8_t i = n - 128; i--;) sum = sum * 3 % 1001 + x[i + 128];
    return sum;
}

HAZARD(counter_steps_over_its_top)
{
    int sum = 0;
    for (uint8_t i = n; i < 255; i += 3) sum += x[i];
    return sum;
}

HAZARD(ring_index_wraps_in_a_counted_loop)
{
    uint8_t at = 235;
    for (int i = 0; i < n; i++) x[256 + i] = x[at++];
    return at;
}

HAZARD(first_step_wraps)
{
    int sum = 0;
    uint8_t i = 255 - (n & 1);
    do sum += x[i];
    while (++i < n);
    return sum;
}

HAZARD(signed_counter_against_unsigned_bound)
{
    int sum = 0;
    for (int8_t i = 100; i < (unsigned)n + 110; i++) sum += x[i];
    return sum;
}

HAZARD(wide_counter_crosses_a_word)
{
    int sum = 0;
    for (uint64_t i = 0xFFFFFFF0u; i < 0xFFFFFFF0ull + n; i++) sum += x[i & 255] + (int)(i >> 32);
    return sum;
}

HAZARD(first_of_equal_extremes)
{
    int most = 0, place = -1;
    for (int i = 0; i < n; i++)
        if ((x[i] & 3) > most) most = x[i] & 3, place = i;
    return place;
}

HAZARD(last_of_equal_extremes)
{
    int least = 2, place = -1;
    for (int i = 0; i < n; i++)
        if ((x[i] & 3) <= least) least = x[i] & 3, place = i;
    return place;
}

/* In place, with a step of -2 to 2 elements: the smallest make each pass depend on the one before. */
HAZARD(step_known_only_at_run_time)
{
    short *p = x + 200;
    for (int i = 0; i < n; i++, p += n % 5 - 2) {
        short first = p[0];
        p[0] = first * 3 + p[1];
        p[1] = first - i;
    }
    return 0;
}

/* MUST_ITERATE counts the body. The test runs once more. */
HAZARD(promise_on_work_in_the_test)
{
    short *restrict to = x + 100;
    n = 4 + (n & 28);
#pragma MUST_ITERATE(4, 32, 4)
    while (*to++ = *x++, n--) continue;
    return 0;
}

HAZARD(chosen_element)
{
    int most = 0, last = 3;
    for (int i = 0; i < n; i++) {
        if (x[i] > x[most]) most = i;
        last = x[2 * last + 1] < x[2 * i + 1] ? last : i;
    }
    return most << 8 | last;
}

HAZARD(chosen_element_is_overwritten)
{
    int most = 0;
    for (int i = 0; i < n; i++) {
        if (x[i] > x[most]) most = i;
        x[i / 2] -= 700;
    }
    return most;
}

HAZARD(distances_that_wrap)
{
    unsigned sum = 0;
    for (int i = 0; i < n; i++) {
        unsigned a = x[i] * 0x400001u, b = x[i + 64] * 0x400001u;
        int c = x[i], d = x[i + 64];
        sum = sum * 3 + (a > b ? a - b : b - a) + 5 * (c > d ? d - c : c - d) + (c < d ? d - c : c - d);
    }
    return sum;
}

HAZARD(skipped_loads_and_stores_in_each_arm)
{
    int count = 0;
    unsigned char *bytes = (unsigned char *)x;
    for (int i = 0; i < n; i++) {
        if (x[i] > 0 && (!bytes[2 * i + 129] || !bytes[2 * i + 257])) x[i + 256] = count++;
        else if (x[i] <= 0 && bytes[2 * i + 385] && bytes[2 * i + 129]) x[i + 256] = x[i + 256] + 1;
        else x[i + 256] = -1;
    }
    return count;
}
