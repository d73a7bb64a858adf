"""`out-of-bounds`: accesses that leave their descriptor, variable, array or allocation."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import vkscope
from vkscope import Language, Segment
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.sites import path_of
from vkscope.tools.check.undefined import how_it_matters

_PLAIN = "robustBufferAccess"
_FOR_BUFFERS = "robustBufferAccess2", _PLAIN
_FOR_MATRICES = "cooperativeMatrixRobustBufferAccess"  # lets those of buffers cover them
_FOR_IMAGES = "robustImageAccess2", "robustImageAccess"
_LENGTHS = {
    Language.WGSL: "arrayLength()",
    **dict.fromkeys((Language.HLSL, Language.SLANG), "the count from GetDimensions()"),
}
_OVERHANG = "such a write is discarded, and every texel of the image was written"
_STILL_UNDEFINED = (
    f"{_PLAIN} is on, but leaves the value undefined (--ignore-robust-loads silences such reads)"
)
_REMEMBERED_FREES = 4096
_HUGE_OFFSET = 1 << 31


class Bounds:
    def __init__(self, reporter: Reporter, *, notes: bool, ignore_robust_loads: bool) -> None:
        self._reporter, self.shows_notes, self._ignore_robust = reporter, notes, ignore_robust_loads
        self._freed: deque[tuple[range, str]] = deque(maxlen=_REMEMBERED_FREES)

    def memory_free(self, memory: vkscope.Memory) -> None:
        self._freed.append((range(memory.base, memory.base + memory.size), str(memory)))

    def forgives(self, features: frozenset[str], *, is_image: bool) -> bool:
        enabled = features.intersection(_FOR_IMAGES if is_image else _FOR_BUFFERS)
        return bool(enabled if self._ignore_robust else enabled - {_PLAIN})

    def defers(self, features: frozenset[str]) -> bool:
        """Plain robustness makes such a load safe, and leaves only its value undefined."""
        return _PLAIN in features

    def report(self, fault: vkscope.StrayAccess, rests_on: Sequence[Hashable] = ()) -> None:
        feature, writes = _robustness(fault), _writes(fault)
        # A null descriptor asks for its writes to be dropped.
        is_note = feature == "nullDescriptor" or (feature not in ("", _PLAIN) and not writes)
        is_ignored = feature == _PLAIN and not writes and self._ignore_robust
        is_note |= fault.is_deferred
        if self.shows_notes if is_note else not is_ignored:
            describe = partial(self._describe, feature, is_note)
            key = fault.target.kind, feature, is_note
            self._reporter.at_fault(Kind.OUT_OF_BOUNDS, key, fault, describe, rests_on)

    def note_overhang(self, fault: vkscope.StrayAccess) -> None:
        def describe(fault: vkscope.StrayAccess) -> Finding:
            return replace(self._describe("", True, fault), advice=_OVERHANG)

        if self.shows_notes:
            self._reporter.at_fault(Kind.OUT_OF_BOUNDS, _OVERHANG, fault, describe)

    def report_value(self, fault: vkscope.UndefinedValue) -> None:
        """Of a read in WGSL or under plain robustness, which is a fault as its value matters."""
        if not (self._ignore_robust and fault.source.ranges):
            key = fault.source.instruction, fault.use
            self._reporter.at_fault(Kind.OUT_OF_BOUNDS, key, fault, _describe_value)

    def _describe(self, feature: str, is_note: bool, fault: vkscope.StrayAccess) -> Finding:
        verb = wording.VERBS[fault.target.kind]
        what, problem, advice = self._diagnose(fault)
        if fault.is_deferred:
            advice = f"{feature} makes this safe, as long as its value does not matter"
        elif is_note:
            advice = f"{feature} defines the result"
        elif feature and _writes(fault):
            advice += f"; {feature} is on, which only keeps it from harming other memory"
        elif feature:
            advice += f"; {_STILL_UNDEFINED}"
        return Finding(
            Kind.OUT_OF_BOUNDS,
            f"out-of-bounds {verb} {'on' if verb == 'atomic' else 'of'} {what}: {problem}",
            (wording.site(verb, fault.instruction, wording.culprit(fault)),),
            advice,
            wording.scene(fault),
            is_note=is_note,
        )

    def _diagnose(self, fault: vkscope.StrayAccess) -> tuple[str, str, str]:
        """What was accessed, what is wrong with that, and what would mend it."""
        target, symbol = fault.target, fault.target.symbol
        name = wording.variable(symbol, target.element, path_of(fault.instruction, target.kind))
        if fault.overrun:
            index, length = fault.overrun
            name = symbol.name if symbol and fault.is_past_descriptors else name
            problem = f"index {index} is outside its {length} elements"
            guard = f": naga's guard sent this to element {length - 1}" if fault.is_clamped else ""
            return name, problem, f"keep the index from 0 to {length - 1}{guard}"
        if symbol is None:
            return self._diagnose_address(target)
        if symbol.binding and target.memory is None:
            state = "was never written" if target.unwritten else "is null"
            where = "set {}, binding {}".format(*symbol.binding)
            return name, f"its descriptor, at {where}, {state}", "write the descriptor first"
        what = wording.place(target, fault.dispatch)
        if target.coordinates is not None:
            return what, *_diagnose_texel(fault.dispatch, symbol, target.element)
        problem = f"{target.size} bytes at offset {target.offset:,}"
        if target.offset >= _HUGE_OFFSET + target.limit:
            what, problem = name, "a negative or huge index"
        if target.segment is Segment.PUSH_CONSTANT:
            problem += f", and the push-constant range ends at {target.limit}"
            return what, problem, "widen the range in the pipeline layout"
        how_many = _LENGTHS.get(fault.dispatch.shader.language, "the array's length")
        advice = f"compare the index with {how_many} first"
        return what, f"{problem}, and the range has {target.limit:,}", advice

    def _diagnose_address(self, target: vkscope.Target) -> tuple[str, str, str]:
        address = target.base + target.offset
        what = f"address {address:#x}"
        if target.memory:
            return what, f"it runs past the end of {target.memory}", "check the index"
        for addresses, name in self._freed:
            if address in addresses:
                return what, f"{name} has been freed", "keep the memory while its address is in use"
        return what, "no allocation has that address", "check the pointer, and what is added to it"


def _diagnose_texel(
    dispatch: vkscope.Dispatch, symbol: vkscope.Symbol, element: int
) -> tuple[str, str]:
    """The coordinates may be right, and the sample or the level wrong."""
    assert symbol.binding
    descriptor = dispatch.descriptors[symbol.binding][element]
    image, view = descriptor.image, descriptor.view
    problem = "the image has no such texel"
    advice = "compare the coordinates with the image's size first"
    if image and image.samples > 1:
        return f"{problem} or sample", f"{advice}, and keep the sample below {image.samples}"
    if view and view.level_count > 1 and descriptor.type != "STORAGE_IMAGE":
        return f"{problem} at that level", f"{advice}, and keep the level below {view.level_count}"
    return problem, advice


def _describe_value(fault: vkscope.UndefinedValue) -> Finding:
    symbol, read = fault.source.symbol, fault.source.instruction
    assert symbol and read
    if symbol.segment is Segment.IMAGE:
        advice = "compare the coordinates with textureDimensions() first"
    elif symbol.binding:
        advice = "compare the index with arrayLength() first"
    else:
        advice = "keep the index within the array"
    advice += ", or select() another value: WGSL may give zero, or some other element"
    if (language := fault.source.shader.language) is not Language.WGSL:
        how_many = _LENGTHS.get(language, "the array's length")
        advice = f"compare the index with {how_many} first; {_STILL_UNDEFINED}"
    return Finding(
        Kind.OUT_OF_BOUNDS,
        f"out-of-bounds read of {wording.variable(symbol, 0, path_of(read, 'load'))}: "
        f"its value {how_it_matters(fault)}",
        (
            wording.site("read", read),
            wording.site("use", fault.instruction, wording.culprit(fault)),
        ),
        advice,
        wording.scene(fault),
    )


def describe_component(fault: vkscope.StrayComponent) -> Finding:
    return Finding(
        Kind.OUT_OF_BOUNDS,
        f"out-of-bounds component: index {fault.index} is outside a vector of {fault.length}",
        (wording.site("index", fault.instruction, wording.culprit(fault)),),
        f"keep the index from 0 to {fault.length - 1}",
        wording.scene(fault),
    )


def _writes(fault: vkscope.StrayAccess) -> bool:
    return fault.target.kind != "load" and fault.instruction.opname != "OpAtomicLoad"


def _robustness(fault: vkscope.StrayAccess) -> str:
    """The enabled feature, if any, that says what happens to it.

    Robustness covers what leaves a descriptor's range, not what lands on a neighbour within it.
    """
    target, symbol = fault.target, fault.target.symbol
    if fault.in_bounds or fault.is_past_descriptors or target.unwritten:
        return ""
    if not (symbol and symbol.binding):
        return ""
    is_matrix = fault.instruction.opname.startswith("OpCooperativeMatrix")
    if is_matrix and (target.memory is None or _FOR_MATRICES not in fault.dispatch.features):
        return ""
    features: tuple[str, ...] = _FOR_BUFFERS
    if target.memory is None:
        features = ("nullDescriptor",)
    elif target.segment is Segment.IMAGE and not target.is_texel_buffer:
        features = _FOR_IMAGES
    return next((each for each in features if each in fault.dispatch.features), "")
