"""What compute and graphics pipelines have in common."""

import enum
from collections.abc import Sequence
from typing import ClassVar

from vkscope.runtime.base.named import Named
from vkscope.runtime.pipelines.stage import ShaderStage


class BindPoint(enum.IntEnum):
    GRAPHICS = 0
    COMPUTE = 1


class Pipeline(Named):
    kind = "pipeline"
    bind_point: ClassVar[BindPoint]
    push_size: int | None = None  # that of its layout, if it has one
    stages: Sequence[ShaderStage]
    bindings: frozenset[tuple[int, int]]
