#include "service.h"

/* The simulator acts when it sees this function entered, so it is in a file of its own and does nothing. */
void __ts_service(int request, const void *data, unsigned size) {}
