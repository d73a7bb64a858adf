"""From a probe's operands to the arrays that a call is given, and back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir.scalars import BOOL, Lanewise, Scalar
from vkscope.runtime.engines.interpreter import lanes as engine
from vkscope.runtime.observation.probes.observer import Observer
from vkscope.runtime.observation.views.execution import compact, read_only
from vkscope.runtime.observation.views.types import packed_rows


@dataclass
class Visit:
    """One run of a probe. `operands` are also its results, so it may replace any of them."""

    key: int
    lanes: engine.Lanes
    observer: Observer
    operands: list[Lanewise]
    write_backs: list[Callable[[], None]] = field(default_factory=list)


@frozen
class Layout:
    """One type, as NumPy has it and as the engine's scalars."""

    dtype: np.dtype[Any]
    scalars: Sequence[Scalar]

    def gather(self, lanes: engine.Lanes, scalars: Sequence[Lanewise]) -> Lanewise:
        """One value for each lane. It may share the scalars' memory."""
        if self.dtype.shape == () and len(scalars) == 1:
            return np.asarray(lanes.spread(scalars[0]).view(self.dtype))
        columns = [lanes.spread(x).view(np.uint8).reshape(lanes.count, -1) for x in scalars]
        return np.ndarray(lanes.count, self.dtype, np.hstack(columns))

    def scatter(self, lanes: engine.Lanes, values: Any) -> list[Lanewise]:
        packed, start, scalars = packed_rows(self.dtype, lanes.count, values), 0, []
        for scalar in self.scalars:
            column = packed[:, start : start + scalar.dtype.itemsize].ravel()
            scalars.append(
                lanes.shaped(column != 0 if scalar is BOOL else column.view(scalar.dtype))
            )
            start += scalar.dtype.itemsize
        return scalars


def read_value(declared: Layout, span: slice, writable: bool, visit: Visit) -> Any:
    lanes = visit.lanes
    values = declared.gather(lanes, visit.operands[span])
    if not writable:
        return read_only(values)
    values = values.copy()

    def write_back() -> None:
        visit.operands[span] = declared.scatter(lanes, values)

    visit.write_backs.append(write_back)
    return values


def read_compact(dtype: np.dtype[Any], span: slice, visit: Visit) -> Any:
    scalars = [compact(each) for each in visit.operands[span]]
    if len(scalars) == 1 and not dtype.shape:
        return scalars[0].view(dtype)
    shape = np.broadcast_shapes(*(each.shape for each in scalars))
    packed = np.empty(shape, [("", each.dtype) for each in scalars])
    for field_name, scalar in zip(packed.dtype.names or (), scalars, strict=True):
        packed[field_name] = scalar
    return read_only(np.ndarray(shape, dtype, packed))


def read_tags(span: slice, writable: bool, visit: Visit) -> Any:
    lanes, columns = visit.lanes, visit.operands[span]
    defined = not any(each.any() if each.ndim else each for each in columns)
    if not defined:
        tags = np.stack([lanes.spread(each) for each in columns], axis=-1)
    elif writable:
        tags = np.zeros((lanes.count, len(columns)), np.uint32)
    else:
        return None

    def write_back() -> None:
        # As scalars, the tags of defined values cost next to nothing from here on.
        visit.operands[span] = [lanes.shaped(x.copy()) if x.any() else np.uint32(0) for x in tags.T]

    if writable:
        visit.write_backs.append(write_back)
    return tags
