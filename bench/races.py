"""Times the search for data races on correct shaders that hand data from workgroup to workgroup.

    python bench/races.py [WORKGROUPS]

A time is the CPU time of a first dispatch, with its compilation. The exit status is 1 if there is
a finding.
"""

import resource
import sys
import time

import numpy as np

import vkscope

WIDTH = 256
HEAD = f"""#version 450
layout(local_size_x = {WIDTH}) in;
layout(binding = 0) coherent buffer State {{ uint counter, total, state[]; }};
layout(binding = 1) coherent buffer Data {{ uint data[]; }};
shared uint sums[{WIDTH}], ticket, prefix;
void main() {{
    const uint width = {WIDTH}, me = gl_LocalInvocationIndex;
"""
SHADERS = {
    "decoupled look-back scan": """
    if (me == 0) ticket = atomicAdd(counter, 1);
    barrier();
    sums[me] = data[ticket * width + me];
    for (uint step = 1; step < width; step *= 2) {
        barrier();
        uint left = me >= step ? sums[me - step] : 0;
        barrier();
        sums[me] += left;
    }
    if (me == width - 1) {
        state[3 * ticket + 1] = sums[me];
        memoryBarrierBuffer();
        atomicExchange(state[3 * ticket], 1);
        prefix = 0;
        for (uint tile = ticket; tile > 0;) {
            uint flag = atomicOr(state[3 * (tile - 1)], 0);
            memoryBarrierBuffer();
            if (flag == 0) continue;
            prefix += state[3 * (tile - 1) + flag];
            tile = flag == 2 ? 0 : tile - 1;
        }
        state[3 * ticket + 2] = prefix + sums[me];
        memoryBarrierBuffer();
        atomicExchange(state[3 * ticket], 2);
    }
    barrier();
    data[ticket * width + me] = prefix + sums[me];""",
    "last workgroup reads all": """
    data[gl_GlobalInvocationID.x] = me;
    memoryBarrierBuffer();
    barrier();
    if (me == 0) ticket = atomicAdd(counter, 1);
    barrier();
    if (ticket != gl_NumWorkGroups.x - 1) return;
    memoryBarrierBuffer();
    uint sum = 0;
    for (uint n = me; n < gl_NumWorkGroups.x * width; n += width) sum += data[n];
    atomicAdd(total, sum);""",
    "spin lock, four to a workgroup": """
    for (bool is_done = me >= 4; !is_done;) {
        if (atomicCompSwap(counter, 0, 1) == 0) {
            memoryBarrierBuffer();
            data[total++] = me;
            memoryBarrierBuffer();
            atomicExchange(counter, 0);
            is_done = true;
        }
    }""",
}


def main() -> None:
    groups = int(sys.argv[1]) if sys.argv[1:] else 1200
    checker = vkscope.Checker(only=["data-race"])
    for name, body in SHADERS.items():
        kernel = vkscope.Kernel(f"{HEAD}{body}\n}}", plugins=[checker])
        start = time.process_time()
        kernel.dispatch(*np.zeros((2, groups * WIDTH), np.uint32), groups=groups)
        print(f"{name}: {time.process_time() - start:.1f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    sys.exit("\n".join(map(str, checker.findings)) or 0)


if __name__ == "__main__":
    main()
