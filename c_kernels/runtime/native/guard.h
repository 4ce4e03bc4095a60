/* Calls a kernel on the host board, and comes back even if it crashes, never ends or is interrupted.
 *
 * Compiled once for each shape of prototype, after a prelude that defines `Arguments`, `Result` and
 * INVOKE(function, arguments, result). It uses only those parts of the C library whose binary layout
 * glibc and musl share. The caller makes one call at a time, since signal handlers belong to the process.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>

#ifdef __x86_64__
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#define SP(context) (context)->uc_mcontext.gregs[REG_RSP]
#else
#define PC(context) (context)->uc_mcontext.pc
#define SP(context) (context)->uc_mcontext.sp
#endif

typedef struct { uint64_t signal, pc, sp, address; } Stop;
typedef int Service(int request, const void *data, unsigned size);

static const int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGINT, SIGVTALRM};
enum { SIGNAL_COUNT = sizeof SIGNALS / sizeof *SIGNALS };

static struct sigaction previous[SIGNAL_COUNT];
static char signal_stack[1 << 16];
static jmp_buf way_out;
static pthread_t runner;
static Service *python_service;
static Stop *volatile stopped;
static volatile sig_atomic_t in_kernel;

static void leave(void)
{
    in_kernel = 0;
    _longjmp(way_out, 1);
}

static void on_signal(int number, siginfo_t *info, void *raw)
{
    int asynchronous = number == SIGINT || number == SIGVTALRM;
    if (asynchronous && pthread_self() != runner) {
        pthread_kill(runner, number);
    } else if (asynchronous || (pthread_self() == runner && in_kernel)) {
        ucontext_t *context = raw;
        *stopped = (Stop){number, PC(context), SP(context), (uintptr_t)info->si_addr};
        if (in_kernel) leave();
    } else { /* someone else's crash: it happens again, under their handler */
        for (int i = 0; i < SIGNAL_COUNT; i++) sigaction(SIGNALS[i], &previous[i], 0);
    }
}

/* A jump out of Python would corrupt it, so a signal that comes meanwhile waits for its return. */
void ts_service(int request, const void *data, unsigned size)
{
    in_kernel = 0;
    int failed = python_service(request, data, size);
    in_kernel = 1;
    if (failed || stopped->signal) leave();
}

void ts_run(void *function, Arguments *arguments, Result *result, Service *service, double seconds, Stop *stop)
{
    runner = pthread_self();
    python_service = service;
    stopped = stop;

    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, previous_stack;
    sigaltstack(&stack, &previous_stack);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (int i = 0; i < SIGNAL_COUNT; i++) {
        sigaction(SIGNALS[i], &action, &previous[i]);
        if (SIGNALS[i] == SIGINT && previous[i].sa_handler == SIG_IGN) sigaction(SIGINT, &previous[i], 0);
    }
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
    int timed = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0;
    if (timed) timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, 0);

    if (!_setjmp(way_out)) {
        in_kernel = 1;
        if (!stop->signal) INVOKE(function, arguments, result);
        in_kernel = 0;
    }

    if (timed) timer_delete(timer);
    for (int i = 0; i < SIGNAL_COUNT; i++) sigaction(SIGNALS[i], &previous[i], 0);
    sigaltstack(&previous_stack, 0);
}
