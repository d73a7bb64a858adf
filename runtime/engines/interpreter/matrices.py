"""The product of cooperative matrices, for all the subgroups of a batch at once."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir.distribution import Distribution, Product
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.engines.interpreter.lanes import Lanes
from vkscope.runtime.engines.interpreter.subgroups import table_of


@cache
def _holders(of: Distribution) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The component and the lane, by position and line."""
    holders = np.array(
        [[of.holder(n, at) for n in range(of.lines)] for at in range(of.line_length)]
    )
    return holders[..., 1], holders[..., 0]


def multiply_add(
    instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]
) -> list[Lanewise]:
    product, table = instruction.detail_as(Product), table_of(lanes)
    # The subgroups are the last axis, so that every step works on adjacent memory.
    held = np.stack([table.set_out(each, 0).T for each in operands])
    of_a, of_b, of_c = np.split(held, np.cumsum([product.a.share, product.b.share]))
    a, b, total = of_a[_holders(product.a)], of_b[_holders(product.b)], of_c[_holders(product.c)]
    if total.dtype.kind == "f":
        for column, row in zip(a, b, strict=True):
            total += row[:, None] * column
    else:
        total = np.maximum(total, np.maximum(b.max(axis=0)[:, None], a.max(axis=0)))
    of_c[_holders(product.c)] = total
    return [table.collect(each.T) for each in of_c]
