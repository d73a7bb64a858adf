/* A C host for the shim's tests: `host SCENARIO`. A failed check prints its line and exits 1. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define CHECK(condition) \
    do { \
        if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1); \
    } while (0)

static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;

static VkResult create_instance(void) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    return vkCreateInstance(&info, NULL, &instance);
}

static void *create_device(void *unused) {
    CHECK(create_instance() == VK_SUCCESS);
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) == VK_SUCCESS);
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(physical, &info, NULL, &device) == VK_SUCCESS);
    return unused;
}

static void use_queue(void) {
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
    CHECK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE) == VK_SUCCESS);
    CHECK(vkQueueWaitIdle(queue) == VK_SUCCESS);
}

static void destroy(void) {
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}

static void name(void) {
    create_device(NULL);
    use_queue();
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(physical, &properties);
    puts(properties.deviceName);
    destroy();
}

static void refused(void) { CHECK(create_instance() == VK_ERROR_INCOMPATIBLE_DRIVER); }

static void again(void) {
    for (int i = 0; i < 5; i++) name();
}

static void abandon(void) { create_device(NULL), use_queue(); }

static void late(void) { create_device(NULL), atexit(name); }

static void from_a_thread_that_ends(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, create_device, NULL);
    pthread_join(thread, NULL);
    use_queue();
    destroy();
}

static void *call_for_ever(void *unused) {
    for (;;) vkDeviceWaitIdle(device);
    return unused;
}

static void busy_at_exit(void) {
    abandon();
    for (int i = 0; i < 3; i++) pthread_create(&(pthread_t){0}, NULL, call_for_ever, NULL);
    usleep(20000);
}

static void *call_until_cancelled(void *unused) {
    for (;;) vkDeviceWaitIdle(device), pthread_testcancel();
    return unused;
}

static void cancel(void) {
    pthread_t threads[4];
    abandon();
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, call_until_cancelled, NULL);
        usleep(10000);
        for (int i = 0; i < 4; i++) pthread_cancel(threads[i]);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
    use_queue();
}

static void signals(void) {
    signal(SIGINT, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    abandon();
    CHECK(signal(SIGINT, SIG_DFL) == SIG_DFL && signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    sigset_t set;
    pthread_sigmask(SIG_SETMASK, NULL, &set);
    CHECK(!sigismember(&set, SIGUSR1));
    /* With this thread deaf to it, the signal kills the process if any other thread listens. */
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &set, NULL);
    kill(getpid(), SIGUSR1);
    use_queue();
    sigpending(&set);
    CHECK(sigismember(&set, SIGUSR1));
}

static int count_threads(void) {
    int threads = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) threads += task->d_name[0] != '.';
    return threads;
}

static void alone(void) {
    unsetenv("OPENBLAS_NUM_THREADS");
    create_device(NULL);
    CHECK(count_threads() == 1);
    CHECK(!getenv("OPENBLAS_NUM_THREADS"));
}

static void with_blas_threads(void) {
    setenv("OPENBLAS_NUM_THREADS", "2", 1);
    create_device(NULL);
    CHECK(count_threads() == 1);
    CHECK(!strcmp(getenv("OPENBLAS_NUM_THREADS"), "2"));
}

static void poll_idle(void) {
    create_device(NULL);
    use_queue();
    VkFence fence;
    VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    CHECK(vkCreateFence(device, &info, NULL, &fence) == VK_SUCCESS);
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < 1000; i++) {
        for (volatile int work = 0; work < 1000; work++) {}
        CHECK(vkGetFenceStatus(device, fence) == VK_NOT_READY);
    }
    getrusage(RUSAGE_THREAD, &after);
    CHECK(after.ru_nvcsw - before.ru_nvcsw < 5); /* A page fault may sleep. */
}

static void rounding(void) {
    fesetround(FE_UPWARD);
    abandon();
    CHECK(fegetround() == FE_UPWARD);
}

static void forked(void) {
    abandon();
    if (!fork()) {
        CHECK(vkDeviceWaitIdle(device) == VK_ERROR_DEVICE_LOST);
        CHECK(vkDeviceWaitIdle(device) == VK_ERROR_DEVICE_LOST);
        refused();
        exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    use_queue();
}

enum { KEYS = 80 }; /* A thread has room for 32, and allocates more. */
static pthread_key_t keys[KEYS];
static int destroyed;

static void count_destruction(void *unused) { destroyed++; }

static void *keep_keys(void *unused) {
    for (int i = 0; i < KEYS; i++) CHECK(!pthread_getspecific(keys[i]));
    use_queue();
    for (int i = 0; i < KEYS; i++) CHECK(!pthread_getspecific(keys[i]));
    for (int i = 0; i < KEYS; i++) pthread_setspecific(keys[i], keys + i);
    use_queue();
    for (int i = 0; i < KEYS; i++) CHECK(pthread_getspecific(keys[i]) == keys + i);
    return unused;
}

static void on_threads(int count) {
    for (pthread_t thread; count--;) {
        pthread_create(&thread, NULL, keep_keys, NULL);
        pthread_join(thread, NULL);
    }
}

static void short_threads(void) {
    for (int i = 0; i < KEYS; i++) {
        if (i == KEYS / 2) abandon();
        pthread_key_create(keys + i, count_destruction);
    }
    on_threads(20);
    const size_t before = mallinfo2().uordblks;
    on_threads(300);
    CHECK(destroyed == 320 * KEYS);
    CHECK(mallinfo2().uordblks < before + 300 * 100);
}

/* Libc does this by a signal to every thread. */
static void change_user(void) {
    abandon();
    CHECK(!setuid(getuid()));
    use_queue();
}

static void change_settings(void) {
    setenv("VKSCOPE_DEVICE_TYPE", "cpu", 1);
    name();
    for (int i = 0; i < 200; i++) { /* The array of variables moves. */
        char variable[16];
        sprintf(variable, "FILLER_%d", i);
        setenv(variable, "1", 1);
    }
    VkPhysicalDeviceProperties properties;
    setenv("VKSCOPE_DEVICE_TYPE", "discrete", 1);
    create_device(NULL);
    vkGetPhysicalDeviceProperties(physical, &properties);
    CHECK(properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
    unsetenv("VKSCOPE_DEVICE_TYPE");
    create_device(NULL);
    vkGetPhysicalDeviceProperties(physical, &properties);
    CHECK(properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_OTHER);
}

/* For a Python to call. */
VkResult wait_for_nothing(int through_the_queue) {
    VkFence fence;
    VkSemaphore semaphore;
    VkQueue queue;
    VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    vkCreateFence(device, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &fence);
    if (!through_the_queue) return vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX);
    vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
                      NULL, &semaphore);
    VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL,
                                            1, &(uint64_t){1}};
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, 1, &semaphore,
                           &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}};
    vkGetDeviceQueue(device, 0, 0, &queue);
    vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE);
    return vkQueueWaitIdle(queue);
}

int main(int count, char **words) {
#define SCENARIO(function) \
    if (count > 1 && !strcmp(words[1], #function)) return function(), 0;
    SCENARIO(name) SCENARIO(refused) SCENARIO(again) SCENARIO(abandon) SCENARIO(late)
    SCENARIO(from_a_thread_that_ends) SCENARIO(busy_at_exit) SCENARIO(signals) SCENARIO(alone)
    SCENARIO(rounding) SCENARIO(forked) SCENARIO(short_threads) SCENARIO(change_user)
    SCENARIO(change_settings) SCENARIO(cancel) SCENARIO(with_blas_threads) SCENARIO(poll_idle)
    return 2;
}
