#include "../service.h"

/* Set by the engine before each call. */
void (*__ts_service_hook)(int request, const void *data, unsigned size);
/* Where the latest request came from, so that a failed assertion has a line. */
void *__ts_service_callers[2];

void __ts_service(int request, const void *data, unsigned size)
{
    __ts_service_callers[0] = __builtin_return_address(0);
    __ts_service_callers[1] = __builtin_return_address(1);
    __ts_service_hook(request, data, size);
}
