/* Starts a program that is not the host's child, so that the host's SIGCHLD and wait() never see it.
 *
 * A child that ends with no signal is hidden from both, but exec would undo that. So the hidden
 * child only starts the program, and ends. This is a library apart, since `Kernel` has no shim.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 64 << 10 };

struct launch {
    char **command, **environment;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
};

static int spawn(void *pointer) {
    struct launch *launch = pointer;
    return posix_spawn(NULL, *launch->command, &launch->files, &launch->attributes, launch->command,
                       launch->environment);
}

static int spawn_through_child(struct launch *launch) {
    _Alignas(max_align_t) char stack[STACK_BYTES];
    const int flags = CLONE_VM | CLONE_VFORK;
    int status = 0;
    pid_t child = clone(spawn, stack + STACK_BYTES, flags, launch);
    if (child < 0 && errno == EINVAL) /* QEMU has no children but ordinary ones. */
        child = clone(spawn, stack + STACK_BYTES, flags | SIGCHLD, launch);
    if (child < 0) return errno;
    waitpid(child, &status, __WALL);
    return WEXITSTATUS(status);
}

/* The program has `input` for its standard input, no output, and a process group of its own, out of
 * Ctrl-C's reach. Returns 0 or an errno. */
__attribute__((visibility("default"))) int vkscope_detach(char **command, char **environment,
                                                          int input) {
    struct launch launch = {.command = command, .environment = environment};
    sigset_t all, mask;
    sigfillset(&all);
    posix_spawnattr_init(&launch.attributes);
    posix_spawnattr_setsigdefault(&launch.attributes, &all);
    posix_spawnattr_setflags(&launch.attributes,
                             POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&launch.files);
    int error = posix_spawn_file_actions_adddup2(&launch.files, input, STDIN_FILENO);
    for (int output = STDOUT_FILENO; output <= STDERR_FILENO && !error; output++)
        error = posix_spawn_file_actions_addopen(&launch.files, output, "/dev/null", O_WRONLY, 0);
    pthread_sigmask(SIG_SETMASK, &all, &mask); /* None of the host's handlers may run in the child. */
    if (!error) error = spawn_through_child(&launch);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    posix_spawn_file_actions_destroy(&launch.files);
    return error;
}
