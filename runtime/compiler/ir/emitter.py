"""The calculator that writes IR, in the form that lowering leaves: constructs carry no values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from vkscope.runtime.base.watchdog import poll_preparation
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Probe, Region, Space
from vkscope.runtime.compiler.ir.evaluator import call_flat, scalar_of
from vkscope.runtime.compiler.ir.numbers import Calculator, Deferred, Number, Numbers
from vkscope.runtime.compiler.ir.operations import Operation
from vkscope.runtime.compiler.ir.program import Detail, Instruction, Label, Origin, Program, Value
from vkscope.runtime.compiler.ir.scalars import I32, Lanewise, Scalar

_WIDEST = 8  # bytes in a scalar


class Emitter(Calculator):
    """Appends to `program`. If `is_sparing`, no lane runs what it does not need, however cheap."""

    def __init__(self, program: Program, *, is_sparing: bool = False) -> None:
        self.program, self.is_sparing = program, is_sparing
        self.origin: Origin | None = None
        self._loop_depth = 0
        self._tables: dict[bytes, Region] = {}

    def number(self, value: Value) -> Number:
        return Number(self, value.type, value)

    def append(self, instruction: Instruction) -> None:
        poll_preparation()
        if instruction.operation is op.LOOP:
            self._loop_depth += 1
        elif instruction.operation is op.END_LOOP:
            self._loop_depth -= 1
        self.program.instructions.append(instruction)

    def emit(
        self,
        operation: Operation,
        operands: Numbers = (),
        types: Sequence[Scalar] = (),
        detail: Detail = None,
    ) -> Numbers:
        values, results = tuple(each.held for each in operands), tuple(map(Value, types))
        self.append(Instruction(operation, values, results, detail, self.origin))
        return [self.number(each) for each in results]

    def constant(self, scalar: Scalar, number: float) -> Number:
        exact = float(number) if scalar.is_float else int(number)
        return self.number(self.program.constants.number(scalar, exact))

    def known(self, number: Number) -> Lanewise:
        return number.held.constant

    def compute(self, name: str, operands: Numbers, result: Scalar) -> Number:
        operation, constants = op.named(name), [self.known(each) for each in operands]
        if any(each is None for each in constants):
            return self.emit(operation, operands, [result])[0]
        content = operation.fold(result, constants)
        return self.number(self.program.constants.holding(result, content))

    def look_up(self, table: NDArray[Any], index: Number) -> Number:
        scalar, key = scalar_of(table.dtype), table.tobytes()
        if key not in self._tables:
            contents = tuple((n * scalar.size, x) for n, x in enumerate(table.view(scalar.dtype)))
            self._tables[key] = Region(
                "table", Space.TABLE, table.nbytes, read_only=True, contents=contents
            )
        access = Access(self._tables[key], strides=(scalar.size,))
        return self.emit(op.LOAD_INVARIANT, [self.constant(I32, 0), index], [scalar], access)[0]

    def either(self, condition: Number, chosen: Deferred, otherwise: Deferred) -> Numbers:
        if (known := self.known(condition)) is not None:
            return chosen() if known else otherwise()
        return self.first_of([(condition, chosen)], otherwise)

    def first_of(self, cases: Sequence[tuple[Number, Deferred]], otherwise: Deferred) -> Numbers:
        """For each lane, the results of the first case whose condition holds."""
        variables = _Variables(self, self._loop_depth)
        with self._block() as label:
            for condition, compute in cases:
                with self._leaving_if(condition, label):
                    variables.set(compute())
            variables.set(otherwise())
            self.emit(op.EXIT, detail=label)
        return variables.get()

    def where_needed(self, is_needed: Number, compute: Deferred, idle: Numbers) -> Numbers:
        return self.either(is_needed, compute, lambda: idle) if self.is_sparing else compute()

    def repeat(
        self, count: Number, values: Numbers, step: Callable[[Number, Numbers], Numbers]
    ) -> Numbers:
        variables = _Variables(self, self._loop_depth)
        variables.set([self.constant(I32, 0), *values])
        with self._block() as label:
            self.emit(op.LOOP)
            index, *values = variables.get()
            with self._leaving_if(index >= count, label):
                pass
            variables.set([index + 1, *step(index, values)])
            self.emit(op.END_LOOP)
        return variables.get()[1:]

    def call(
        self, function: Callable[..., Sequence[Lanewise]], operands: Numbers, types: list[Scalar]
    ) -> Numbers:
        probe = Probe(lambda _, values: call_flat(function, values))
        return self.emit(op.PROBE, operands, types, probe)

    @contextmanager
    def _block(self) -> Iterator[Label]:
        label = Label()
        self.emit(op.BLOCK, detail=label)
        yield label
        self.emit(op.END_BLOCK, detail=label)

    @contextmanager
    def _leaving_if(self, condition: Number, label: Label) -> Iterator[None]:
        self.emit(op.IF, [condition], detail=True)
        yield
        self.emit(op.EXIT, detail=label)
        self.emit(op.END_IF)


class _Variables:
    """Private memory that takes values out of a construct, until the optimiser promotes it."""

    def __init__(self, emitter: Emitter, loop_depth: int) -> None:
        self._emitter, self._loop_depth = emitter, loop_depth
        self._element = emitter.constant(I32, 0)
        self._cells: list[tuple[Scalar, Access]] = []

    def set(self, values: Numbers) -> None:
        if not self._cells:
            size = _WIDEST * len(values)
            region = Region("result", Space.PRIVATE, size, loop_depth=self._loop_depth)
            self._cells = [(x.type, Access(region, _WIDEST * n)) for n, x in enumerate(values)]
        for value, (_, access) in zip(values, self._cells, strict=True):
            self._emitter.emit(op.STORE, [self._element, value], detail=access)

    def get(self) -> Numbers:
        return [
            self._emitter.emit(op.LOAD, [self._element], [scalar], access)[0]
            for scalar, access in self._cells
        ]
