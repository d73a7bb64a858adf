/* The few functions of Python that the shim uses, found at run time so that one binary serves
 * every version and build. Their signatures are the same in all that we support. */
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int kind;
    const char *function, *message;
    int exit_code;
} PyStatus;

typedef struct {
    int initialiser, parse_argv, isolated, use_environment, configure_locale, coerce_c_locale,
        coerce_c_locale_warn, utf8_mode, remainder[32];
} PyPreConfig;

#define PYTHON_FUNCTIONS(F) \
    F(int, Py_IsInitialized, void) \
    F(void, PyPreConfig_InitIsolatedConfig, PyPreConfig *) \
    F(PyStatus, Py_PreInitialize, PyPreConfig *) \
    F(void, PyConfig_InitIsolatedConfig, void *) \
    F(PyStatus, PyConfig_SetBytesArgv, void *, ssize_t, char **) \
    F(PyStatus, Py_InitializeFromConfig, void *) \
    F(void, PyConfig_Clear, void *) \
    F(void *, PyEval_SaveThread, void) \
    F(void, PyEval_RestoreThread, void *) \
    F(void *, PyEval_GetBuiltins, void) \
    F(int, PyGILState_Ensure, void) \
    F(void, PyGILState_Release, int) \
    F(int, PyGILState_Check, void) \
    F(void *, PyGILState_GetThisThreadState, void) \
    F(void *, Py_BuildValue, const char *, ...) \
    F(void *, PyRun_StringFlags, const char *, int, void *, void *, void *) \
    F(void *, PyDict_GetItemString, void *, const char *) \
    F(void *, PyObject_CallFunction, void *, const char *, ...) \
    F(long, PyLong_AsLong, void *) \
    F(int, Py_AtExit, void (*)(void)) \
    F(int, Py_AddPendingCall, int (*)(void *), void *) \
    F(int, PyErr_CheckSignals, void) \
    F(void *, PyErr_Occurred, void) \
    F(void, PyErr_Fetch, void **, void **, void **) \
    F(void, PyErr_Restore, void *, void *, void *) \
    F(void, PyErr_SetInterrupt, void) \
    /* Those of the libc that this Python uses. */ \
    F(locale_t, newlocale, int, const char *, locale_t) \
    F(locale_t, uselocale, locale_t)

struct python {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(MEMBER)
#undef MEMBER
    bool ours;  /* We start it, and nobody will finalise it. */
    bool apart; /* It has a namespace, and so a libc, of its own. */
};
extern struct python python; /* The one that the driver runs in. */

/* Each fills in `python`. On failure one line has said why, except from the last. */
bool vkscope_use_host_python(void);
bool vkscope_load_python(void);
bool vkscope_load_python_apart(void);

bool vkscope_initialise_python(void);
void *vkscope_open_apart(const char *libpython);
const char *vkscope_resolve(struct python *table, void *library); /* Returns a missing name. */
const char *vkscope_library_path(void);
bool vkscope_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
