/* The few functions of Python that the shim uses, found at run time so that one binary serves
 * every version and build. Their signatures are the same in all that we support. */
#pragma once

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
    F(int, PyObject_IsTrue, void *) \
    F(void, PyErr_Fetch, void **, void **, void **) \
    F(void, PyErr_Restore, void *, void *, void *) \
    F(void, PyErr_SetInterrupt, void)

struct python {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(MEMBER)
#undef MEMBER
    bool ours; /* We started it, and nobody will finalise it. */
};
extern struct python python;

/* Find the host's Python or start our own. On failure, one line has said why. */
bool vkscope_start_python(void);
const char *vkscope_library_path(void);
bool vkscope_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
