"""Where in a shader a breakpoint stops, and for which lanes of a batch."""

from collections import defaultdict
from functools import lru_cache
from pathlib import PurePath

import numpy as np

import vkscope
from vkscope.tools.debug import editor_files
from vkscope.tools.debug.session import Breakpoint, Kind
from vkscope.tools.debug.values import Array

# For each filter that picks lanes: the attribute of `Lanes` that it tests, and its coordinates.
LANE_FILTERS = {
    "invocation": ("global_id", 3),
    "workgroup": ("workgroup_id", 3),
    "pixel": ("pixel", 2),
    "vertex": ("vertex_index", 1),
}


def stops(function: vkscope.Function) -> list[vkscope.Instruction]:
    """Every instruction that one can stop before."""
    return [each for each in function.instructions if each.opname != "OpVariable"]


def is_file(name: str, file: str) -> bool:
    """Whether `name` is empty, or is the end of that path."""
    wanted = PurePath(name).parts
    return not wanted or PurePath(file).parts[-len(wanted) :] == wanted


@lru_cache(maxsize=64)
def line_starts(shader: vkscope.Shader) -> dict[vkscope.Location, set[vkscope.Instruction]]:
    """The instructions at which control can come to each line from another."""
    starts = defaultdict(set)
    pending: list[tuple[vkscope.Block, vkscope.Location | None]]
    pending = [(function.blocks[0], None) for function in shader.functions]
    seen = set(pending)
    while pending:
        block, line = pending.pop()
        for each in block.instructions:
            if each.location and each.location != line and each.opname != "OpVariable":
                starts[line := each.location].add(each)
        following = {(each, line) for each in block.instructions[-1].successors}
        pending += following - seen
        seen |= following
    return dict(starts)


def _lines_wanted(breakpoint: Breakpoint, shader: vkscope.Shader) -> dict[str, int]:
    """The line that it means in each of the shader's files that it may mean."""
    files, name = {each.file for each in line_starts(shader)}, breakpoint.name
    if not breakpoint.is_in_editor:
        return {file: breakpoint.at for file in files if is_file(name, file)}
    wanted, sources = {}, shader.sources
    for file in files:
        if held := editor_files.lines_holding(name, sources.get(file, "")):
            if breakpoint.at in held:
                wanted[file] = held.index(breakpoint.at) + 1
        elif editor_files.is_named(name, file):
            wanted[file] = breakpoint.at
    return wanted


def instructions(breakpoint: Breakpoint, shader: vkscope.Shader) -> list[vkscope.Instruction]:
    """A line without code gives way to the next with some. A result's is the one after it."""
    match breakpoint.kind:
        case Kind.ENTRY:
            return stops(shader.functions[0])[:1]
        case Kind.FUNCTION:
            return [stops(each)[0] for each in shader.functions if each.name == breakpoint.name]
        case Kind.RESULT if source := shader.definition(breakpoint.at):
            following = source.block.instructions[source.index + 1 :]
            return [next(each for each in following if each.opname != "OpVariable")]
        case Kind.LINE:
            starts, wanted = line_starts(shader), _lines_wanted(breakpoint, shader)
            later = [x for x in starts if x.file in wanted and x.line >= wanted[x.file]]
            first = min((x.line - wanted[x.file] for x in later), default=0)
            return [each for x in later if x.line - wanted[x.file] == first for each in starts[x]]
    return []


def matching(kind: str, coordinates: str, lanes: vkscope.Lanes) -> Array:
    """Which of the lanes pass one of LANE_FILTERS."""
    is_compute = lanes.dispatch.shader.stage is vkscope.Stage.COMPUTE
    ids = getattr(lanes, LANE_FILTERS[kind][0])
    if ids is None or (kind in ("invocation", "workgroup") and not is_compute):
        return np.zeros(lanes.count, bool)
    wanted = [int(each) for each in coordinates.split(",")]
    return np.asarray((ids.reshape(lanes.count, -1) == wanted).all(axis=1))


def lanes_of(breakpoint: Breakpoint, batch: vkscope.Batch) -> Array:
    """Which lanes of the batch pass its filters."""
    dispatch, filters = batch.dispatch, breakpoint.filters
    shader = dispatch.shader
    picks_lanes = breakpoint.condition or not filters.keys().isdisjoint(LANE_FILTERS)
    applies = (
        filters.get("dispatch", "") in ("", str(dispatch.id))
        and filters.get("pipeline", str(shader.id)) in (str(shader.id), shader.name)
        and bool(breakpoint.kind is not Kind.ENTRY or picks_lanes or batch.first == 0)
    )
    chosen = np.full(batch.lanes.count, applies)
    for kind in LANE_FILTERS.keys() & filters.keys() if applies else ():
        chosen &= matching(kind, filters[kind], batch.lanes)
    if "pixel" in filters and batch.lanes.is_helper is not None:
        chosen &= ~batch.lanes.is_helper
    return chosen
