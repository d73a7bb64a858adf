"""Input assembly: from a draw's vertices or indices to primitives, a part at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.pipelines.fixed_state import FixedState, Topology
from vkscope.runtime.resources.images.texels import Array

MAX_PART_VERTICES = 3 << 15

_CORNERS = {Topology.POINT_LIST: 1, Topology.LINE_LIST: 2, Topology.LINE_STRIP: 2}
_LISTS = (Topology.LINE_LIST, Topology.TRIANGLE_LIST)


@frozen
class Call:
    """The parameters of one draw, in the order of VkDrawIndexedIndirectCommand."""

    count: int  # of vertices or indices
    instance_count: int
    first_index: int
    base_vertex: int  # `firstVertex` or `vertexOffset`
    base_instance: int
    number: int = 0  # among the draws of an indirect command


@frozen
class Part:
    """The vertices to shade, and the primitives that they make."""

    vertex_index: Array
    instance_index: Array
    primitives: Array  # (corners, primitives): positions in the others. The first corner provokes.
    done: int  # how many of the draw's vertices, in all its instances, come before these


def join(first: Call, second: Call, state: FixedState, *, is_indexed: bool) -> Call | None:
    """One draw with the primitives of both, in their order, if the second continues a list."""
    is_list = state.topology is Topology.POINT_LIST or state.topology in _LISTS
    if not is_list or state.primitive_restart or first.instance_count != 1:
        return None
    if first.count % _CORNERS.get(state.topology, 3):
        return None
    if is_indexed:
        continued = replace(first, count=second.count, first_index=first.first_index + first.count)
    else:
        continued = replace(first, count=second.count, base_vertex=first.base_vertex + first.count)
    return replace(first, count=first.count + second.count) if second == continued else None


def assemble(call: Call, state: FixedState, indices: Array | None) -> Iterator[Part]:
    """`indices` is the whole buffer. Those beyond it are zero, as robustBufferAccess2 asks."""
    count, starts = call.count, np.zeros(1, np.intp)
    if indices is not None:
        indices = indices[call.first_index :][:count]
        if state.primitive_restart:
            restarts = np.flatnonzero(indices == np.iinfo(indices.dtype).max)
            starts = np.concatenate([starts, restarts + 1])
    if not count:
        return
    together = max(MAX_PART_VERTICES // count, 1)
    for instance in range(0, call.instance_count, together):
        instances = np.arange(instance, min(instance + together, call.instance_count))
        is_empty = True
        for first in range(0, count, MAX_PART_VERTICES):
            ends = np.arange(first, min(first + MAX_PART_VERTICES, count))
            corners = _primitives(state.topology, ends, starts)
            if not corners.size:
                continue
            is_empty = False
            vertices, primitives = _shared(corners if indices is None else _fetch(indices, corners))
            copies = np.arange(len(instances))[:, None] * len(vertices)
            yield Part(
                np.tile((vertices + call.base_vertex).astype(np.uint32), len(instances)),
                (instances + call.base_instance).astype(np.uint32).repeat(len(vertices)),
                (primitives[:, None] + copies).reshape(len(corners), -1),
                instance * count + first,
            )
        if is_empty:  # and so would billions of further instances be, unwatched
            return


def _fetch(indices: Array, positions: Array) -> Array:
    if not indices.size:
        return np.zeros_like(positions)
    return np.where(positions < indices.size, indices.take(positions, mode="clip"), 0)


def _primitives(topology: Topology, ends: Array, starts: Array) -> Array:
    """The primitives that these positions complete. A strip begins at each of `starts`."""
    corners = _CORNERS.get(topology, 3)
    # A restart index counts as position -1 of the strip after it.
    start = starts[starts.searchsorted(ends + 1, "right") - 1]
    along = ends - start
    complete = along >= corners - 1
    if topology in _LISTS:
        complete &= along % corners == corners - 1
    last = ends[complete]
    if topology is Topology.TRIANGLE_FAN:
        return np.stack([last - 1, last, start[complete]])
    if topology is Topology.TRIANGLE_STRIP:
        odd = along[complete] & 1
        return np.stack([last - 2, last - 1 + odd, last - odd])
    return last + np.arange(1 - corners, 1)[:, None]


def _shared(corners: Array) -> tuple[Array, Array]:
    """Each vertex once, and the corners as positions among those."""
    vertices, positions = np.unique(corners, return_inverse=True)
    return vertices.astype(np.int64), positions.reshape(corners.shape)
