/* Loads libpython in a linker namespace of its own, away from the host's Python and libraries.
 *
 * Only a namespace's first library and its dependencies are visible to all that follow, as Python
 * must be to its extensions. That first library is bridge/bridge.c. It is built to depend on a
 * placeholder, since the Python is known only now, and is loaded from a copy in memory.
 */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bridge/bridge.h"
#include "gate.h"
#include "python.h"

/* Before it, a second libc takes the process for single-threaded, and its mutexes do not lock. */
#define OLDEST_LIBC "2.36"

extern char vkscope_bridge[];
extern const size_t vkscope_bridge_size;

static char *find_in_bridge(const char *text) {
    return memmem(vkscope_bridge, vkscope_bridge_size, text, strlen(text));
}

static bool fill_in_bridge(const char *libpython) {
    strcpy(find_in_bridge(PLACEHOLDER_MARK), libpython);
    for (char *slot; (slot = find_in_bridge(SLOT_MARK));) {
        void *function = dlsym(RTLD_DEFAULT, slot + strlen(SLOT_MARK));
        if (!function) return false;
        memcpy(slot, &function, sizeof function);
    }
    return true;
}

/* The second libc starts with the host's own array, which the host's next setenv may free. */
static void copy_environment(void *namespace) {
    __typeof__(setenv) *set = dlsym(namespace, "setenv");
    *(char ***)dlsym(namespace, "environ") = NULL;
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        char *name = equals ? strndup(*entry, equals - *entry) : NULL;
        if (name) set(name, equals + 1, 0);
        free(name);
    }
}

void *vkscope_open_apart(const char *libpython) {
    char process[PATH_MAX], path[2 * PATH_MAX];
    if (strverscmp(gnu_get_libc_version(), OLDEST_LIBC) < 0 || !fill_in_bridge(libpython))
        return NULL;
    /* A debugger opens the same path: so not by way of "self", and the file stays open. */
    const int file = realpath("/proc/self", process) ? memfd_create(BRIDGE_NAME, MFD_CLOEXEC) : -1;
    if (file < 0) return NULL;
    sprintf(path, "%s/fd/%d", process, file);
    const bool written =
        write(file, vkscope_bridge, vkscope_bridge_size) == (ssize_t)vkscope_bridge_size;
    void *namespace = written ? dlmopen(LM_ID_NEWLM, path, RTLD_NOW) : NULL;
    if (!namespace) return close(file), NULL;
    *(void **)dlsym(namespace, "vkscope_excuse_leak") = dlsym(RTLD_DEFAULT, "__lsan_ignore_object");
    copy_environment(namespace);
    *(void (**)(void))dlsym(namespace, "vkscope_first_destructor") = vkscope_finish;
    return namespace;
}
