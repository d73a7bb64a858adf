"""Writes LLVM text. Python's operators on a `Term` append instructions to its function.

Numbers and scalars that meet a vector are spread over its lanes. Integer comparisons, shifts and
divisions are the unsigned ones, and float comparisons are false for a NaN.
"""

from __future__ import annotations

import platform
import struct
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.rounding import divide_up

# There LLVM turns a choice between the floats that were compared into `fmaxnm` or its kin, which
# answer a signalling NaN with a quiet one. x86's `maxps` is exactly such a choice.
HIDES_SELECTS = platform.machine() == "aarch64"

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
_PACKING = {"half": "<e", "float": "<f", "double": "<d"}
_MOST_INLINED = 4  # calls of one function; each copy takes time to compile
_WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}
_METADATA = '!0 = !{!"branch_weights", i32 200, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 200}'


class Type(NamedTuple):
    element: str
    lanes: int = 0  # none for a scalar

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def bits(self) -> int:
        return _FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def size(self) -> int:
        return divide_up(self.bits, 8) * max(1, self.lanes)

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)

    def wide(self, lanes: int) -> Type:
        return Type(self.element, lanes)


VOID, POINTER, BIT, WORD, LONG = map(Type, ("void", "ptr", "i1", "i32", "i64"))

Operand: TypeAlias = "Term | float"


def _operator(integer: str, real: str = "", swap: bool = False) -> Callable[[Term, Operand], Term]:
    def apply(self: Term, other: Operand) -> Term:
        return self.binary(real if self.type.is_float else integer, other, swap)

    return apply


@dataclass(slots=True, eq=False)
class Term:
    code: Function
    type: Type
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def binary(self, opcode: str, other: Operand, swap: bool = False) -> Term:
        a, b = self.code.alike(other, self) if swap else self.code.alike(self, other)
        return self.code.emit(
            a.type.of("i1") if "cmp" in opcode else a.type, f"{opcode} {a}, {b.text}"
        )

    __add__ = __radd__ = _operator("add", "fadd")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swap=True)
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", swap=True)
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __le__ = _operator("icmp ult", "fcmp olt"), _operator("icmp ule", "fcmp ole")
    __gt__, __ge__ = _operator("icmp ugt", "fcmp ogt"), _operator("icmp uge", "fcmp oge")
    equals, differs = _operator("icmp eq", "fcmp oeq"), _operator("icmp ne", "fcmp une")

    def __invert__(self) -> Term:
        return self ^ -1

    def __neg__(self) -> Term:
        return self.code.emit(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __abs__(self) -> Term:
        return self.call("fabs") if self.type.is_float else self.call("abs", flag=False)

    def select(self, chosen: Operand, otherwise: Operand) -> Term:
        a, b = (x.spread(self.type.lanes) for x in self.code.alike(chosen, otherwise))
        if a.type.is_float and HIDES_SELECTS:
            a = a.call("arithmetic.fence")
        return self.code.emit(a.type, f"select {self}, {a}, {b}")

    def call(self, intrinsic: str, *others: Operand, flag: bool | None = None) -> Term:
        """An intrinsic whose operands and result have one type."""
        operands = self.code.alike(self, *others)
        of = operands[0].type
        if flag is not None:
            operands.append(self.code.constant(BIT, flag))
        element = f"f{of.bits}" if of.is_float else f"i{of.bits}"
        suffix = f"v{of.lanes}{element}" if of.lanes else element
        return self.code.intrinsic(of, f"{intrinsic}.{suffix}", *operands)

    def cast(self, opcode: str, element: str) -> Term:
        return self._converted(opcode, self.type.of(element))

    def view(self, to: Type) -> Term:
        return self._converted("bitcast", to)

    def _converted(self, opcode: str, to: Type) -> Term:
        return self if to == self.type else self.code.emit(to, f"{opcode} {self} to {to}")

    def resized(self, bits: int, signed: bool = False) -> Term:
        opcode = "trunc" if bits < self.type.bits else "sext" if signed else "zext"
        return self.cast(opcode, f"i{bits}")

    def as_integer(self) -> Term:
        return self.cast("bitcast", f"i{self.type.bits}")

    def whole(self, opcode: str, element: str) -> Term:
        """A float as an integer: some integer, where it does not fit."""
        converted = self.cast(opcode, element)
        return self.code.emit(converted.type, f"freeze {converted}")

    def packed(self) -> Term:
        """Booleans as the bits of one integer."""
        return self.view(Type(f"i{self.type.lanes or 1}"))

    def unpacked(self) -> Term:
        return self.view(BIT.wide(self.type.bits))

    def spread(self, lanes: int) -> Term:
        if self.type.lanes or not lanes:
            return self
        if self.text[0] != "%":
            return Term(self.code, self.type.wide(lanes), f"splat ({self})")
        return self.code.vector([self]).shuffled([0] * lanes)

    def lane(self, index: Term | int) -> Term:
        if not self.type.lanes:
            return self
        position = index if isinstance(index, Term) else f"i32 {index}"
        return self.code.emit(self.type.wide(0), f"extractelement {self}, {position}")

    def shuffled(self, order: Sequence[int], second: Term | None = None) -> Term:
        if list(order) == list(range(self.type.lanes)):
            return self
        picks = self.code.numbers(WORD, order)
        text = f"shufflevector {self}, {second or self}, {picks}"
        return self.code.emit(self.type.wide(len(order)), text)

    def permuted(self, sources: Term) -> Term:
        """`sources` must be in range. LLVM finds the one instruction that this is."""
        return self.code.vector([self.lane(sources.lane(n)) for n in range(sources.type.lanes)])

    def at(self, offset: Term | int) -> Term:
        """This pointer, advanced by an unsigned number of bytes."""
        if offset == 0:
            return self
        distance = offset.resized(64) if isinstance(offset, Term) else f"i64 {offset}"
        return self.code.emit(POINTER, f"getelementptr i8, {self}, {distance}")

    def load(self, of: Type, volatile: bool = False) -> Term:
        return self.code.emit(of, f"load {'volatile ' * volatile}{of}, {self}, align 1")

    def store(self, value: Term, volatile: bool = False) -> None:
        self.code.do(f"store {'volatile ' * volatile}{value}, {self}, align 1")


@frozen
class Slot:
    """A variable. LLVM keeps it in registers if it is on the stack."""

    type: Type
    base: Term
    offset: int = 0

    def get(self) -> Term:
        return self.base.at(self.offset).load(self.type)

    def set(self, value: Operand) -> None:
        term = value if isinstance(value, Term) else self.base.code.constant(self.type, value)
        self.base.at(self.offset).store(term.spread(self.type.lanes))


Require: TypeAlias = Callable[[Term], None]


class Module:
    def __init__(self) -> None:
        self.parts: dict[str, None] = {_METADATA: None}
        self.calls: Counter[str] = Counter()
        self.data: dict[bytes, str] = {}
        self.outlined: dict[Hashable, tuple[str, Type]] = {}

    def __str__(self) -> str:
        return "\n".join(self.parts)


class Function:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str] = []
        self.block: str | None = "%start"  # None after a terminator
        self._stack: list[str] = []
        self._names = 0
        self._buffer_size = 0

    def define(self, header: str) -> None:
        if self._buffer_size:
            self._stack.append(f"%buffer = alloca [{self._buffer_size} x i8], align 32")
        lines = [f"define {header} {{", "start:", *self._stack, *self.lines, "}"]
        self.module.parts["\n".join(lines)] = None

    def name(self) -> str:
        self._names += 1
        return f"%n{self._names}"

    def do(self, text: str) -> None:
        if self.block is None:
            self.begin(self.name())
        self.lines.append(text)

    def emit(self, of: Type, text: str) -> Term:
        name = self.name()
        self.do(text if of == VOID else f"{name} = {text}")
        return Term(self, of, name)

    def constant(self, of: Type, number: float) -> Term:
        if of.is_float:
            bits = int.from_bytes(struct.pack(_PACKING[of.element], number), "little")
            return self.pattern(of, bits)
        return Term(self, of.wide(0), str(int(number) % (1 << of.bits))).spread(of.lanes)

    def pattern(self, of: Type, bits: int) -> Term:
        text = f"bitcast (i{of.bits} {bits} to {of.element})" if of.is_float else str(bits)
        return Term(self, of.wide(0), text).spread(of.lanes)

    def numbers(self, of: Type, numbers: Sequence[int]) -> Term:
        listed = ", ".join([f"{of.element} {number}" for number in numbers])
        return Term(self, of.wide(len(numbers)), f"<{listed}>")

    def data(self, content: bytes) -> Term:
        name = self.module.data.setdefault(content, f"@data{len(self.module.data)}")
        escaped = "\\" + content.hex("\\")
        definition = f'{name} = private constant [{len(content)} x i8] c"{escaped}", align 16'
        self.module.parts[definition] = None
        return Term(self, POINTER, name)

    def alike(self, *operands: Operand) -> list[Term]:
        of = max((x.type for x in operands if isinstance(x, Term)), key=lambda each: each.lanes)
        return [
            x.spread(of.lanes) if isinstance(x, Term) else self.constant(of, x) for x in operands
        ]

    def vector(self, scalars: Sequence[Term]) -> Term:
        result = Term(self, scalars[0].type.wide(len(scalars)), "zeroinitializer")
        for lane, scalar in enumerate(scalars):
            result = self.emit(result.type, f"insertelement {result}, {scalar}, i32 {lane}")
        return result

    def slot(self, of: Type, initial: Operand | None = None) -> Slot:
        slot = Slot(of, Term(self, POINTER, self.name()))
        self._stack.append(f"{slot.base.text} = alloca {of}, align 16")
        if initial is not None:
            slot.set(initial)
        return slot

    def buffer(self, size: int) -> Term:
        """Bytes on the stack for a moment's use. Every call returns the same ones."""
        self._buffer_size = max(self._buffer_size, size)
        return Term(self, POINTER, "%buffer")

    def call(self, result: Type, callee: str, *arguments: Term) -> Term:
        return self.emit(result, f"call {result} {callee}({', '.join(map(str, arguments))})")

    def intrinsic(self, result: Type, name: str, *arguments: Term) -> Term:
        types = ", ".join([str(each.type) for each in arguments])
        self.module.parts[f"declare {result} @llvm.{name}({types})"] = None
        return self.call(result, f"@llvm.{name}", *arguments)

    def clear(self, pointer: Term, size: int) -> None:
        fill = self.constant(Type("i8"), 0), self.constant(LONG, size), self.constant(BIT, 0)
        self.intrinsic(VOID, "memset.p0.i64", pointer, *fill)

    def outlined(
        self, body: Callable[..., Term | None], *arguments: Term | Hashable, inline: bool = False
    ) -> Term:
        """Calls `body` as an LLVM function, one for each set of types and of plain arguments."""
        key = (body, *[x.type if isinstance(x, Term) else x for x in arguments])
        known = self.module.outlined
        if key not in known:
            inner = Function(self.module)
            given = [
                Term(inner, x.type, inner.name()) if isinstance(x, Term) else x for x in arguments
            ]
            result = body(*given)
            inner.end(f"ret {result or VOID}")
            name, of = known[key] = f"@part{len(known)}", result.type if result else VOID
            parameters = ", ".join([str(x) for x in given if isinstance(x, Term)])
            inner.define(f"internal {of} {name}({parameters}) nounwind")
        name, of = known[key]
        result = self.call(of, name, *[x for x in arguments if isinstance(x, Term)])
        self.module.calls[name] += 1
        if inline and self.module.calls[name] <= _MOST_INLINED:
            self.lines[-1] += " alwaysinline"
        return result

    def begin(self, label: str) -> str:
        """Code that was still running falls through to the label."""
        self.jump(label)
        self.lines.append(f"{label[1:]}:")
        self.block = label
        return label

    def end(self, terminator: str) -> None:
        self.do(terminator)
        self.block = None

    def jump(self, label: str) -> None:
        if self.block:
            self.end(f"br label {label}")

    def jump_if(self, condition: Term, label: str, likely: bool | None = None) -> None:
        onward = self.name()
        self.end(f"br {condition}, label {label}, label {onward}{_WEIGHTS[likely]}")
        self.begin(onward)

    @contextmanager
    def unless(self, condition: Term, likely: bool | None = None) -> Iterator[None]:
        self.jump_if(condition, after := self.name(), likely)
        yield
        self.begin(after)

    def attempt(
        self, usual: Callable[[Require], Sequence[Term]], fallback: Callable[[], Sequence[Term]]
    ) -> list[Term]:
        """The results of `usual`, or of `fallback` if something that it requires does not hold."""
        otherwise, after = self.name(), self.name()
        required = []

        def require(condition: Term) -> None:
            required.append(condition)
            self.jump_if(~condition, otherwise, likely=False)

        first, first_block = usual(require), self.block
        if not required:
            return list(first)
        self.jump(after)
        self.begin(otherwise)
        second, second_block = fallback(), self.block
        self.begin(after)
        return [
            self.emit(a.type, f"phi {a.type} [{a.text}, {first_block}], [{b.text}, {second_block}]")
            for a, b in zip(first, second, strict=True)
        ]

    def each_lane(
        self,
        mask: Term,
        operands: Sequence[Term],
        results: Sequence[Type],
        body: Callable[[list[Term]], Sequence[Term]],
    ) -> list[Term]:
        """Loops over the lanes in `mask`, in order. The others' results are zero."""
        inputs = [self.slot(x.type, x) if x.type.lanes else x for x in operands]
        outputs = [self.slot(of.wide(mask.type.bits), 0) for of in results]
        left = self.slot(mask.type, mask)
        with self.unless(mask.equals(0)):
            head = self.begin(self.name())
            bits = left.get()
            lane = bits.call("cttz", flag=True).resized(64)

            def element(slot: Slot) -> Term:
                return slot.base.at(lane * slot.type.wide(0).size)

            values = body(
                [element(x).load(x.type.wide(0)) if isinstance(x, Slot) else x for x in inputs]
            )
            for output, value in zip(outputs, values, strict=False):
                element(output).store(value)
            left.set(bits := bits & bits - 1)
            self.jump_if(bits.differs(0), head)
        return [output.get() for output in outputs]
