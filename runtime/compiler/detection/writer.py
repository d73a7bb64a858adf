"""How the detection passes write IR."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

from vkscope.runtime.compiler.detection.plan import EXPLAINED, Check, Plan, Site
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Channel, Input, Region, Report, Space
from vkscope.runtime.compiler.ir.emitter import Emitter
from vkscope.runtime.compiler.ir.identities import cheaper_form, known_result
from vkscope.runtime.compiler.ir.numbers import Number, Numbers
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I32, Scalar


class Writer(Emitter):
    """Writes a new version of `source`."""

    def __init__(self, source: Program, plan: Plan) -> None:
        super().__init__(Program([], source.constants))
        self.plan = plan
        self.has_tags = Check.UNDEFINED in plan.variant.checks
        self.zero, self.false = self.constant(I32, 0), self.constant(BOOL, 0)

    @property
    def position(self) -> int:
        return self.origin.position if self.origin else 0

    def compute(self, name: str, operands: Numbers, result: Scalar) -> Number:
        operation, constants = op.named(name), self.program.constants
        operation, values = cheaper_form(operation, tuple(x.held for x in operands), constants)
        if known := known_result(operation, values, result, constants):
            return self.number(known)
        return self.emit(operation, self.numbers(values), [result])[0]

    def numbers(self, values: Sequence[Value]) -> list[Number]:
        return [self.number(each) for each in values]

    def any_of(self, conditions: Numbers) -> Number:
        return reduce(lambda a, b: a | b, conditions, self.false)

    def greatest(self, numbers: Numbers) -> Number:
        return reduce(Number.unsigned_maximum, numbers, self.zero)

    def input(self, which: Input) -> Number:
        return self.emit(op.INPUT, (), [I32], which)[0]

    @contextmanager
    def when(self, condition: Number) -> Iterator[None]:
        if self.known(condition):
            yield
            return
        with self._block() as label:
            with self._leaving_if(condition, label):
                yield
            self.emit(op.EXIT, detail=label)

    def report(self, condition: Number, site: Site, key: Number, *operands: Number) -> int:
        number = self.plan.add(site)
        if (known := self.known(condition)) is None or known:
            detail = Report(Channel.DETECTION, number)
            self.emit(op.REPORT, [condition, key, *operands], detail=detail)
        return number

    def tag_of(self, *numbers: Number) -> Number:
        """The worst of theirs."""
        if self.has_tags and any(self.known(each) is None for each in numbers):
            return self.emit(op.GET_TAG, numbers, [I32])[0]
        return self.zero

    def report_use(self, tag: Number, site: Site, *operands: Number) -> None:
        if self.known(tag) is None:
            self.report(self.is_unexplained(tag), site, tag | 1, *operands)

    def is_unexplained(self, tag: Number) -> Number:
        return tag.like(EXPLAINED).unsigned_below(tag)

    def untagged(self, instruction: Instruction) -> list[Number]:
        """Appends it with results of its own. `retag` then defines those that it had."""
        results = tuple(Value(each.type) for each in instruction.results)
        self.append(replace(instruction, results=results))
        return self.numbers(results)

    def retag(self, instruction: Instruction, values: Numbers, tags: Numbers) -> None:
        for result, value, tag in zip(instruction.results, values, tags, strict=True):
            self.append(
                Instruction(op.SET_TAG, (value.held, tag.held), (result,), None, self.origin)
            )


class Variable:
    """One scalar for each invocation, which starts as zero."""

    def __init__(self, writer: Writer, name: str, scalar: Scalar) -> None:
        self._writer, self._scalar = writer, scalar
        self._access = Access(Region(name, Space.PRIVATE, scalar.size))

    def get(self) -> Number:
        return self._writer.emit(op.LOAD, [self._writer.zero], [self._scalar], self._access)[0]

    def set(self, value: Number) -> None:
        self._writer.emit(op.STORE, [self._writer.zero, value], detail=self._access)
