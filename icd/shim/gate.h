/* The gates: every call from the loader passes through one on its way to Python.
 *
 * Every .c file in this folder is compiled into the library. To serve a command without Python,
 * define `vkscope_native_vkName` with the signature that the generated "gates.h" declares
 * (pointers and dispatchable handles are `void *`, other handles `uint64_t`, VkResult `int32_t`).
 * The loader is then given that function, which is not guarded: it looks at `vkscope_state`
 * itself, and may call `vkscope_gate_vkName` to reach the Python entry point.
 *
 * Python reaches an EXPORT function with `vkscope.icd.boundary.shim.function(name, c_type)`.
 */
#pragma once

#include <fenv.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum { GATE_SUCCESS = 0, GATE_DEVICE_LOST = -4, GATE_INCOMPATIBLE_DRIVER = -9 };

struct vkscope_state {
    atomic_int closed;    /* The process is exiting: do nothing and succeed. */
    atomic_int forked;    /* This is a forked child, without our threads: the device is lost. */
    atomic_int in_flight; /* Calls that are inside Python, or waiting for its lock. */
    atomic_uint arrived;  /* Calls so far, counted before they ask for the lock. Wraps round. */
};
EXPORT extern struct vkscope_state vkscope_state;

/* How many calls this thread is inside, and whether one of them is sleeping in a wait. */
extern _Thread_local int vkscope_depth;
extern _Thread_local bool vkscope_asleep;

/* What a gate puts aside for the host during a call. */
struct visit {
    fenv_t floating_point;
    void *exception[3];
    int lock, cancellation;
    bool python_thread;
};

bool vkscope_enter(struct visit *visit);
void vkscope_leave(struct visit *visit);
int32_t vkscope_refusal(void);
void vkscope_introduce_thread(void);

/* exit.c */
void vkscope_finish(void);
void vkscope_linger(void);
