"""Times examples/kernels with one instruction instrumented, against the plain interpreter.

    python bench/instrumentation.py [KERNEL]...

The call is inserted before the kernel's last store to a buffer outside any loop, or else before
its return. It takes the lanes and the store's value; in the last column, the global ids as well.
A time is the least CPU time of a dispatch after a warm-up. The exit status is 1 if the first ratio
is above the limit.
"""

import os
import re
import sys
import time
from pathlib import Path

import numpy as np

import vkscope

KERNELS = Path(__file__).resolve().parent.parent / "examples" / "kernels"
LIMIT = 1.5
REPEATS = 9


def outside_loops(function):
    """A loop's blocks lie between its header and its merge block."""
    merges = set()
    for block in function.blocks:
        merges.discard(block.label)
        merges.update(x.operands[0] for x in block.instructions if x.opname == "OpLoopMerge")
        if not merges:
            yield from block.instructions


class OneCall(vkscope.Plugin):
    def __init__(self, *extra):
        self.lanes, self.extra = 0, extra

    def instrument(self, shader):
        candidates = list(outside_loops(shader.functions[0]))
        stores = [x for x in candidates if x.opname == "OpStore" and x.segment == "storage"]
        values = [vkscope.ValueOf(stores[-1].operands[1])] if stores else []
        (stores or candidates)[-1].insert_before(
            self.note, vkscope.Argument.LANES, *values, *self.extra
        )

    def note(self, lanes, *values):
        self.lanes += lanes.count


def measure(path):
    header = dict(re.findall(r"^// (groups|words|fill): (.*)$", path.read_text(), re.MULTILINE))
    groups, words = [int(each) for each in header["groups"].split()], int(header["words"])
    source = np.arange(words, dtype=np.uint32)
    if header["fill"] == "random":
        source = np.random.default_rng(0).random(words, np.float32)
    tools = OneCall(), OneCall(vkscope.Argument.GLOBAL_ID)
    kernels = [vkscope.Kernel(path, plugins=plugins) for plugins in ([], tools[:1], tools[1:])]
    seconds, results = [[], [], []], {}
    for _ in range(1 + REPEATS):
        for n, kernel in enumerate(kernels):
            results[n] = np.ones(words, np.uint32)
            started = time.process_time()
            kernel.dispatch(source.view(np.uint8), results[n].view(np.uint8), groups=groups)
            seconds[n].append(time.process_time() - started)
    assert all(each.lanes for each in tools)
    assert all(np.array_equal(each, results[0]) for each in results.values())
    return [min(each[1:]) for each in seconds]


def main():
    os.environ["VKSCOPE_ENGINE"] = "interpreter"
    print(f"{'kernel':10}{'plain':>12}{'one call':>12}{'with ids':>12}")
    worst = 0
    for name in sys.argv[1:] or sorted(path.stem for path in KERNELS.glob("*.comp")):
        plain, one_call, with_ids = measure(KERNELS / f"{name}.comp")
        worst = max(worst, ratio := one_call / plain)
        print(f"{name:10}{plain * 1e3:9.1f} ms{ratio:11.2f}x{with_ids / plain:11.2f}x", flush=True)
    return worst > LIMIT


if __name__ == "__main__":
    sys.exit(main())
