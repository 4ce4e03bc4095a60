/* Provides: exit _Exit __assert_fail */
#include <string.h>

#include "service.h"

__attribute__((__weak__)) void abort(void) { __ts_service(TS_ABORT, 0, 0); for (;;) {} }

__attribute__((__weak__)) void exit(int status) { __ts_service(TS_EXIT, 0, status); for (;;) {} }

__attribute__((__weak__)) void _Exit(int status) { exit(status); }

__attribute__((__weak__)) void __assert_fail(const char *condition, const char *file, int line, const char *function)
{
    __ts_service(TS_ASSERT, condition, strlen(condition));
    for (;;) {}
}
