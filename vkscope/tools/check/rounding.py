"""Whether two results differ by no more than another order of the same arithmetic explains."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkscope

Bytes = NDArray[np.uint8]

# Of a value's magnitude plus that of its larger neighbours, since terms may have cancelled.
_TOLERANCE, _TOLERANCE_WITH_HALVES = 1e-3, 2e-2
_NEIGHBOURS_QUANTILE = 0.9
_NOISE = 1e-5  # of a result that should have been zero
_QUANTISING = ("OpConvertFToU", "OpConvertFToS", "OpImageWrite", "PackUnorm", "PackSnorm")
_WORD = 4


def _scalar(of: vkscope.Type) -> np.dtype[Any] | None:
    while of.element:
        of = of.element
    return of.dtype if of.kind == "scalar" else None


def stored_type(store: vkscope.Instruction) -> np.dtype[Any] | None:
    """None for a structure or a texel."""
    shader = store.function.shader
    targets = [each.id for each in store.addresses if each.kind != "load"]
    if not targets or shader.segment_of(targets[0]) is vkscope.Segment.IMAGE:
        return None
    return _scalar(shader.pointee_of(targets[0]))


@dataclass(frozen=True)
class Arithmetic:
    """What a shader does that may excuse a difference."""

    has_floats: bool
    has_halves: bool
    quantises: bool
    takes_tickets: bool  # It uses what an atomic update returns.

    @classmethod
    def of(cls, shader: vkscope.Shader) -> Arithmetic:
        instructions = shader.instructions
        types = {_scalar(each.type) for each in instructions if each.type}
        widths = {each.itemsize for each in types if each is not None and each.kind == "f"}
        used = {source for each in instructions for source in each.sources}
        updates = [
            x for x in instructions if x.opname.startswith("OpAtomic") and "Load" not in x.opname
        ]
        return cls(
            has_floats=bool(widths),
            has_halves=2 in widths or any("PackHalf" in each.name for each in instructions),
            quantises=any(name in each.name for each in instructions for name in _QUANTISING),
            takes_tickets=any(each.result_id in used for each in updates),
        )

    def excuses(self, ours: Bytes, theirs: Bytes, stored: np.dtype[Any] | None) -> bool:
        """Tickets may put the same words in another order."""
        if self.takes_tickets and ours.size % _WORD == 0:
            words, other_words = (np.sort(each.view(np.uint32)) for each in (ours, theirs))
            if np.array_equal(words, other_words):
                return True
        return any(
            not self.beyond_rounding(ours, theirs, each, is_guess=each != stored).any()
            for each in self._readings(stored)
            if ours.size % each.itemsize == 0
        )

    def _readings(self, stored: np.dtype[Any] | None) -> Iterator[np.dtype[Any]]:
        """Many compilers store floats as words, and a texel may be anything."""
        if stored is not None and stored.kind == "f":
            yield stored
        elif self.has_floats:
            yield np.dtype(np.float32)
            if self.has_halves or stored is None:
                yield np.dtype(np.float16)
            if self.quantises:
                yield from map(np.dtype, (np.uint8, np.int8, np.uint16, np.int32))

    def beyond_rounding(
        self, ours: Bytes, theirs: Bytes, dtype: np.dtype[Any], *, is_guess: bool = False
    ) -> NDArray[np.bool_]:
        """For each element. A float that has been made an integer may be one step away."""
        with np.errstate(all="ignore"):
            a, b = (each.view(dtype).astype(np.float64) for each in (ours, theirs))
            if dtype.kind != "f":
                return abs(a - b) > (1 if self.quantises else 0)
            tolerance = _TOLERANCE
            if self.has_halves or dtype.itemsize == 2:
                tolerance = _TOLERANCE_WITH_HALVES
            finite = abs(b[np.isfinite(b)])
            scale = np.quantile(finite, _NEIGHBOURS_QUANTILE, method="lower") if finite.size else 0
            allowed = tolerance * (np.minimum(abs(a), abs(b)) + scale)
            # Small integers look like tiny floats.
            is_close = np.isfinite(a - b) & (abs(a - b) <= allowed + (0 if is_guess else _NOISE))
            are_nans = np.isnan(a) & np.isnan(b)
            if is_guess:  # And small negative ones look like NaNs.
                bits = f"u{dtype.itemsize}"
                are_nans &= ours.view(bits) == theirs.view(bits)
                is_close &= np.maximum(abs(a), abs(b)) >= np.finfo(dtype).smallest_normal
            beyond: NDArray[np.bool_] = ~(is_close | are_nans | (a == b))
            return beyond
