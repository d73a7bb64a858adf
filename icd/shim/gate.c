/* The loader's three entry points, the guard round every call, and the driver's start. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "gates.h"
#include "host.h"
#include "python.h"

enum { LOADER_INTERFACE = 5, PY_FILE_INPUT = 257 };

enum outcome { FAILED, STARTED, LACKS_PACKAGES }; /* As in bootstrap.py. */

extern const char vkscope_bootstrap[], vkscope_table_version[];

struct vkscope_state vkscope_state;
_Thread_local int vkscope_depth;
_Thread_local bool vkscope_asleep;
static bool started;
static _Thread_local bool interrupted;

/* A thread that the host started has no character tables in a second libc. */
void vkscope_introduce_thread(void) {
    static _Thread_local bool known;
    if (python.apart && !known) python.uselocale(LC_GLOBAL_LOCALE);
    known = true;
}

/* Shaders and constants must not feel the host's rounding mode, traps or flush-to-zero. A thread
 * that was cancelled inside Python would take its locks along. And a Python host may call us from
 * a destructor, while an exception of its own is on its way up. */
static void put_host_aside(struct visit *visit, bool lock) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit->cancellation);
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
    pthread_setcancelstate(visit->cancellation, NULL);
}

bool vkscope_enter(struct visit *visit) {
    /* An exit function of the host's, called by a signal handler from the middle of a call. */
    if (vkscope_depth && python.apart && !vkscope_asleep) vkscope_finish();
    /* Counted before `closed` is read, so that vkscope_drain misses no call. */
    vkscope_state.in_flight++;
    if (vkscope_state.closed || vkscope_state.forked) {
        vkscope_state.in_flight--;
        if (!vkscope_state.forked) vkscope_linger();
        return false;
    }
    vkscope_state.arrived++;
    vkscope_depth++;
    vkscope_introduce_thread();
    put_host_aside(visit, !python.ours && python.PyGILState_GetThisThreadState());
    return true;
}

void vkscope_leave(struct visit *visit) {
    restore_host(visit);
    if (interrupted) python.PyErr_SetInterrupt();
    interrupted = false;
    vkscope_depth--;
    vkscope_state.in_flight--;
    if (vkscope_state.closed) vkscope_linger();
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

static void note_fork(void) { vkscope_state.forked = true; }

static enum outcome run_bootstrap(bool has_fallback) {
    Dl_info self;
    dladdr(&started, &self);
    void *handle = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    void *names = python.Py_BuildValue("{sO}", "__builtins__", python.PyEval_GetBuiltins());
    void *result = NULL;
    if (names && python.PyRun_StringFlags(vkscope_bootstrap, PY_FILE_INPUT, names, names, NULL))
        result = python.PyObject_CallFunction(
            python.PyDict_GetItemString(names, "bootstrap"), "ynsii", vkscope_library_path(),
            (ssize_t)handle, vkscope_table_version, python.ours, has_fallback);
    if (!result) vkscope_fail("cannot run in this Python");
    return result ? python.PyLong_AsLong(result) : FAILED;
}

static enum outcome start_in_python(bool has_fallback) {
    /* Python reads the paths in .pth files by the locale, which a C host has usually not set. */
    const locale_t locale = python.uselocale(python.newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL));
    enum outcome outcome = FAILED;
    if (python.Py_IsInitialized() || vkscope_initialise_python()) {
        struct visit visit;
        put_host_aside(&visit, true);
        outcome = run_bootstrap(has_fallback);
        restore_host(&visit);
    }
    python.uselocale(locale);
    return outcome;
}

/* The driver shares a host's Python, and so its GIL, only if the host may want to share objects
 * with it. It shares the host's namespace only then, or if there is no other way. */
static enum outcome choose_python(void) {
    const bool host_has_python = vkscope_host_has_python();
    if (host_has_python) vkscope_meet_host();
    if (!(host_has_python && vkscope_host_imported_us()) && vkscope_load_python_apart()) {
        const enum outcome outcome = start_in_python(host_has_python);
        if (outcome != LACKS_PACKAGES) return outcome;
    }
    const bool found = host_has_python ? vkscope_use_host_python() : vkscope_load_python();
    return found ? start_in_python(false) : FAILED;
}

static void start(void) {
    /* Threads that start now inherit the mask, and so never take the host's signals. */
    sigset_t all, mask;
    struct sigaction interrupt;
    struct visit visit;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    sigaction(SIGINT, NULL, &interrupt);
    put_host_aside(&visit, false);
    started = choose_python() == STARTED;
    pthread_atfork(NULL, NULL, note_fork);
    restore_host(&visit);
    sigaction(SIGINT, &interrupt, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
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
