"""The profiler's side in the program.

Each shader gets a record before it first runs, which says where its counters are.
"""

import hashlib
from typing import Any
from weakref import WeakKeyDictionary

import vkscope
from vkscope.running import records
from vkscope.tools.profile import attribution
from vkscope.tools.profile.counting import Counting

NAME = "profile"
SUFFIX = ".kernel"
_FILE_COUNTERS = 1 << 17  # Shaders share a file, since each mapping holds a descriptor.


def _describe(shader: vkscope.Shader, counting: Counting) -> dict[str, Any]:
    bound = [each for each in shader.symbols.values() if each.binding]
    lines = attribution.lines_of(shader)
    return {
        "identity": {
            "name": shader.name,
            "sha256": hashlib.sha256(shader.code).hexdigest(),
            "language": shader.language,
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
                "file": line and line.file,
                "line": line and line.line,
                "helper_length": attribution.helper_length(each),
                "counts": counting.terms[each],
            }
            for each, line in lines.items()
        ],
    }


class Profiler(vkscope.Plugin):
    def __init__(self) -> None:
        self._folder = records.inherited_folder(NAME)
        self._records = records.RecordWriter(self._folder, SUFFIX) if self._folder else None
        self._file, self._used, self._counters = "", 0, memoryview(b"")
        self._launches: WeakKeyDictionary[vkscope.Shader, memoryview] = WeakKeyDictionary()

    def instrument(self, shader: vkscope.Shader) -> None:
        if not (self._folder and self._records and records.is_open(self._folder)):
            return
        counting = Counting(shader)
        if self._used + counting.size > len(self._counters):
            count = max(counting.size, _FILE_COUNTERS)
            self._file, self._counters = records.map_counters(self._folder, count)
            self._used = 0
        first, self._used = self._used, self._used + counting.size
        shader.count(counters := self._counters[first : self._used], counting.counts)
        self._launches[shader] = counters[counting.launches :]
        description = _describe(shader, counting) | {"counters": [self._file, first]}
        self._records.append(description)

    def dispatch_begin(self, dispatch: vkscope.Dispatch) -> None:
        if launches := self._launches.get(dispatch.shader):
            launches[0] += 1
