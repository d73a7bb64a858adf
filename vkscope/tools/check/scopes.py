"""What the masks of a dependency include, by the specification's synchronisation chapter.

Results are plain integers with one bit for each single stage or access, so two can be intersected.
"""

from functools import cache, reduce
from operator import or_

from vkscope import AccessType, PipelineStage

_PRE_RASTERIZATION = (
    PipelineStage.VERTEX_SHADER,
    PipelineStage.TESSELLATION_CONTROL_SHADER,
    PipelineStage.TESSELLATION_EVALUATION_SHADER,
    PipelineStage.GEOMETRY_SHADER,
)
_VERTEX_INPUT = PipelineStage.INDEX_INPUT, PipelineStage.VERTEX_ATTRIBUTE_INPUT
_TRANSFERS = PipelineStage.COPY, PipelineStage.RESOLVE, PipelineStage.BLIT, PipelineStage.CLEAR
# In logical order.
_COMPUTE = PipelineStage.DRAW_INDIRECT, PipelineStage.COMPUTE_SHADER
_GRAPHICS = (
    PipelineStage.DRAW_INDIRECT,
    *_VERTEX_INPUT,
    *_PRE_RASTERIZATION,
    PipelineStage.EARLY_FRAGMENT_TESTS,
    PipelineStage.FRAGMENT_SHADER,
    PipelineStage.LATE_FRAGMENT_TESTS,
    PipelineStage.COLOR_ATTACHMENT_OUTPUT,
)
_ENDS = PipelineStage.TOP_OF_PIPE, PipelineStage.BOTTOM_OF_PIPE
_STAGE_GROUPS = {
    PipelineStage.VERTEX_INPUT: _VERTEX_INPUT,
    PipelineStage.PRE_RASTERIZATION_SHADERS: _PRE_RASTERIZATION,
    PipelineStage.ALL_TRANSFER: _TRANSFERS,
    PipelineStage.ALL_GRAPHICS: _GRAPHICS,
    PipelineStage.ALL_COMMANDS: (*_ENDS, *_COMPUTE, *_GRAPHICS, *_TRANSFERS),
}

READS = int(reduce(or_, (x for name, x in AccessType.__members__.items() if "_READ" in name)))
WRITES = int(reduce(or_, (x for name, x in AccessType.__members__.items() if "_WRITE" in name)))
OF_ATTACHMENTS = int(
    AccessType.COLOR_ATTACHMENT_READ
    | AccessType.COLOR_ATTACHMENT_WRITE
    | AccessType.DEPTH_STENCIL_ATTACHMENT_READ
    | AccessType.DEPTH_STENCIL_ATTACHMENT_WRITE
)
_ACCESS_GROUPS = {
    AccessType.MEMORY_READ: READS,
    AccessType.MEMORY_WRITE: WRITES,
    AccessType.SHADER_READ: AccessType.SHADER_SAMPLED_READ | AccessType.SHADER_STORAGE_READ,
    AccessType.SHADER_WRITE: AccessType.SHADER_STORAGE_WRITE,
}


@cache
def named_stages(mask: int) -> int:
    """Those whose accesses are in an access scope."""
    parts = (stage for group, stages in _STAGE_GROUPS.items() if mask & group for stage in stages)
    return int(reduce(or_, parts, mask))


EVERY_STAGE = named_stages(PipelineStage.ALL_COMMANDS)


@cache
def first_scope(mask: int) -> int:
    """With the logically earlier stages. Even an empty mask follows what every stage does."""
    if mask & PipelineStage.BOTTOM_OF_PIPE:
        return int(EVERY_STAGE | mask)
    return _with_later(mask, _COMPUTE[::-1], _GRAPHICS[::-1]) | int(PipelineStage.TOP_OF_PIPE)


@cache
def second_scope(mask: int) -> int:
    """With the logically later stages."""
    if mask & PipelineStage.TOP_OF_PIPE:
        return int(EVERY_STAGE | mask)
    return _with_later(mask, _COMPUTE, _GRAPHICS)


@cache
def named_accesses(mask: int) -> int:
    parts = (accesses for group, accesses in _ACCESS_GROUPS.items() if mask & group)
    return int(reduce(or_, parts, mask))


def _with_later(mask: int, *pipelines: tuple[PipelineStage, ...]) -> int:
    named = scope = named_stages(mask)
    for stages in pipelines:
        first = next((at for at, stage in enumerate(stages) if named & stage), len(stages))
        scope = reduce(or_, stages[first:], scope)
    return int(scope)
