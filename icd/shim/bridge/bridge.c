/* The first library of the namespace in which the driver's Python lives.
 *
 * That namespace has a second libc, and two libcs cannot share a process: each would number its
 * thread keys from 0, believe that it knows every thread, and lock only its own heap at a fork. So
 * whatever belongs to the process or to a thread is defined here, in front of the second libc, and
 * handed to the host's. What remains of the second has no state that the first must know of.
 *
 * namespace.c fills in a copy of this library before it is loaded, since constructors already
 * allocate: each slot's text gives way to the address of the host's function.
 */
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <stdint.h>

#include "bridge.h"

/* Every function below takes at most four pointers or integers, and returns at most one. */
typedef void *function(void *, void *, void *, void *);
union slot {
    char text[64];
    function *call;
};

#define SLOT(name) static volatile union slot host_##name = {SLOT_MARK #name}
#define FORWARD(name) \
    SLOT(name); \
    EXPORT void *name(void *a, void *b, void *c, void *d) { return host_##name.call(a, b, c, d); }

/* The host's LeakSanitizer cannot see what points to these, and would fail the host for them. */
EXPORT void (*vkscope_excuse_leak)(void *);
#define ALLOCATE(name) \
    SLOT(name); \
    EXPORT void *name(void *a, void *b, void *c, void *d) { \
        void *block = host_##name.call(a, b, c, d); \
        if (vkscope_excuse_leak && block) vkscope_excuse_leak(block); \
        return block; \
    }

ALLOCATE(malloc) ALLOCATE(calloc) ALLOCATE(realloc) ALLOCATE(memalign) ALLOCATE(aligned_alloc)
FORWARD(posix_memalign) FORWARD(valloc) FORWARD(pvalloc) FORWARD(free) FORWARD(malloc_usable_size)
FORWARD(mallopt) FORWARD(malloc_trim)
FORWARD(pthread_key_create) FORWARD(pthread_key_delete)
FORWARD(pthread_getspecific) FORWARD(pthread_setspecific) FORWARD(__cxa_thread_atexit_impl)
FORWARD(pthread_join) FORWARD(pthread_detach) FORWARD(pthread_exit)
FORWARD(fork) FORWARD(__register_atfork) FORWARD(exit)

/* Static objects are never destroyed here, so that none goes from under a running thread. */
EXPORT int __cxa_atexit(void) { return 0; }

/* At exit this namespace's destructors precede the host's, and this one precedes OpenBLAS's. */
EXPORT void (*vkscope_first_destructor)(void);
__attribute__((destructor)) static void finish(void) {
    if (vkscope_first_destructor) vkscope_first_destructor();
}

struct thread {
    void *(*work)(void *), *argument;
};

static void *begin_thread(void *pointer) {
    const struct thread thread = *(struct thread *)pointer;
    free(pointer, 0, 0, 0);
    uselocale(LC_GLOBAL_LOCALE); /* Until then a thread has no character tables in this libc. */
    return thread.work(thread.argument);
}

SLOT(pthread_create);
EXPORT int pthread_create(void *handle, void *attributes, void *(*work)(void *), void *argument) {
    struct thread *thread = malloc((void *)sizeof *thread, 0, 0, 0);
    if (!thread) return EAGAIN;
    *thread = (struct thread){work, argument};
    const int error = (intptr_t)host_pthread_create.call(handle, attributes, begin_thread, thread);
    if (error) free(thread, 0, 0, 0);
    return error;
}

/* Here libc's would crash on RTLD_GLOBAL, and take "this program" to be the host with its Python.
 * It searches its caller's run path, so it must be reached by a tail call. */
EXPORT void *dlopen(const char *name, int flags) {
    __typeof__(dlopen) *next = dlsym(RTLD_NEXT, "dlopen");
    return next(name ? name : BRIDGE_NAME, flags & ~RTLD_GLOBAL);
}
