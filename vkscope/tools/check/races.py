"""`data-race`, in a shader that barriers alone order. `memory_model` judges the others."""

from __future__ import annotations

import math

import vkscope
from vkscope import Scope, Segment
from vkscope.tools.check import wording
from vkscope.tools.check.findings import Finding, Kind
from vkscope.tools.check.memory_model.advice import Advice, End
from vkscope.tools.check.memory_model.diagnosis import Gap, Link
from vkscope.tools.check.memory_model.operations import Hierarchy, Manner


def _end(instruction: vkscope.Instruction, kind: str, segment: Segment) -> End:
    pairs = zip(instruction.addresses, instruction.coherence, strict=True)
    coherence = next((x for address, x in pairs if address.kind == kind), instruction.coherence[0])
    storage_class = Segment.STORAGE if segment is Segment.UNIFORM else segment
    reads, writes = kind != "store", kind != "load"
    manner = Manner(None, storage_class, reads, writes, coherence.scope, coherence.is_private)
    return End(instruction, manner, wording.VERBS[kind])


def describe(race: vkscope.Race) -> Finding:
    dispatch, target = race.dispatch, race.target
    size = dispatch.shader.local_size
    later = _end(race.instruction, target.kind, target.segment)
    earlier = _end(race.other, race.other_kind, target.segment)
    places = (race.workgroup, race.local_index), (race.other_workgroup, race.other_local_index)
    hierarchy = Hierarchy(math.prod(size), dispatch.shader.subgroup_size)
    distance = hierarchy.distance(*(group * hierarchy.width + index for group, index in places))
    distance = max(distance, Scope.SUBGROUP)  # A matrix's access can race with its own holder's.
    actors = [f"invocation {wording.triple(index, size)}" for _, index in places]
    context = wording.scene(race)
    if distance is Scope.DEVICE:
        groups = (wording.workgroup(dispatch, group) for group, _ in places)
        actors = [f"{actor} of {group}" for actor, group in zip(actors, groups, strict=True)]
        context = str(dispatch)
    gaps = [Gap(Link.SYNCHRONIZATION)]
    if earlier.manner.writes and earlier.manner.is_private:
        gaps.append(Gap(Link.NON_PRIVATE))
    advice = Advice(earlier, later, distance)
    return Finding(
        Kind.DATA_RACE,
        wording.race(wording.place(target, dispatch), later.verb, earlier.verb),
        tuple(
            wording.site(end.verb, end.instruction, actor)
            for end, actor in zip((later, earlier), actors, strict=True)
        ),
        advice.on(gaps),
        context,
        causes=advice.causes(gaps),
    )
