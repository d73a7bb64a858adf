"""The profiler's side in the program.

Each shader is described in a file of the run's folder before it first runs, and its counters live
in a file that is mapped into memory. So nothing is left to save, and a crash loses no count.
"""

import hashlib
import json
import mmap
import os
import tempfile
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import vkscope
from vkscope.tools.profile.counting import Counting

SUFFIX = ".kernel"
_FILE_COUNTERS = 1 << 17  # Shaders share a file, since each mapping holds a descriptor.


def _describe(shader: vkscope.Shader, counting: Counting) -> dict[str, Any]:
    bound = [each for each in shader.symbols.values() if each.binding]
    return {
        "identity": {
            "name": shader.name,
            "sha256": hashlib.sha256(shader.code).hexdigest(),
            "stage": shader.stage,
            "entry_point": shader.entry_point,
            "specialization": {n: x.hex() for n, x in sorted(shader.specialization.items())},
            "local_size": shader.local_size,
            "subgroup_size": shader.subgroup_size,
            "functions": [each.name for each in shader.functions],
            "bindings": [each.name for each in sorted(bound, key=lambda x: x.binding or ())],
        },
        "pipeline": shader.id,
        "sources": shader.sources,
        "launches": counting.launches,
        "instructions": [
            {
                "function": each.function.name,
                "block": each.block.label,
                "opcode": each.name,
                "text": each.disassembly,
                "file": each.location and each.location.file,
                "line": each.location and each.location.line,
                "counts": counting.terms[each],
            }
            for each in shader.instructions
        ],
    }


class Profiler(vkscope.Plugin):
    def __init__(self) -> None:
        self._folder = Path(os.environ["VKSCOPE_RUN_FOLDER"])
        self._file, self._used, self._counters = "", 0, memoryview(b"")
        self._launches: WeakKeyDictionary[vkscope.Shader, memoryview] = WeakKeyDictionary()

    def instrument(self, shader: vkscope.Shader) -> None:
        if not self._folder.exists():  # A daemon has outlived the run.
            return
        counting = Counting(shader)
        if self._used + counting.size > len(self._counters):
            self._map_counters(max(counting.size, _FILE_COUNTERS))
        first, self._used = self._used, self._used + counting.size
        counting.counters = self._counters[first : self._used]
        self._launches[shader] = counting.counters[counting.launches :]
        description = _describe(shader, counting) | {"counters": [self._file, first]}
        draft = Path(f"{self._file}-{first:09}.draft")
        draft.write_text(json.dumps(description))
        draft.rename(draft.with_suffix(SUFFIX))

    def dispatch_begin(self, dispatch: vkscope.Dispatch) -> None:
        if launches := self._launches.get(dispatch.shader):
            launches[0] += 1

    def batch_begin(self, batch: vkscope.Batch) -> None:
        if launches := self._launches.get(batch.dispatch.shader):
            launches[1] += batch.workgroups
            launches[2] += batch.lanes.count

    def _map_counters(self, count: int) -> None:
        descriptor, self._file = tempfile.mkstemp(dir=self._folder)
        try:
            os.posix_fallocate(descriptor, 0, 8 * count)  # A full disk is an error, not a SIGBUS.
            self._counters = memoryview(mmap.mmap(descriptor, 8 * count)).cast("q")
        finally:
            os.close(descriptor)
        self._used = 0
