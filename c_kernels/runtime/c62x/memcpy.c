/* Provides: memmove memset */
/* The C62x has no unaligned access, so these go by words only where the addresses allow it. */
#include <stddef.h>
#include <stdint.h>

#define WEAK __attribute__((__weak__))
#define SHORT _Pragma("clang loop unroll(disable)")

#define COPY(name, Unit) \
    static __attribute__((noinline)) void name(Unit *restrict to, const Unit *restrict from, size_t count) \
    { \
        SHORT for (size_t i = 0; i < count; i++) to[i] = from[i]; \
    }

COPY(copy_words, uint32_t)
COPY(copy_halves, uint16_t)
COPY(copy_bytes, uint8_t)

WEAK void *memcpy(void *restrict destination, const void *restrict source, size_t size)
{
    uint8_t *to = destination;
    const uint8_t *from = source;
    unsigned apart = (uintptr_t)to ^ (uintptr_t)from;
    if (apart & 1 || size < 8) {
        copy_bytes(to, from, size);
        return destination;
    }
    SHORT for (; (uintptr_t)to & 3; size--) *to++ = *from++;
    if (apart & 2) copy_halves((uint16_t *)to, (const uint16_t *)from, size / 4 * 2);
    else copy_words((uint32_t *)to, (const uint32_t *)from, size / 4);
    if (size & 3) copy_bytes(to + (size & ~3), from + (size & ~3), size & 3);
    return destination;
}

/* Four units are read before any is written, which hides the loads' delay and is safe in either direction. */
#define MOVE(Unit, step) \
    do { \
        size_t count = size / sizeof(Unit); \
        Unit *to = (Unit *)destination + (step < 0 ? count - 1 : 0); \
        const Unit *from = (const Unit *)source + (step < 0 ? count - 1 : 0); \
        SHORT for (; count >= 4; count -= 4, to += 4 * step, from += 4 * step) { \
            Unit a = from[0], b = from[step], c = from[2 * step], d = from[3 * step]; \
            to[0] = a, to[step] = b, to[2 * step] = c, to[3 * step] = d; \
        } \
        SHORT for (; count; count--, to += step, from += step) *to = *from; \
    } while (0)

WEAK void *memmove(void *destination, const void *source, size_t size)
{
    uintptr_t to = (uintptr_t)destination, from = (uintptr_t)source;
    if (to - from >= size && from - to >= size) return memcpy(destination, source, size);
    int words = ((to | from | size) & 3) == 0;
    if (to < from && words) MOVE(uint32_t, 1);
    else if (to < from) MOVE(uint8_t, 1);
    else if (words) MOVE(uint32_t, -1);
    else MOVE(uint8_t, -1);
    return destination;
}

WEAK void *memset(void *destination, int value, size_t size)
{
    uint8_t *to = destination;
    SHORT for (; size && (uintptr_t)to & 3; size--) *to++ = value;
    uint32_t *words = (uint32_t *)to, word = (uint8_t)value * 0x01010101u;
    SHORT for (size_t i = 0; i < size / 8; i++) words[2 * i] = words[2 * i + 1] = word;
    SHORT for (size_t i = size & ~7; i < size; i++) to[i] = value;
    return destination;
}
