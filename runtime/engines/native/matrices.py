"""The product of cooperative matrices.

A whole subgroup's operands are *set out* in memory, a component after another: on a board, or on
the stack if the subgroup is one gang. The product goes a *tile* at a time, a vector of rows by
enough columns to hide the latency of their sums. Each step loads a vector of A and spreads a scalar
of B over it for each column. The results replace C.
"""

from typing import NamedTuple

from vkscope.runtime.compiler.ir.distribution import Distribution, Product
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.engines.native.arithmetic import held_as
from vkscope.runtime.engines.native.code import WORD, Term, Type
from vkscope.runtime.engines.native.gang import Gang

_TILE_ROWS, _TILE_COLUMNS = 8, 8


class _Tiling(NamedTuple):
    product: Product
    cell: Type
    pitch: int  # bytes from one component to the next

    @property
    def rows(self) -> int:
        return min(_TILE_ROWS, self.product.c.lines, self.product.c.lanes)

    @property
    def columns(self) -> int:
        return min(_TILE_COLUMNS, self.product.c.run_length)

    def offset(self, of: Distribution, line: int, position: int) -> int:
        lane, component = of.holder(line, position)
        return component * self.pitch + lane * self.cell.size

    def line_start(self, of: Distribution, line: Term) -> Term:
        """`offset`, for a line that only the running shader knows."""
        turn_size = of.run_length * self.pitch
        return line % of.lanes * self.cell.size + line // of.lanes * turn_size


def _step(total: Term, a: Term, b: Term, is_exact: bool) -> Term:
    if not total.type.is_float:
        return total.call("umax", a.call("umax", b))
    return a.call("fmuladd", b, total) if is_exact else total + a * b


def _tile(a: Term, b: Term, c: Term, tiling: _Tiling) -> None:
    product, vector = tiling.product, tiling.cell.wide(tiling.rows)
    homes = [c.at(column * tiling.pitch) for column in range(tiling.columns)]
    totals = [each.load(vector) for each in homes]
    for position in range(product.depth):
        left = a.at(tiling.offset(product.a, 0, position)).load(vector)
        for column, total in enumerate(totals):
            right = b.at(tiling.offset(product.b, column, position)).load(tiling.cell)
            totals[column] = _step(total, left, right, product.is_exact)
    for home, total in zip(homes, totals, strict=True):
        home.store(total)


def _tiles(start: Term, first_lane: Term, lanes: int, tiling: _Tiling) -> None:
    """Those that so many lanes hold."""
    code, product, pitch = start.code, tiling.product, tiling.pitch
    b = start.at(product.a.share * pitch)
    c = b.at(product.b.share * pitch)
    for step in range(0, lanes, tiling.rows):
        lane = first_lane + step
        for component in range(0, product.c.share, tiling.columns):
            row, column = product.c.element(0, component)
            rows = lane % product.c.lines + row
            columns = lane // product.c.lines * product.c.run_length + column
            code.outlined(
                _tile,
                start.at(tiling.line_start(product.a, rows)),
                b.at(tiling.line_start(product.b, columns)),
                c.at(lane * tiling.cell.size + component * pitch),
                tiling,
            )


def multiply_add(gang: Gang, instruction: Instruction, start: Term, pitch: int) -> list[Term]:
    """Of operands that have been set out, the first lane's first one at `start`."""
    code, product = gang.code, instruction.detail_as(Product)
    cell = held_as(instruction.results[0].type)
    lane = gang.index & product.c.lanes - 1 if gang.lanes < product.c.lanes else None
    lane = lane or code.constant(WORD, 0)
    code.outlined(_tiles, start, lane, gang.lanes, _Tiling(product, cell, pitch))
    c = start.at((product.a.share + product.b.share) * pitch).at(lane * cell.size)
    return [c.at(n * pitch).load(cell.wide(gang.lanes)) for n in range(product.c.share)]


def multiply_add_in_gang(gang: Gang, instruction: Instruction) -> list[Term]:
    pitch = instruction.results[0].type.size * gang.lanes
    start = gang.code.buffer(pitch * len(instruction.operands))
    for number, operand in enumerate(instruction.operands):
        start.at(number * pitch).store(gang.vector(operand))
    return multiply_add(gang, instruction, start, pitch)
