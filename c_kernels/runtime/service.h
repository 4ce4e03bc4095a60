/* Requests to the simulator. The numbers are those of Request in target_sim/services.py. */
#ifndef TS_SERVICE_H
#define TS_SERVICE_H

enum { TS_WRITE, TS_ABORT, TS_EXIT, TS_ASSERT, TS_OUT_OF_HEAP, TS_BAD_FREE };

void __ts_service(int request, const void *data, unsigned size);

#endif
