"""Atomics, in lane order. Only memory that other threads can see needs the CPU's own."""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Atomic, Barrier, Exchange, Scan, Semantics, Space
from vkscope.runtime.engines.native import subgroups
from vkscope.runtime.engines.native.addressing import Addressing
from vkscope.runtime.engines.native.arithmetic import canonical, combine
from vkscope.runtime.engines.native.code import (
    BIT,
    LONG,
    POINTER,
    WORD,
    Function,
    Require,
    Term,
    Type,
)

_WITHIN_THREAD = ("Workgroup", "Subgroup", "Invocation")
_BETWEEN_THREADS = Semantics.UNIFORM_MEMORY | Semantics.IMAGE_MEMORY

_OPCODES = {
    Exchange.ALWAYS: "xchg",
    op.SUM: "add",
    op.MINIMUM: "umin",
    op.MAXIMUM: "umax",
    op.SIGNED_MINIMUM: "min",
    op.SIGNED_MAXIMUM: "max",
    op.ALL_BITS: "and",
    op.ANY_BITS: "or",
    op.PARITY: "xor",
}


def fence(code: Function, barrier: Barrier) -> None:
    if barrier.memory_scope not in _WITHIN_THREAD and barrier.semantics & _BETWEEN_THREADS:
        code.do("fence seq_cst")


class Update(Addressing):
    def perform(self) -> list[Term]:
        gang, code, count = self.gang, self.code, len(self.coordinates)
        self._detail = self.instruction.detail_as(Atomic)
        update, wanted = self._detail.update, bool(self.instruction.results)
        folds = isinstance(update, op.Combiner) and self.scalar.is_integer
        if folds and self.is_uniform and self.space is not Space.PRIVATE:
            return self._together(wanted)
        mask, values = gang.mask(), [gang.term(each) for each in self.sources]
        if (
            folds
            and not wanted
            and self._is_contended()
            and not self._detail.semantics & (Semantics.ACQUIRES | Semantics.RELEASES)
        ):
            assert isinstance(update, op.Combiner)
            changes = values[0].differs(subgroups.identity(gang, update, self.scalar))
            mask &= changes.spread(gang.lanes).packed()
        return code.each_lane(
            mask,
            [*self.terms(), *values, code.numbers(WORD, range(gang.lanes))],
            [self.cell] * wanted,
            lambda scalars: self._guarded(scalars[:count], scalars[count:-1], scalars[-1])[:1],
        )

    def _is_contended(self) -> bool:
        return self.space in (Space.DESCRIPTOR, Space.DEVICE_ADDRESS)

    def _together(self, wanted: bool) -> list[Term]:
        """One update for the gang, from which each lane's old value follows."""
        gang, combiner, (value,) = self.gang, self._detail.update, self.sources
        assert isinstance(combiner, op.Combiner)
        total = subgroups.fold(gang, Scan(combiner, "Reduce", gang.lanes), value)
        old, inside = self._guarded(self.terms(), [total], None)
        if not wanted:
            return []
        before = subgroups.fold(gang, Scan(combiner, "ExclusiveScan", gang.lanes), value)
        return [inside.select(combine(combiner, self.scalar, old, before), 0)]

    def _guarded(
        self, coordinates: list[Term], values: list[Term], lane: Term | None
    ) -> list[Term]:
        """The old value, and whether it was in bounds."""
        code, size = self.code, self.scalar.size
        window, offset = self.locate(coordinates)

        def inside(require: Require) -> list[Term]:
            require(window.has(offset, size))
            owned = lane and self.space is Space.PRIVATE
            place = offset * self.gang.lanes + lane.resized(64) * size if lane and owned else offset
            act = self._atomically if self._is_contended() else self._plainly
            return [act(window.pointer.at(place), values), code.constant(BIT, 1)]

        return code.attempt(inside, lambda: [code.constant(self.cell, 0), code.constant(BIT, 0)])

    def _updated(self, update: op.Combiner, old: Term, value: Term) -> Term:
        new = combine(update, self.scalar, old, value)
        return canonical(new, self.scalar) if self.scalar.is_float else new

    def _plainly(self, pointer: Term, values: list[Term]) -> Term:
        update, old = self._detail.update, pointer.load(self.cell)
        if isinstance(update, op.Combiner):
            pointer.store(self._updated(update, old, values[0]))
        elif update is Exchange.IF_EQUAL:
            pointer.store(old.equals(values[1]).select(values[0], old))
        elif update is Exchange.ALWAYS:
            pointer.store(values[0])
        return old

    def _atomically(self, pointer: Term, values: list[Term]) -> Term:
        code, update, size = self.code, self._detail.update, self.scalar.size
        # A misaligned atomic traps on some CPUs, and an application can misalign a descriptor.
        pointer = code.intrinsic(POINTER, "ptrmask.p0.i64", pointer, code.constant(LONG, -size))
        order = (
            "seq_cst"
            if self._detail.semantics & (Semantics.ACQUIRES | Semantics.RELEASES)
            else "monotonic"
        )
        bits, ending = Type(f"i{self.scalar.bits}"), f"{order}, align {size}"

        def load() -> Term:
            return code.emit(bits, f"load atomic volatile {bits}, {pointer} {ending}")

        def exchange(value: Term, expected: Term) -> Term:
            pair = code.emit(bits, f"cmpxchg {pointer}, {expected}, {value} {order} {ending}")
            return code.emit(bits, f"extractvalue {{{bits}, i1}} {pair.text}, 0")

        if update is Exchange.NEVER:
            old = load()
        elif update is Exchange.IF_EQUAL:
            old = exchange(*values)
        elif isinstance(update, op.Combiner) and self.scalar.is_float:
            again = code.begin(code.name())
            old = load()
            new = self._updated(update, old.view(self.cell), values[0])
            code.jump_if(exchange(new.view(bits), old).differs(old), again, likely=False)
        else:
            operands = f"{pointer}, {values[0].view(bits)}"
            old = code.emit(bits, f"atomicrmw {_OPCODES[update]} {operands} {ending}")
        return old.view(self.cell)
