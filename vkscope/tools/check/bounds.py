"""`out-of-bounds`: accesses that leave their descriptor, variable, array or allocation."""

from __future__ import annotations

from collections import deque
from functools import partial

import numpy as np
from numpy.typing import NDArray

import vkscope
from vkscope import Segment
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.reporter import Reporter
from vkscope.tools.check.sites import AccessSite

_PLAIN = "robustBufferAccess"
_REMEMBERED_FREES = 4096


class Bounds:
    def __init__(self, reporter: Reporter, *, notes: bool, ignore_robust_loads: bool) -> None:
        self._reporter, self._notes, self._ignore_robust = reporter, notes, ignore_robust_loads
        self._freed: deque[tuple[range, str]] = deque(maxlen=_REMEMBERED_FREES)

    def memory_free(self, memory: vkscope.Memory) -> None:
        self._freed.append((range(memory.base, memory.base + memory.size), str(memory)))

    def check(
        self, site: AccessSite, access: vkscope.Access, stray: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """The lanes that are at fault."""
        feature = _robustness(access)
        # Robustness covers what leaves the range, not what lands on a neighbour within it.
        covered = stray & ~access.in_bounds if feature else np.zeros_like(stray)
        # A null descriptor asks for its writes to be dropped.
        is_defined = feature == "nullDescriptor" or (feature != _PLAIN and not site.writes)
        reports = [(stray & ~covered, "", False)]
        is_fault = not is_defined and (site.writes or not self._ignore_robust)
        if is_fault or (is_defined and self._notes):
            reports.append((covered, feature, is_defined))
        for guilty, under, is_note in reports:
            if len(rows := np.flatnonzero(guilty)):
                describe = partial(self._describe, site, access, rows, under, is_note)
                self._reporter.in_shader(
                    Kind.OUT_OF_BOUNDS, (site, under), access.lanes, rows, describe
                )
        return stray if is_fault else stray & ~covered

    def check_component(
        self, instruction: vkscope.Instruction, lanes: vkscope.Lanes, indices: NDArray[np.integer]
    ) -> None:
        """Of a vector that is a value, and not in memory."""
        length = lanes.dispatch.shader.type_of(instruction.operands[0]).length
        rows = np.flatnonzero((indices < 0) | (indices >= length))

        def describe(position: int) -> Finding:
            row = rows[position]
            return Finding(
                Kind.OUT_OF_BOUNDS,
                f"out-of-bounds component: index {indices[row]} is outside a vector of {length}",
                (wording.site("index", instruction, wording.invocation(lanes, row)),),
                f"keep the index from 0 to {length - 1}",
                wording.context(lanes, row),
            )

        self._reporter.in_shader(Kind.OUT_OF_BOUNDS, instruction, lanes, rows, describe)

    def _describe(
        self,
        site: AccessSite,
        access: vkscope.Access,
        rows: NDArray[np.intp],
        feature: str,
        is_note: bool,
        position: int,
    ) -> Finding:
        row, verb = int(rows[position]), wording.VERBS[site.kind]
        what, fault, advice = self._diagnose(site, access, row)
        if is_note:
            advice = f"{feature} defines the result"
        elif feature and site.writes:
            advice += f"; {feature} is on, which only keeps it from harming other memory"
        elif feature:
            advice += (
                f"; {feature} is on, but leaves the value undefined"
                " (--ignore-robust-loads silences such reads)"
            )
        return Finding(
            Kind.OUT_OF_BOUNDS,
            f"out-of-bounds {verb} {'on' if verb == 'atomic' else 'of'} {what}: {fault}",
            (wording.site(verb, site.instruction, wording.invocation(access.lanes, row)),),
            advice,
            wording.context(access.lanes, row),
            is_note=is_note,
        )

    def _diagnose(self, site: AccessSite, access: vkscope.Access, row: int) -> tuple[str, str, str]:
        """What was accessed, what is wrong with that, and what would mend it."""
        symbol, name = access.symbol, wording.variable(access, site.path)
        for index in access.indices:
            if not 0 <= (value := int(index.values[row])) < index.length:
                name = symbol.name if symbol and _is_past_descriptors(access) else name
                fault = f"index {value} is outside its {index.length} elements"
                return name, fault, f"keep the index from 0 to {index.length - 1}"
        if symbol is None:
            return self._diagnose_address(access, int(access.addresses[row]))
        if symbol.binding and access.memory is None:
            fault = "was never written" if access.unwritten else "is null"
            where = "set {}, binding {}".format(*symbol.binding)
            return name, f"its descriptor, at {where}, {fault}", "write the descriptor first"
        what = wording.target(access, row)
        if access.coordinates is not None:
            advice = "compare the coordinates with the image's size first"
            return what, "the image has no such texel", advice
        offset = int(access.offsets[row])
        fault = f"{access.size} bytes at offset {offset:,}"
        if offset >= site.unit << 31:
            what, fault = name, "a negative or huge index"
        if access.segment is Segment.PUSH_CONSTANT:
            fault += f", and the push-constant range ends at {access.limit}"
            return what, fault, "widen the range in the pipeline layout"
        advice = "compare the index with the array's length first"
        return what, f"{fault}, and the range has {access.limit:,}", advice

    def _diagnose_address(self, access: vkscope.Access, address: int) -> tuple[str, str, str]:
        what = f"address {address:#x}"
        if access.memory:
            return what, f"it runs past the end of {access.memory}", "check the index"
        for addresses, name in self._freed:
            if address in addresses:
                return what, f"{name} has been freed", "keep the memory while its address is in use"
        return what, "no allocation has that address", "check the pointer, and what is added to it"


def _is_past_descriptors(access: vkscope.Access) -> bool:
    symbol = access.symbol
    is_array = symbol and symbol.binding and symbol.type.element
    return bool(is_array and access.indices and access.element >= access.indices[0].length)


def _robustness(access: vkscope.Access) -> str:
    """The enabled feature, if any, that says what happens outside this descriptor's range."""
    symbol = access.symbol
    if not (symbol and symbol.binding) or access.unwritten or _is_past_descriptors(access):
        return ""
    features: tuple[str, ...] = ("robustBufferAccess2", _PLAIN)
    if access.memory is None:
        features = ("nullDescriptor",)
    elif access.segment is Segment.IMAGE and not access.is_texel_buffer:
        features = ("robustImageAccess2", "robustImageAccess")
    return next((each for each in features if each in access.lanes.dispatch.features), "")
