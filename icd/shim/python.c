/* Finds and starts a Python: the one that vkscope was installed with, or the host's. */
#include "python.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gate.h"

#define JOIN(path, ...) (snprintf(path, PATH_MAX, __VA_ARGS__) < PATH_MAX)

struct python python;
static char library[PATH_MAX], interpreter[PATH_MAX], base[PATH_MAX], soname[PATH_MAX];

bool vkscope_fail(const char *format, ...) {
    char line[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "vkscope: %s\n", line);
    return false;
}

const char *vkscope_library_path(void) {
    Dl_info self;
    if (!*library && dladdr(library, &self) && !realpath(self.dli_fname, library)) *library = 0;
    return library;
}

static char *ascend(char *path, int levels) {
    for (char *slash; levels-- && (slash = strrchr(path, '/'));) *slash = 0;
    return path;
}

/* Copy the rest of the file's first line that starts with `key`. */
static bool read_value(const char *folder, const char *name, const char *key, char *value) {
    char line[PATH_MAX];
    FILE *file = JOIN(line, "%s/%s", folder, name) ? fopen(line, "re") : NULL;
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = !strncmp(line, key, strlen(key));
    if (file) fclose(file);
    if (found) line[strcspn(line, "\n")] = 0;
    return found && JOIN(value, "%s", line + strlen(key));
}

/* Set `interpreter`, the `base` prefix of the installation behind it, and `soname`.
 * We are <prefix>/share/vkscope/<library>. */
static bool find_interpreter(void) {
    char prefix[PATH_MAX], home[PATH_MAX], version[PATH_MAX];
    int minor;
    ascend(strcpy(prefix, vkscope_library_path()), 3);
    bool environment = read_value(prefix, "pyvenv.cfg", "home = ", home);
    /* ~/.local and /usr/local have no Python of their own, but our script's first line names it. */
    bool named = !environment && read_value(prefix, "bin/vkscope", "#!", interpreter) &&
                 strstr(interpreter, "python") && !access(interpreter, X_OK);
    if (!named && !JOIN(interpreter, "%s/bin/python3", prefix)) return false;
    if (!realpath(interpreter, base)) return false;
    if (sscanf(strrchr(base, '/'), "/python3.%d", &minor) == 1) {
        ascend(base, 2);
    } else { /* A copy of the interpreter, whose name and folder tell nothing. */
        if (!environment || !read_value(prefix, "pyvenv.cfg", "version = ", version) ||
            sscanf(version, "3.%d", &minor) != 1 || !realpath(home, base))
            return false;
        ascend(base, 1);
    }
    return JOIN(soname, "libpython3.%d.so.1.0", minor);
}

static bool is_system_python(void) { return !strcmp(base, "/usr"); }

/* The system's library suits no other Python. It is sought beside libc first, since the host's own
 * search path may lead to another build of the same name. */
static bool find_libpython(char *path) {
    char folder[PATH_MAX];
    Dl_info libc;
    if (!find_interpreter()) return false;
    if (!is_system_python()) return JOIN(path, "%s/lib/%s", base, soname);
    return (dladdr(gnu_get_libc_version(), &libc) && JOIN(folder, "%s", libc.dli_fname) &&
            JOIN(path, "%s/%s", ascend(folder, 1), soname) && !access(path, R_OK)) ||
           JOIN(path, "%s", soname);
}

static void *open_libpython(int flags) {
    char path[PATH_MAX];
    return find_libpython(path) ? dlopen(path, flags) : NULL;
}

/* For `vkscope doctor`: the libpython that a host would get, or NULL. */
EXPORT const char *vkscope_libpython(void) {
    struct link_map *map;
    void *handle = open_libpython(RTLD_LAZY | RTLD_LOCAL);
    return handle && !dlinfo(handle, RTLD_DI_LINKMAP, &map) ? map->l_name : NULL;
}

const char *vkscope_resolve(struct python *table, void *library) {
#define RESOLVE(result, name, ...) \
    if (!(table->name = dlsym(library, #name))) return #name;
    PYTHON_FUNCTIONS(RESOLVE)
    return NULL;
}

static bool adopt(void *library, struct python kind) {
    python = kind;
    const char *missing = vkscope_resolve(&python, library);
    return !missing || vkscope_fail("this process's Python is too old: it lacks %s", missing);
}

/* Isolated: PYTHONHOME and the like are the host's business, as are its locale and signals. */
bool vkscope_initialise_python(void) {
    PyPreConfig early;
    python.PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    /* PyConfig's layout changes with every version, so only Python's own functions touch it.
     * Python finds its environment from argv[0]. */
    max_align_t config[256];
    python.PyConfig_InitIsolatedConfig(config);
    PyStatus status = python.Py_PreInitialize(&early);
    if (!status.kind) status = python.PyConfig_SetBytesArgv(config, 1, (char *[]){interpreter});
    if (!status.kind) status = python.Py_InitializeFromConfig(config);
    python.PyConfig_Clear(config);
    if (status.kind) return vkscope_fail("cannot start %s: %s", interpreter, status.message);
    python.PyEval_SaveThread();
    return true;
}

bool vkscope_use_host_python(void) {
    /* Starting it for the host would break the host's own start later. */
    return adopt(RTLD_DEFAULT, (struct python){.ours = false}) &&
           (python.Py_IsInitialized() ||
            vkscope_fail("this process has a Python that is not running: "
                         "initialise it before the first Vulkan call"));
}

bool vkscope_load_python_apart(void) {
    char path[PATH_MAX];
    void *namespace = find_libpython(path) ? vkscope_open_apart(path) : NULL;
    return namespace && adopt(namespace, (struct python){.ours = true, .apart = true});
}

bool vkscope_load_python(void) {
    void *handle = open_libpython(RTLD_NOW | RTLD_GLOBAL);
    if (handle) return adopt(handle, (struct python){.ours = true});
    if (!*soname)
        return vkscope_fail("no Python belongs to %s: install vkscope again with pip", library);
    if (is_system_python())
        return vkscope_fail("%s is missing: install it (Debian and Ubuntu: apt install %.*s)",
                            soname, (int)(strstr(soname, ".so") - soname), soname);
    return vkscope_fail("%s: install vkscope with a Python that has its shared library "
                        "(--enable-shared; with conda, the libpython package)", dlerror());
}
