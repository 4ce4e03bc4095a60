/* Provides: memmove memset */
/* For cores with 16-byte vectors that may be unaligned. The DSPs have their own. */
#include <stddef.h>

#define WEAK __attribute__((__weak__))

typedef unsigned char Chunk __attribute__((vector_size(32), aligned(1), may_alias));

/* Safe when `to` is below `from`. */
static inline void copy_up(unsigned char *to, const unsigned char *from, size_t size)
{
    for (; size >= sizeof(Chunk); size -= sizeof(Chunk), to += sizeof(Chunk), from += sizeof(Chunk)) {
        __builtin_prefetch(from + 256);
        *(Chunk *)to = *(const Chunk *)from;
    }
#pragma clang loop vectorize(disable) unroll(disable)
    while (size--) *to++ = *from++;
}

WEAK void *memcpy(void *to, const void *from, size_t size)
{
    copy_up(to, from, size);
    return to;
}

WEAK void *memmove(void *destination, const void *source, size_t size)
{
    unsigned char *to = destination;
    const unsigned char *from = source;
    if ((size_t)(to - from) >= size) {
        copy_up(to, from, size);
        return to;
    }
    while (size >= sizeof(Chunk)) {
        size -= sizeof(Chunk);
        *(Chunk *)(to + size) = *(const Chunk *)(from + size);
    }
#pragma clang loop vectorize(disable) unroll(disable)
    while (size--) to[size] = from[size];
    return to;
}

WEAK void *memset(void *destination, int value, size_t size)
{
    unsigned char *to = destination;
    Chunk filled = (Chunk){0} + (unsigned char)value;
    for (; size >= sizeof(Chunk); size -= sizeof(Chunk), to += sizeof(Chunk)) *(Chunk *)to = filled;
#pragma clang loop vectorize(disable) unroll(disable)
    while (size--) *to++ = value;
    return destination;
}
