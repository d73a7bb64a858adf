"""Writes a program front to back, checking types and folding constants as it goes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from vkscope.runtime.base.watchdog import poll_preparation
from vkscope.runtime.capabilities.limits import MAX_SCALAR_OPERATIONS
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Region, Space
from vkscope.runtime.compiler.ir.operations import Operation
from vkscope.runtime.compiler.ir.program import Detail, Instruction, Label, Origin, Program, Value
from vkscope.runtime.compiler.ir.scalars import I32, Scalar
from vkscope.runtime.compiler.spirv.instruction import BeyondLimitError


class OperandError(Exception):
    """The operands do not fit the instruction. The caller knows which one that is."""


def require_operations_within_limit(count: int) -> None:
    if count > MAX_SCALAR_OPERATIONS:
        raise BeyondLimitError(
            f"the shader is beyond the limit of {MAX_SCALAR_OPERATIONS} scalar operations"
        )


class Builder:
    """Call it with an operation and operands; a number takes the type of the value beside it.

    SPIR-V lets a value be used wherever its definition dominates, the IR only inside its
    construct. The builder bridges that by itself, through a private variable.
    """

    def __init__(self) -> None:
        self._program = Program()
        self.constant = self._program.constants.number
        self.constant_holding = self._program.constants.holding
        self.origin: Origin | None = None
        self.reachable = True
        # Asked before an operation that has undefined cases is folded.
        self.keeps: Callable[[Operation, Sequence[Value], Scalar], bool] | None = None
        self.private_size = 0  # bytes of all variables so far, for one invocation
        self.spent = 0  # scalar operations, as their limit counts them
        self._loop_depth = 0
        self._defined: list[list[Value]] = [[]]  # in each open construct
        self._exited: set[Label] = set()
        self._out_of_scope: set[Value] = set()
        self._spills: dict[Value, Access] = {}

    def __call__(
        self, operation: Operation, *operands: Value | float, to: Scalar | None = None
    ) -> Value:
        values = self._values(operands)
        assert operation.signature
        types = [value.type for value in values]
        result = operation.signature(types, to)
        if result is None:
            target = f" to {to}" if to else ""
            raise OperandError(f"cannot {operation} {', '.join(map(str, types))}{target}")
        if to is types[0] and operation.converts:
            return values[0]
        for value in values:
            if value.constant is None:
                return self.emit(operation, values, (result,))[0]
        if operation.undefined and self.keeps and self.keeps(operation, values, result):
            return self.emit(operation, values, (result,))[0]
        self.spend(1)
        content = operation.fold(result, [value.constant for value in values])
        return self.constant_holding(result, content)

    def _values(self, operands: Sequence[Value | float]) -> Sequence[Value]:
        values = [each for each in operands if isinstance(each, Value)]
        if len(values) == len(operands):
            return values
        scalar = values[-1].type
        return [x if isinstance(x, Value) else self.constant(scalar, x) for x in operands]

    def emit(
        self,
        operation: Operation,
        operands: Sequence[Value] = (),
        types: Sequence[Scalar] = (),
        detail: Detail = None,
    ) -> tuple[Value, ...]:
        self.spend(1 + len(operands) // 4 + len(types) // 4)
        if not self._out_of_scope.isdisjoint(operands):
            operands = [self._in_scope(operand) for operand in operands]
        results = tuple(map(Value, types))
        self._defined[-1] += results
        instruction = Instruction(operation, tuple(operands), results, detail, self.origin)
        self._program.instructions.append(instruction)
        return results

    def spend(self, operations: int) -> None:
        poll_preparation()
        self.spent += operations
        require_operations_within_limit(self.spent)

    def variable(self, name: str, size: int, variable_id: int = 0) -> Region:
        self.private_size += size
        return Region(
            name,
            Space.PRIVATE,
            size,
            loop_depth=self._loop_depth,
            variable_id=variable_id,
            starts_undefined=bool(variable_id),
        )

    def _in_scope(self, value: Value) -> Value:
        if value not in self._out_of_scope:
            return value
        if value not in self._spills:
            self._spills[value] = Access(self.variable("spill", value.type.size))
        return self.emit(op.LOAD, [self.constant(I32, 0)], [value.type], self._spills[value])[0]

    @contextmanager
    def _construct(self, closer: Operation, detail: Detail = None) -> Iterator[None]:
        self._defined.append([])
        yield
        self.emit(closer, detail=detail)
        self._out_of_scope.update(self._defined.pop())

    @contextmanager
    def block(self) -> Iterator[Label]:
        """Lanes that reach the end of the `with` body exit the block."""
        label = Label()
        self.emit(op.BLOCK, detail=label)
        with self._construct(op.END_BLOCK, label):
            yield label
            if self.reachable:
                self.exit(label)
        self.reachable = label in self._exited

    @contextmanager
    def loop(self) -> Iterator[None]:
        self.emit(op.LOOP)
        self._loop_depth += 1
        with self._construct(op.END_LOOP):
            yield
        self._loop_depth -= 1
        self.reachable = False

    @contextmanager
    def when(self, condition: Value, expected: bool = True) -> Iterator[None]:
        """The `with` body must end in an exit."""
        self.emit(op.IF, [condition], detail=expected)
        with self._construct(op.END_IF):
            yield
            if self.reachable:
                raise OperandError("the branch is not structured")
        self.reachable = True

    def exit(self, label: Label) -> None:
        self.emit(op.EXIT, detail=label)
        self._exited.add(label)
        self.reachable = False

    def finish(self) -> Program:
        if self._spills:
            self._program.instructions = list(self._with_spills())
        return self._program

    def _with_spills(self) -> Iterator[Instruction]:
        for instruction in self._program.instructions:
            yield instruction
            for result in instruction.results:
                if access := self._spills.get(result):
                    operands = (self.constant(I32, 0), result)
                    yield Instruction(op.STORE, operands, (), access, instruction.origin)
