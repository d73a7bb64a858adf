"""Products of cooperative matrices have the documented bits, whatever runs them."""

import numpy as np
import pytest

from tests.runtime import shaders
from tests.runtime.shaders import WAYS
from vkscope.cts_subset.cases.matrices import (
    ACCUMULATOR,
    COLUMN_MAJOR,
    ROW_MAJOR,
    SUBGROUP,
    A,
    B,
    MatrixShader,
    stored,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.runtime.base.errors import InvalidShaderError, UnsupportedError
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.compiler.ir.distribution import Distribution

SUBGROUPS = 3


def product(factor, total, sides, size, *, parts_lanes=False):
    """B is column-major. A scan that some lanes miss makes a whole subgroup one gang."""
    (m, n, k), shader = sides, MatrixShader(size, SUBGROUPS)
    for name, kind in zip("abc", (factor, factor, total), strict=True):
        shader.buffer(name, kind)
    if parts_lanes:
        shader.capability("GroupNonUniformArithmetic")
        shader.shared("sums", "u32", 1)
        shader.add(f"""
            %lane = OpLoad %u32 %SubgroupLocalInvocationId
            %is_first = OpIEqual %bool %lane %u32_0
            OpSelectionMerge %after None
            OpBranchConditional %is_first %first %after
            %first = OpLabel
            %sum = OpGroupNonUniformIAdd %u32 %u32_{SUBGROUP} Reduce %lane
        """)
        shader.write("%sum", shader.at("sums"))
        shader.add("OpBranch %after\n%after = OpLabel")
    of_c, place = shader.matrix(total, m, n, ACCUMULATOR), shader.own("c", m * n)
    operands = (
        shader.load(shader.matrix(factor, m, k, A), shader.own("a", m * k), ROW_MAJOR, k),
        shader.load(shader.matrix(factor, k, n, B), shader.own("b", k * n), COLUMN_MAJOR, k),
        shader.load(of_c, place, ROW_MAJOR, n),
    )
    shader.store(shader.emit(of_c, "OpCooperativeMatrixMulAddKHR", *operands), place, ROW_MAJOR, n)
    return shader.assemble()


def numbers(kind, shape, seed):
    """As memory holds them, and as floats. Some are huge, tiny or no numbers at all."""
    random = np.random.default_rng(seed)
    scales = (1e-23, 1, 1e19) if kind == "bf16" else (1e-4, 1, 40)
    values = random.normal(size=shape) * np.array(scales)[:, None, None]
    values[1, seed, :2] = np.inf, -np.nan
    held = stored(kind, values)
    as_floats = (held.astype(np.uint32) << 16).view("f4") if kind == "bf16" else held.astype("f4")
    return held, as_floats


@pytest.mark.parametrize(
    ("way", "factor", "total", "sides", "size", "parts_lanes"),
    [
        *((way, "f16", "f16", (16, 16, 16), 32, False) for way in WAYS),
        ("interpreter-optimised", "bf16", "f32", (16, 16, 16), 32, False),
        ("native-optimised", "bf16", "f32", (16, 16, 16), 32, False),
        ("native-optimised", "f16", "f32", (16, 16, 16), 32, True),
        *(
            (way, "f16", "f32", sides, size, False)
            for way in ("interpreter-optimised", "native-optimised")
            for sides, size in (((16, 8, 8), 8), ((8, 32, 16), 16), ((16, 16, 32), 64))
        ),
    ],
)
def test_each_product_is_added_in_turn_in_floats(way, factor, total, sides, size, parts_lanes):
    m, n, k = sides
    (a, left), (b, right) = numbers(factor, (3, m, k), 0), numbers(factor, (3, n, k), 1)
    c, expected = numbers(total, (3, m, n), 2)
    with np.errstate(all="ignore"):
        for step in range(k):
            expected += left[:, :, None, step] * right[:, None, :, step]
        expected = np.where(np.isnan(expected), np.nan, expected).astype(c.dtype)
    code = product(factor, total, sides, size, parts_lanes=parts_lanes)
    settings = Settings(**vars(WAYS[way]) | {"subgroup_size": size})
    shaders.dispatch(code, a.reshape(-1), b.reshape(-1), c.reshape(-1), settings=settings)
    assert c.tobytes() == expected.tobytes()


@pytest.mark.parametrize("lanes", [4, 8, 16, 32, 64, 128])
def test_every_element_has_one_holder(lanes):
    dealt = Distribution(16, 32, lanes)
    held = {dealt.element(x, n): (x, n) for x in range(lanes) for n in range(dealt.share)}
    assert held == {(x, n): dealt.holder(x, n) for x in range(16) for n in range(32)}


@shaders.every_engine
def test_bfloat16_keeps_denormals_and_rounds_in_every_direction(engine):
    given = [0x00018000, 0x80010001, 0x7F7FFFFF, 0xFF800000, 0xFF800001, 0x3F800001]
    expected = {
        "RTE": [0x0002, 0x8001, 0x7F80, 0xFF80, 0x7FC0, 0x3F80],
        "RTZ": [0x0001, 0x8001, 0x7F7F, 0xFF80, 0x7FC0, 0x3F80],
        "RTP": [0x0002, 0x8001, 0x7F80, 0xFF80, 0x7FC0, 0x3F81],
        "RTN": [0x0001, 0x8002, 0x7F7F, 0xFF80, 0x7FC0, 0x3F80],
    }
    shader = Shader(local_size=len(given))
    shader.elements("floats", 0, "f32", 4)
    value = shader.emit(
        "f32", "OpLoad", shader.emit("StorageBuffer_f32", "OpAccessChain %floats %u32_0 %index")
    )
    for binding, mode in enumerate(expected, 1):
        shader.elements(name := mode.lower(), binding, "bf16", 2)
        narrow = shader.emit("bf16", "OpFConvert", value)
        place = shader.emit("StorageBuffer_bf16", f"OpAccessChain %{name} %u32_0 %index")
        shader.add(f"OpDecorate {narrow} FPRoundingMode {mode}\nOpStore {place} {narrow}")
    results = np.zeros((len(expected), len(given)), np.uint16)
    settings = Settings(engine=Engine(engine))
    shaders.dispatch(shader.assemble(), np.array(given, np.uint32), *results, settings=settings)
    assert results.tolist() == list(expected.values())


def test_a_workgroup_of_less_than_full_subgroups_is_refused():
    with pytest.raises(InvalidShaderError, match="48 is not a multiple of the subgroup size, 32"):
        shaders.create(product("f16", "f16", (16, 16, 16), 16))


@pytest.mark.parametrize(
    ("factor", "sides", "message"),
    [("f16", (16, 12, 16), "of 16x12 are not"), ("f64", (16, 16, 16), "these component types")],
)
def test_other_shapes_and_types_are_refused(factor, sides, message):
    with pytest.raises(UnsupportedError, match=message):
        shaders.create(product(factor, factor, sides, 32))
