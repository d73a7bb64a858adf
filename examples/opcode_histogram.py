"""Counts what shaders execute, by opcode, with one call for each block.

vkscope run --plugin examples/opcode_histogram.py -- COMMAND...
"""

from collections import Counter

import vkscope


class OpcodeHistogram(vkscope.Plugin):
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def instrument(self, shader: vkscope.Shader) -> None:
        for function in shader.functions:
            for block in function.blocks:
                names = Counter(each.name for each in block.instructions)
                block.instructions[-1].insert_before(self.count, names, vkscope.Argument.LANES)

    def count(self, names: Counter[str], lanes: vkscope.Lanes) -> None:
        self.counts.update({name: times * lanes.count for name, times in names.items()})

    def close(self) -> None:
        for name, count in self.counts.most_common():
            print(f"{count:12} {name}")
