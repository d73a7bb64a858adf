/* The counters of fences and timeline semaphores: signalled, awaited and read without Python.
 *
 * A host may hold the GIL while it joins a thread that waits here, or spin on a fence that only a
 * Python thread can signal. So these commands never need the GIL, and put it down if they have it.
 * Anything out of the ordinary goes to the Python entry point, which says what is wrong.
 *
 * A handle is the address of its counter. icd/counter.py hands the counters out.
 */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "gates.h"
#include "host.h"
#include "python.h"

enum { NOT_READY = 1, TIMEOUT = 2, WAIT_ANY = 1, ASK_PYTHON = INT32_MIN };
enum { COUNTERS = 1 << 20, POLLS_PER_NAP = 16, NAP_PER_SPIN = 32 };
enum { SECOND = 1000000000, NAP = 200000, PATIENCE = SECOND / 20 };
enum { LONGEST_NAP = 16000000, SLOW_POLL = 100000 };

struct counter {
    _Atomic uint64_t value, observed, target;
    /* The device's, or NULL while free. Its value is 1 once lost, its target 1 if a tool watches,
     * and its `observed` counts the queues that are executing. */
    struct counter *_Atomic lost;
};

/* VkSemaphoreWaitInfo and VkSemaphoreSignalInfo. Without `values`, the handles are fences. */
struct wait_info {
    int32_t type;
    const void *next;
    uint32_t flags, count;
    const uint64_t *handles, *values;
};
struct signal_info {
    int32_t type;
    const void *next;
    uint64_t handle, value;
};

static struct counter counters[COUNTERS];
static atomic_uint generation, sleepers;

/* Tells Python where the counters and the generation are. */
EXPORT atomic_uint *vkscope_locate_counters(struct counter *bounds[2]) {
    bounds[0] = counters;
    bounds[1] = counters + COUNTERS;
    return &generation;
}

EXPORT void vkscope_raise(_Atomic uint64_t *field, uint64_t value) {
    uint64_t old = *field;
    while (old < value && !atomic_compare_exchange_weak(field, &old, value)) {}
}

EXPORT void vkscope_notify(void) {
    generation++;
    if (sleepers) syscall(SYS_futex, &generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Returns whether a signal handler of the host's has raised an exception meanwhile. */
EXPORT bool vkscope_sleep(uint32_t seen, uint64_t nanoseconds) {
    const struct timespec span = {nanoseconds / SECOND, nanoseconds % SECOND};
    sleepers++;
    const bool was_asleep = vkscope_asleep; /* A signal's handler may wait in its turn. */
    vkscope_asleep = true;
    const long failed = syscall(SYS_futex, &generation, FUTEX_WAIT_PRIVATE, seen, &span, NULL, 0);
    sleepers--;
    const bool has_raised = failed && errno == EINTR && vkscope_host_handler_raised();
    vkscope_asleep = was_asleep;
    return has_raised;
}

static bool sleep_without_gil(uint32_t seen, uint64_t nanoseconds) {
    void *thread = vkscope_release_host_lock();
    const bool interrupted = vkscope_sleep(seen, nanoseconds);
    vkscope_retake_host_lock(thread);
    return interrupted;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

/* A poll found nothing new since `seen`. The queue's thread needs the GIL, and the core if the host
 * is spinning: polling quickly, over and over, with no other call between. Any signal ends a nap,
 * so a host that works between its polls loses no more than the time that the device takes. */
static void relax(uint64_t handle, uint32_t seen) {
    static _Thread_local struct { unsigned polls, arrived; uint64_t since; } spin;
    const struct counter *device = ((struct counter *)(uintptr_t)handle)->lost;
    const bool is_busy = device && device->observed;
    if (vkscope_holds_host_lock()) return (void)sleep_without_gil(seen, is_busy ? NAP : 1);
    if (!is_busy) return;
    if (spin.arrived == vkscope_state.arrived && ++spin.polls < POLLS_PER_NAP) return;
    const uint64_t spun = now() - spin.since, nap = spun * NAP_PER_SPIN;
    if (spin.polls == POLLS_PER_NAP && spun < POLLS_PER_NAP * SLOW_POLL)
        vkscope_sleep(seen, nap < LONGEST_NAP ? nap : LONGEST_NAP);
    spin.polls = 0;
    spin.arrived = vkscope_state.arrived;
    spin.since = now();
}

/* Only a shared Python's other threads can be kept from the GIL by a thread that waits for them. */
static bool may_enter_python(void) {
    return python.ours || vkscope_holds_host_lock() || gettid() == getpid();
}

/* NULL unless the handle is live, in a device that is not lost, and no tool needs to be told. */
static struct counter *find(uint64_t handle) {
    const uint64_t offset = handle - (uintptr_t)counters;
    if (vkscope_state.forked || offset >= sizeof counters || offset % sizeof *counters) return NULL;
    struct counter *counter = &counters[offset / sizeof *counters], *lost = counter->lost;
    return lost && !lost->value && !(lost->target && may_enter_python()) ? counter : NULL;
}

static int32_t look(const struct wait_info *info) {
    uint32_t reached = 0;
    for (uint32_t i = 0; i < info->count; i++) {
        struct counter *counter = find(info->handles[i]);
        if (!counter) return ASK_PYTHON;
        reached += counter->value >= (info->values ? info->values[i] : counter->target);
    }
    if (reached < info->count && !(reached && info->flags & WAIT_ANY)) return TIMEOUT;
    for (uint32_t i = 0; i < info->count; i++) {
        struct counter *counter = (struct counter *)(uintptr_t)info->handles[i];
        const uint64_t wanted = info->values ? info->values[i] : counter->target;
        if (counter->value >= wanted) vkscope_raise(&counter->observed, wanted);
    }
    return GATE_SUCCESS;
}

/* Leaves in `timeout` what remains of it. */
static int32_t await(const struct wait_info *info, uint64_t *timeout) {
    for (uint64_t waited = 0;;) {
        const uint32_t seen = generation;
        const int32_t result = look(info);
        if (result != TIMEOUT) return result;
        if (vkscope_state.closed) return vkscope_linger(), vkscope_sleep(seen, NAP), GATE_SUCCESS;
        if (!*timeout) return relax(*info->handles, seen), TIMEOUT;
        /* A shared Python turns Ctrl-C into KeyboardInterrupt itself, on the main thread. */
        if (waited >= PATIENCE && !python.ours && gettid() == getpid()) return ASK_PYTHON;
        const uint64_t start = now();
        if (sleep_without_gil(seen, *timeout < PATIENCE ? *timeout : PATIENCE))
            return GATE_DEVICE_LOST;
        const uint64_t spent = now() - start;
        waited += spent;
        *timeout -= spent < *timeout ? spent : *timeout;
    }
}

int32_t vkscope_native_vkWaitSemaphores(void *device, void *info, uint64_t timeout) {
    int32_t result = await(info, &timeout);
    if (result != ASK_PYTHON) return result;
    void *thread = vkscope_release_host_lock();
    result = vkscope_gate_vkWaitSemaphores(device, info, timeout);
    vkscope_retake_host_lock(thread);
    return result;
}

int32_t vkscope_native_vkWaitForFences(void *device, uint32_t count, void *fences, uint32_t all,
                                       uint64_t timeout) {
    const struct wait_info info = {.flags = all ? 0 : WAIT_ANY, .count = count, .handles = fences};
    int32_t result = await(&info, &timeout);
    if (result != ASK_PYTHON) return result;
    void *thread = vkscope_release_host_lock();
    result = vkscope_gate_vkWaitForFences(device, count, fences, all, timeout);
    vkscope_retake_host_lock(thread);
    return result;
}

int32_t vkscope_native_vkGetFenceStatus(void *device, uint64_t fence) {
    const int32_t result = await(&(struct wait_info){.count = 1, .handles = &fence}, &(uint64_t){0});
    if (result == ASK_PYTHON) return vkscope_gate_vkGetFenceStatus(device, fence);
    return result == TIMEOUT ? NOT_READY : result;
}

/* A semaphore has no target, and nor has a fence that was created signalled and is not yet reset. */
int32_t vkscope_native_vkResetFences(void *device, uint32_t count, void *fences) {
    struct counter *counter = count == 1 && fences ? find(*(uint64_t *)fences) : NULL;
    if (!counter || !counter->target) return vkscope_gate_vkResetFences(device, count, fences);
    counter->target = counter->value + 1;
    return GATE_SUCCESS;
}

int32_t vkscope_native_vkGetSemaphoreCounterValue(void *device, uint64_t semaphore, void *value) {
    const uint32_t seen = generation;
    struct counter *counter = find(semaphore);
    if (!counter) return vkscope_gate_vkGetSemaphoreCounterValue(device, semaphore, value);
    if (counter->value == counter->observed) relax(semaphore, seen);
    vkscope_raise(&counter->observed, *(uint64_t *)value = counter->value);
    return GATE_SUCCESS;
}

int32_t vkscope_native_vkSignalSemaphore(void *device, void *pointer) {
    const struct signal_info *info = pointer;
    struct counter *counter = find(info->handle);
    if (!counter || info->value <= counter->value)
        return vkscope_gate_vkSignalSemaphore(device, pointer);
    vkscope_raise(&counter->value, info->value);
    vkscope_notify();
    return GATE_SUCCESS;
}
