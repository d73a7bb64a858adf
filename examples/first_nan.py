"""Says where each dispatch first computes or loads a NaN.

vkscope run --plugin examples/first_nan.py -- COMMAND...
"""

import numpy as np
from numpy.typing import NDArray

import vkscope


class FirstNan(vkscope.Plugin):
    found = False

    def instrument(self, shader: vkscope.Shader) -> None:
        for each in shader.instructions:
            if each.result_id and each.type and each.type.dtype.base.kind == "f":
                value = vkscope.ValueOf(each.result_id)
                each.insert_after(self.check, each, value, vkscope.Argument.GLOBAL_ID)

    def dispatch_begin(self, dispatch: vkscope.Dispatch) -> None:
        self.found = False

    def check(
        self, instruction: vkscope.Instruction, values: NDArray[np.floating], ids: NDArray[np.intp]
    ) -> None:
        if not self.found and (nans := np.argwhere(np.isnan(values))).size:
            self.found = True
            print(f"first NaN in invocation {ids[nans[0, 0]].tolist()}: {instruction.disassembly}")
            if instruction.location:
                print(f"  at {str(instruction.location)!r}: {instruction.source_text!r}")
