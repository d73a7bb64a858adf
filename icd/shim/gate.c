/* The loader's three entry points, the guard round every call, and the driver's start and end. */
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "gates.h"
#include "python.h"

enum { LOADER_INTERFACE = 5, PY_FILE_INPUT = 257, DRAIN_MILLISECONDS = 2000 };

extern const char vkscope_bootstrap[], vkscope_table_version[];

struct vkscope_state vkscope_state;
EXPORT void (*vkscope_at_exit)(void); /* Set by Python. */
static bool started;
static _Thread_local int depth;
static _Thread_local bool interrupted;

bool vkscope_host_is_python(void) { return !python.ours; }

bool vkscope_holds_python_lock(void) {
    return !vkscope_state.closed && python.PyGILState_GetThisThreadState() &&
           python.PyGILState_Check();
}

/* Shaders and constants must not feel the host's rounding mode, traps or flush-to-zero. And a
 * Python host may call us from a destructor, while an exception of its own is on its way up. */
static void put_host_aside(struct visit *visit, bool lock) {
    fegetenv(&visit->floating_point);
    fesetenv(FE_DFL_ENV);
    if ((visit->python_thread = lock)) {
        visit->lock = python.PyGILState_Ensure();
        python.PyErr_Fetch(visit->exception, visit->exception + 1, visit->exception + 2);
    }
}

static void restore_host(struct visit *visit) {
    if (visit->python_thread) {
        python.PyErr_Restore(visit->exception[0], visit->exception[1], visit->exception[2]);
        python.PyGILState_Release(visit->lock);
    }
    fesetenv(&visit->floating_point);
}

bool vkscope_enter(struct visit *visit) {
    /* Counted before `closed` is read, so that vkscope_drain misses no call. */
    vkscope_state.in_flight++;
    if (vkscope_state.closed || vkscope_state.forked) {
        vkscope_state.in_flight--;
        return false;
    }
    vkscope_state.arrived++;
    depth++;
    put_host_aside(visit, !python.ours && python.PyGILState_GetThisThreadState());
    return true;
}

void vkscope_leave(struct visit *visit) {
    restore_host(visit);
    if (interrupted) python.PyErr_SetInterrupt();
    interrupted = false;
    depth--;
    vkscope_state.in_flight--;
}

/* Frameworks that clean up during exit abort or hang on any error, so a closed gate succeeds. */
int32_t vkscope_refusal(void) {
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (vkscope_state.closed) return GATE_SUCCESS;
    if (!atomic_flag_test_and_set(&said))
        vkscope_fail("the driver does not survive fork(): start the child with exec or spawn");
    return GATE_DEVICE_LOST;
}

/* A callback swallows KeyboardInterrupt. Raise it again once no frame of ours can catch it. */
EXPORT void vkscope_interrupt(void) { interrupted = true; }

/* Wait for other threads' calls to end, but not for ever: exit matters more. */
EXPORT void vkscope_drain(void) {
    for (int waited = 0; vkscope_state.in_flight > depth && waited < DRAIN_MILLISECONDS; waited++)
        usleep(1000);
}

static void note_fork(void) { vkscope_state.forked = true; }

static bool run_bootstrap(void) {
    Dl_info self;
    dladdr(&started, &self);
    void *handle = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    void *names = python.Py_BuildValue("{sO}", "__builtins__", python.PyEval_GetBuiltins());
    void *result = NULL;
    if (names && python.PyRun_StringFlags(vkscope_bootstrap, PY_FILE_INPUT, names, names, NULL))
        result = python.PyObject_CallFunction(
            python.PyDict_GetItemString(names, "bootstrap"), "ynsi", vkscope_library_path(),
            (ssize_t)handle, vkscope_table_version, python.ours);
    return result ? python.PyObject_IsTrue(result) : vkscope_fail("cannot run in this Python");
}

static void start(void) {
    /* Threads that start now inherit the mask, and so never take the host's signals. */
    sigset_t all, mask;
    struct sigaction interrupt;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    sigaction(SIGINT, NULL, &interrupt);
    /* Python reads the paths in .pth files by the locale, which a C host has usually not set. */
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), locale = uselocale(utf8);
    struct visit outside, inside;
    put_host_aside(&outside, false);
    if (vkscope_start_python()) {
        put_host_aside(&inside, true);
        started = run_bootstrap();
        restore_host(&inside);
        pthread_atfork(NULL, NULL, note_fork);
    }
    restore_host(&outside);
    uselocale(locale);
    if (utf8) freelocale(utf8);
    sigaction(SIGINT, &interrupt, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* For hosts that leave without finalising Python, as every C host does. */
__attribute__((destructor)) static void finish(void) {
    if (started && !vkscope_state.closed && !vkscope_state.forked && python.Py_IsInitialized())
        vkscope_at_exit();
}

static bool running(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (vkscope_state.forked) vkscope_refusal();
    return started && !vkscope_state.closed && !vkscope_state.forked;
}

EXPORT int32_t vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    if (*version < LOADER_INTERFACE || !running()) return GATE_INCOMPATIBLE_DRIVER;
    *version = LOADER_INTERFACE;
    return GATE_SUCCESS;
}

EXPORT void *vk_icdGetInstanceProcAddr(void *instance, char *name) {
    return running() ? (void *)vkscope_gate_vkGetInstanceProcAddr(instance, name) : NULL;
}

EXPORT void *vk_icdGetPhysicalDeviceProcAddr(void *instance, char *name) {
    return running() ? (void *)vkscope_gate_vk_icdGetPhysicalDeviceProcAddr(instance, name) : NULL;
}
