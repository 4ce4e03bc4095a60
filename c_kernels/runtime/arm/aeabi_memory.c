/* Provides: __aeabi_memcpy __aeabi_memcpy4 __aeabi_memcpy8 __aeabi_memmove __aeabi_memmove4 __aeabi_memmove8 */
/* Provides: __aeabi_memset __aeabi_memset4 __aeabi_memset8 __aeabi_memclr __aeabi_memclr4 __aeabi_memclr8 */
#include <string.h>

#define ALIGNED_FORMS(name) \
    extern __typeof(name) name##4 __attribute__((alias(#name))), name##8 __attribute__((alias(#name)))

void __aeabi_memcpy(void *to, const void *from, size_t size) { memcpy(to, from, size); }
void __aeabi_memmove(void *to, const void *from, size_t size) { memmove(to, from, size); }
void __aeabi_memset(void *to, size_t size, int value) { memset(to, value, size); }
void __aeabi_memclr(void *to, size_t size) { memset(to, 0, size); }

ALIGNED_FORMS(__aeabi_memcpy);
ALIGNED_FORMS(__aeabi_memmove);
ALIGNED_FORMS(__aeabi_memset);
ALIGNED_FORMS(__aeabi_memclr);
