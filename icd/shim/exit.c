/* The process's exit. icd/boundary/lifetime.py has the order of events. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "gate.h"
#include "python.h"

enum { MILLISECOND = 1000, DRAIN_MILLISECONDS = 1000, LINGER_MILLISECONDS = 500 };
enum { INTERRUPTED_EXIT_SECONDS = 2, MOST_LINGERINGS = 5, BUSY_MILLISECONDS = 20 };

EXPORT void (*vkscope_at_exit)(void); /* Set by Python. */
static _Thread_local bool is_exiting;
static atomic_bool is_finishing, has_lingered;
static _Atomic clockid_t exiting_clock = CLOCK_THREAD_CPUTIME_ID;

static bool holds_python_lock(void) {
    return python.Py_IsInitialized() && python.PyGILState_GetThisThreadState() &&
           python.PyGILState_Check();
}

static void note_exiting(void) {
    clockid_t clock, unknown = CLOCK_THREAD_CPUTIME_ID;
    is_exiting = true;
    if (!pthread_getcpuclockid(pthread_self(), &clock)) /* The first is the host's own. */
        atomic_compare_exchange_strong(&exiting_clock, &unknown, clock);
}

static long exiting_thread_milliseconds(void) {
    struct timespec used = {0};
    clock_gettime(exiting_clock, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void *call_at_exit(void *unused) {
    vkscope_introduce_thread();
    vkscope_at_exit();
    return unused;
}

/* A signal handler is exiting from the middle of a call, which will never let go of its locks. */
static void finish_elsewhere(void) {
    pthread_t thread;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += INTERRUPTED_EXIT_SECONDS;
    vkscope_state.in_flight -= vkscope_depth;
    if (!holds_python_lock() && !pthread_create(&thread, NULL, call_at_exit, NULL))
        pthread_timedjoin_np(thread, NULL, &deadline);
    vkscope_state.closed = true;
    is_finishing = false;
}

/* For hosts that never finalise the driver's Python, as none does that does not share it. */
__attribute__((destructor)) void vkscope_finish(void) {
    note_exiting();
    if (!vkscope_at_exit || vkscope_state.closed || vkscope_state.forked) return;
    if (!python.Py_IsInitialized()) return;
    if (vkscope_depth) finish_elsewhere();
    else call_at_exit(NULL);
}

EXPORT void vkscope_close_gates(void) {
    note_exiting();
    is_finishing = true;
    vkscope_state.closed = true;
}

EXPORT void vkscope_note_finished(void) { is_finishing = false; }

/* What a closed gate tells another thread is untrue, and it might act on that before the process
 * ends. So it is kept here while the exiting thread is busy: once idle, that may be joining it. */
void vkscope_linger(void) {
    if (is_exiting || holds_python_lock()) return;
    while (is_finishing) usleep(MILLISECOND);
    for (int left = MOST_LINGERINGS; left && !has_lingered; left--) {
        const long before = exiting_thread_milliseconds();
        usleep(LINGER_MILLISECONDS * MILLISECOND);
        if (exiting_thread_milliseconds() - before < BUSY_MILLISECONDS) break;
    }
    has_lingered = true;
}

/* Wait for other threads' calls to end, but not for ever: exit matters more. */
EXPORT void vkscope_drain(void) {
    for (int left = DRAIN_MILLISECONDS; vkscope_state.in_flight > vkscope_depth && left; left--)
        usleep(MILLISECOND);
}

/* Exit destroys the static objects of the host's namespace, but not those of the driver's. */
EXPORT int vkscope_has_namespace(void) { return python.apart; }
