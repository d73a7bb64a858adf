"""Runs shaders on the engine alone, in this process, and names the engines to run them on."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from tests import harness
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.pipelines.compute import ComputePipeline

ENGINES = [engine for engine in Engine if engine is not Engine.AUTO]
# The timeout only turns a hang into a failure.
WAYS = {
    f"{engine.value}-{'optimised' if optimize else 'plain'}": Settings(
        engine=engine, optimize=optimize, timeout=60, verify_ir=True
    )
    for engine, optimize in itertools.product(ENGINES, (True, False))
}
every_way = pytest.mark.parametrize("settings", WAYS.values(), ids=WAYS)
every_engine = pytest.mark.parametrize("engine", [engine.value for engine in ENGINES])


def variables(settings):
    """The environment that gives a driver in a child process these settings."""
    return {
        "VKSCOPE_ENGINE": settings.engine.value,
        "VKSCOPE_OPTIMIZE": int(settings.optimize),
        "VKSCOPE_TIMEOUT": settings.timeout,
    }


@dataclass
class Range:
    data: np.ndarray

    def note_device_write(self):
        pass


def glsl(source, *flags):
    return harness.compile_glsl(source, *flags).read_bytes()


def module(body="", declarations="", functions="", *, head="", size=1):
    """Assembles a `main` in which %word points at the first word of binding 0."""
    return harness.assemble(f"""
        OpCapability Shader
        {head}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize {size} 1 1
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        %void = OpTypeVoid
        %procedure = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %one = OpConstant %uint 1
        %block = OpTypeStruct %uint
        %to_block = OpTypePointer StorageBuffer %block
        %to_word = OpTypePointer StorageBuffer %uint
        %buffer = OpVariable %to_block StorageBuffer
        {declarations}
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        %word = OpAccessChain %to_word %buffer %zero
        {body}
        OpReturn
        OpFunctionEnd
        {functions}
    """, "vulkan1.1").read_bytes()  # fmt: skip


def create(code, settings=None):
    return ComputePipeline(Module(code), "main", specialization={}, settings=settings or Settings())


def dispatch(code, *arrays, settings=None, groups=1):
    """Binds the arrays in order, a list as an array of descriptors. They change in place."""
    descriptors = {
        (0, binding): [
            None if array is None else Range(array.view(np.uint8))
            for array in (bound if isinstance(bound, list) else [bound])
        ]
        for binding, bound in enumerate(arrays)
    }
    counts = groups if isinstance(groups, tuple) else (groups, 1, 1)
    create(code, settings).dispatch(Launch(counts, descriptors=descriptors))


def words(count, value=0):
    return np.full(count, value, np.uint32)
