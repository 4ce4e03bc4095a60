#include <stdint.h>

/* Links the first words of the 64-byte lines, in ramlat's order: their numbers count up with the bits reversed. */
static void link_lines(uint32_t *words, int lines)
{
    uint32_t one = __builtin_bitreverse32(lines / 2);
    for (int line = 0; line < lines; line++)
        words[16 * line] = (uintptr_t)(words + 16 * __builtin_bitreverse32(__builtin_bitreverse32(line) + one));
}

/* Follows chains that start 256 bytes apart. A step is one load of each chain. */
#define CHASE(chains)                                                          \
    void chase_##chains(uint32_t *words, int lines, int steps)                 \
    {                                                                          \
        uint32_t *at[chains];                                                  \
        link_lines(words, lines);                                              \
        for (int chain = 0; chain < chains; chain++)                           \
            at[chain] = words + 64 * chain;                                    \
        for (; steps > 0; steps -= 16)                                         \
            _Pragma("unroll") for (int load = 0; load < 16 * chains; load++)   \
                at[load % chains] = *(uint32_t *volatile *)at[load % chains];  \
    }

CHASE(1)
CHASE(2)
CHASE(4)
CHASE(8)
