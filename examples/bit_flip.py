"""Injects one fault: flips a bit of the first result that an opcode gives in one invocation.

FLIP="OpFMul 7 31" vkscope run --plugin examples/bit_flip.py -- COMMAND...

flips bit 31 of the first OpFMul in the invocation whose global id is (7,0,0).
"""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope


class BitFlip(vkscope.Plugin):
    def __init__(self) -> None:
        self.name, victim, bit = os.environ.get("FLIP", "OpFMul 0 31").split()
        self.victim, self.bit, self.done = (int(victim), 0, 0), int(bit), False

    def instrument(self, shader: vkscope.Shader) -> None:
        for each in shader.instructions:
            if each.name == self.name and each.result_id:
                value = vkscope.ValueOf(each.result_id)
                each.insert_after(self.flip, value, vkscope.Argument.GLOBAL_ID)

    def flip(self, values: NDArray[Any], ids: NDArray[np.intp]) -> NDArray[Any] | None:
        rows = np.flatnonzero((ids == self.victim).all(axis=1))
        if self.done or not rows.size:
            return None
        self.done, row, faulty = True, rows[0], values.copy()
        faulty.view(np.uint8).reshape(len(values), -1)[row, self.bit // 8] ^= 1 << self.bit % 8
        print(f"{self.name} gave {values[row]}, and now gives {faulty[row]}")
        return faulty
