/* Provides: __c6xabi_divlli __c6xabi_divull __c6xabi_remlli __c6xabi_remull */
#include <stdint.h>

uint64_t __udivmoddi4(uint64_t dividend, uint64_t divisor, uint64_t *remainder);
int64_t __divmoddi4(int64_t dividend, int64_t divisor, int64_t *remainder);

uint64_t __c6xabi_divull(uint64_t a, uint64_t b) { return __udivmoddi4(a, b, &a); }
uint64_t __c6xabi_remull(uint64_t a, uint64_t b) { return __udivmoddi4(a, b, &a), a; }
int64_t __c6xabi_divlli(int64_t a, int64_t b) { return __divmoddi4(a, b, &a); }
int64_t __c6xabi_remlli(int64_t a, int64_t b) { return __divmoddi4(a, b, &a), a; }
