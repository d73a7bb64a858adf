"""Each form of access agrees with the interpreter where a gang straddles a region's ends."""

import numpy as np
import pytest

from tests import harness
from tests.runtime import shaders
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.engines import choice

# One to one in i. They take every path: known patterns, guesses that hold, and neither.
INDICES = [
    "i - 5u",
    "90u - i",
    "i * 2u + bias",
    "i * 9u",
    "i ^ bias",
    "unknown - 3u",
    "i * 0x40000001u",
]
SOURCE = """
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = WIDTH) in;
layout(binding = 0) buffer Inputs { uint bias; uint identity[]; };
layout(binding = 1, scalar) buffer Source { TYPE source[]; };
layout(binding = 2, scalar) buffer Loaded { TYPE loaded[]; };
layout(binding = 3, scalar) buffer Stored { TYPE cells[]; } stored[COUNT];
shared TYPE tile[37];
void main() {
    uint i = gl_GlobalInvocationID.x, unknown = identity[i], at = i * COUNT * 2u;
    TYPE mine = TYPE(i + 1u);
    BODY
}
"""
STEP = """
    if (i < 16u || (i < 100u && (i + N) % 7u != 0u)) {
        loaded[at + N] = source[INDEX];
        stored[N].cells[INDEX] = mine;
        tile[INDEX] = mine;
    }
    barrier();
    loaded[at + COUNT + N] = tile[gl_LocalInvocationIndex];
    barrier();
"""


def results(code, engine, size):
    random = np.random.default_rng(1)
    source = random.integers(1, 100, 61 * size + size // 3 * 2, np.uint8)
    loaded = np.zeros(200 * 2 * len(INDICES) * size, np.uint8)
    # Each range is cut from a longer array, so that a store beyond it would show.
    stored = np.zeros((len(INDICES), 100 * size), np.uint8)
    ranges = [each[16 * size : 16 * size + source.size] for each in stored]
    inputs = np.array([3, *range(200)], np.uint32)
    settings = Settings(engine=engine)
    shaders.dispatch(code, inputs, source, loaded, ranges, settings=settings, groups=3)
    return loaded, stored


@pytest.mark.parametrize(
    ("type_name", "size", "width"),
    [("uint", 4, 32), ("uvec3", 12, 40), ("u16vec2", 4, 21), ("u64vec4", 32, 3)],
)
def test_accesses_across_the_ends_match_the_interpreter(type_name, size, width):
    body = "".join(
        STEP.replace("INDEX", index).replace(" N", f" {n}u").replace("[N]", f"[{n}]")
        for n, index in enumerate(INDICES)
    )
    names = {"BODY": body, "TYPE": type_name, "WIDTH": width, "COUNT": len(INDICES)}
    source = SOURCE
    for name, text in names.items():
        source = source.replace(name, str(text))
    code, before = shaders.glsl(source), choice.census["native"]
    expected, got = (results(code, each, size) for each in (Engine.INTERPRETER, Engine.NATIVE))
    assert choice.census["native"] == before + 1
    for ours, reference in zip(got, expected, strict=True):
        assert reference.any()
        np.testing.assert_array_equal(ours, reference)


def test_a_misaligned_member_is_not_read_across_the_end():
    code = harness.assemble("""
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %index
        OpExecutionMode %main LocalSize 16 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        OpDecorate %block Block
        OpDecorate %pairs ArrayStride 64
        OpMemberDecorate %block 0 Offset 0
        OpMemberDecorate %pair 0 Offset 0
        OpMemberDecorate %pair 1 Offset 6
        %void = OpTypeVoid
        %procedure = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %pair = OpTypeStruct %uint %uint
        %pairs = OpTypeRuntimeArray %pair
        %block = OpTypeStruct %pairs
        %to_block = OpTypePointer StorageBuffer %block
        %to_pair = OpTypePointer StorageBuffer %pair
        %to_word = OpTypePointer StorageBuffer %uint
        %to_input = OpTypePointer Input %uint
        %buffer = OpVariable %to_block StorageBuffer
        %index = OpVariable %to_input Input
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        %i = OpLoad %uint %index
        %own = OpAccessChain %to_pair %buffer %zero %i
        %both = OpLoad %pair %own
        %first = OpCompositeExtract %uint %both 0
        %second = OpCompositeExtract %uint %both 1
        %sum = OpIAdd %uint %first %second
        %word = OpAccessChain %to_word %own %zero
        OpStore %word %sum
        OpReturn
        OpFunctionEnd
    """, "vulkan1.1").read_bytes()  # fmt: skip
    data, end = np.zeros(16 * 64, np.uint8), 15 * 64 + 8
    data[end:] = 255
    shaders.dispatch(code, data[:end], settings=Settings(engine=Engine.NATIVE))
    assert not data[:end].any()
