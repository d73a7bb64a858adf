"""Whether another driver has a shader's cooperative matrices. None need refuse what it lacks."""

from vkscope.cts_subset.cases.matrices import shapes
from vkscope.cts_subset.harness import Device
from vkscope.cts_subset.verdicts import Skip
from vkscope.replaying import words
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.compiler.lowering.types import CooperativeMatrixType
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.pipelines.compute import ComputePipeline
from vkscope.tools.capture.model import Saved


def require_shapes(device: Device, saved: Saved) -> None:
    if words.COOPERATIVE_MATRIX not in words.capabilities(saved.code):
        return
    device.instance.require("cooperativeMatrix")
    offered = {sides for x in shapes(device) for sides in ((x.m, x.k), (x.k, x.n), (x.m, x.n))}
    described = saved.description
    pipeline = ComputePipeline(
        Module(saved.code),
        described.entry_point,
        specialization=described.constants,
        settings=Settings(subgroup_size=described.subgroup_size),
    )
    for each in pipeline.stage.lowered.types.values():
        if isinstance(each, CooperativeMatrixType) and (each.rows, each.columns) not in offered:
            raise Skip(f"needs cooperative matrices of {each.rows} by {each.columns}")
