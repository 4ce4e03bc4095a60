/* Provides: __errno_location ___errno_location __stdio_exit_needed __lockfile __unlockfile __lock __unlock */
/* What musl expects of a process, for one thread that never exits. */

static int error_number;

int *__errno_location(void) { return &error_number; }
int *___errno_location(void) { return &error_number; }

void __stdio_exit_needed(void) {}
int __lockfile(void *file) { return 0; }
void __unlockfile(void *file) {}
void __lock(volatile int *lock) {}
void __unlock(volatile int *lock) {}
