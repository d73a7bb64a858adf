/* Nothing here waits for the host's GIL unless the host has asked for it, by a call or a signal:
 * its holder may be waiting for this very thread. */
#include "host.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "gate.h"
#include "python.h"

static struct python host;
static bool met;
static void *raised[3]; /* On its way back to the host. */

bool vkscope_host_has_python(void) { return dlsym(RTLD_DEFAULT, "Py_IsInitialized"); }

/* Importing vkscope loads an empty library, which can be seen without the GIL. */
bool vkscope_host_imported_us(void) { return dlopen(IMPORT_MARK_NAME, RTLD_LAZY | RTLD_NOLOAD); }

EXPORT char **vkscope_host_environment(void) { return environ; }

void vkscope_meet_host(void) {
    met = !vkscope_resolve(&host, RTLD_DEFAULT) && host.Py_IsInitialized();
    /* After an unhandled Ctrl-C, Python ends by a signal and no destructor runs. A program that
     * only embeds it may go on using Vulkan. */
    if (met && !strncmp(program_invocation_short_name, "python", strlen("python")))
        host.Py_AtExit(vkscope_finish);
}

static bool is_host_thread(void) {
    return met && !vkscope_state.closed && host.Py_IsInitialized() &&
           host.PyGILState_GetThisThreadState();
}

bool vkscope_holds_host_lock(void) { return is_host_thread() && host.PyGILState_Check(); }

void *vkscope_release_host_lock(void) {
    return vkscope_holds_host_lock() ? host.PyEval_SaveThread() : NULL;
}

void vkscope_retake_host_lock(void *thread) {
    if (thread) host.PyEval_RestoreThread(thread);
}

static int raise_again(void *unused) {
    (void)unused;
    host.PyErr_Restore(raised[0], raised[1], raised[2]);
    raised[0] = NULL;
    return -1;
}

bool vkscope_host_handler_raised(void) {
    if (!python.ours || gettid() != getpid() || !is_host_thread()) return false;
    const int lock = host.PyGILState_Ensure();
    const bool has_raised = !raised[0] && !host.PyErr_Occurred() && host.PyErr_CheckSignals();
    if (has_raised) {
        host.PyErr_Fetch(raised, raised + 1, raised + 2);
        host.Py_AddPendingCall(raise_again, NULL);
    }
    host.PyGILState_Release(lock);
    return has_raised;
}
