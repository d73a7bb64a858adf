"""What compute and graphics pipelines have in common."""

import enum
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar

from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.limits import MAX_WORKGROUP_COUNT
from vkscope.runtime.pipelines.declared_formats import DeclaredFormat, declared_formats
from vkscope.runtime.pipelines.stage import ShaderStage


class BindPoint(enum.IntEnum):
    GRAPHICS = 0
    COMPUTE = 1


class Pipeline(Named):
    kind = "pipeline"
    bind_point: ClassVar[BindPoint]
    push_size: int | None = None  # that of its layout, if it has one
    features: frozenset[str] | None = None  # in place of the device's, for its own robustness
    max_groups: Sequence[int] = MAX_WORKGROUP_COUNT  # A device profile may raise it.
    inspect_indirect: Callable[[Sequence[int]], None] | None = None  # sees the workgroup counts
    stages: Sequence[ShaderStage]
    bindings: frozenset[tuple[int, int]]

    @cached_property
    def has_addresses(self) -> bool:
        """Whether it may reach memory without a descriptor."""
        capabilities = (each for stage in self.stages for each in stage.module.capabilities)
        return any("PhysicalStorageBufferAddresses" in each.names for each in capabilities)

    @cached_property
    def image_formats(self) -> dict[tuple[int, int], list[DeclaredFormat]]:
        formats: dict[tuple[int, int], list[DeclaredFormat]] = {}
        for stage in self.stages:
            for binding, declared in declared_formats(stage.module).items():
                formats.setdefault(binding, []).extend(declared)
        return formats
