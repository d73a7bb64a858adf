"""VK_KHR_cooperative_matrix, in the shapes that the device reports.

Floats are small integers, so that every order and precision of the sums gives the same result.
"""

import itertools

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases import matrices
from vkscope.cts_subset.cases.matrices import (
    ACCUMULATOR,
    COLUMN_MAJOR,
    ROW_MAJOR,
    A,
    B,
    MatrixShader,
    Shape,
    size_of,
    stored,
)
from vkscope.cts_subset.cases.operands import Array, dtype_of
from vkscope.cts_subset.harness import Buffer, Device, vk
from vkscope.cts_subset.verdicts import Skip

FEATURE = "cooperativeMatrix"
SUBGROUPS = 2
SATURATES = 0x10


def _shapes(device: Device, factor: str) -> list[Shape]:
    if not (found := [each for each in matrices.shapes(device) if each.kinds[0] == factor]):
        raise Skip(f"needs a cooperative matrix of {factor}")
    return found


def _subgroup_size(device: Device) -> int:
    return int(device.properties["subgroupSize"])


def _numbers(kind: str, shape: tuple[int, ...], seed: int, *, is_extreme: bool = False) -> Array:
    random = np.random.default_rng(seed)
    if "f" in kind:
        return random.integers(-3, 4, shape)
    limits = np.iinfo(dtype_of(kind))
    if is_extreme:
        inward = random.integers(0, 1 << min(18, limits.bits - 1), shape)
        return np.where(inward % 2, limits.min + inward, limits.max - inward)
    return random.integers(limits.min, limits.max, shape, endpoint=True)


@case(FEATURE)
def properties(device: Device) -> None:
    result, everything = matrices.properties(device)
    expect.that(result == vk.VK_SUCCESS and everything, "there are no shapes")
    result, fewer = matrices.properties(device, len(everything) - 1)
    expect.equal([result, len(fewer)], [vk.VK_INCOMPLETE, len(everything) - 1])
    offers = device.instance.query("VkPhysicalDeviceCooperativeMatrixPropertiesKHR")
    stages = offers["cooperativeMatrixSupportedStages"]
    expect.that(stages & vk.VK_SHADER_STAGE_COMPUTE_BIT, "compute shaders have no matrices")


def _multiply_add(device: Device, shape: Shape, size: int) -> None:
    shader, (m, n, k) = MatrixShader(size, SUBGROUPS), (shape.m, shape.n, shape.k)
    sides, uses = ((m, k), (k, n), (m, n), (m, n)), (A, B, ACCUMULATOR, ACCUMULATOR)
    types, places, numbers = [], [], list[Array]()
    for name, kind, (rows, columns), use in zip("abcd", shape.kinds, sides, uses, strict=True):
        shader.buffer(name, kind)
        types.append(shader.matrix(kind, rows, columns, use))
        places.append((shader.own(name, rows * columns), ROW_MAJOR, columns))
        count = SUBGROUPS, rows, columns
        numbers.append(_numbers(kind, count, len(numbers), is_extreme=use == ACCUMULATOR))
    operands = [shader.load(of, *place) for of, place in zip(types[:3], places, strict=False)]
    flags = sum(1 << bit for bit, kind in enumerate(shape.kinds) if kind.startswith("s"))
    flags |= SATURATES if shape.saturates else 0
    result = shader.emit(types[3], "OpCooperativeMatrixMulAddKHR", *operands, flags)
    shader.store(result, *places[3])
    *_, got = shader.dispatch(device, *map(stored, shape.kinds, numbers))
    exact = numbers[0] @ numbers[1] + numbers[2]
    if shape.saturates:
        limits = np.iinfo(got.dtype)
        exact = exact.clip(limits.min, limits.max)
    expect.equal(got, stored(shape.kinds[3], exact), f"{shape} in subgroups of {size}")


@case(FEATURE, factor=["f16", "bf16", "s8", "u8"])
def multiply_add(device: Device, factor: str) -> None:
    for shape in _shapes(device, factor):
        _multiply_add(device, shape, _subgroup_size(device))


@case(FEATURE, size=[4, 8, 16, 64, 128])
def multiply_add_in_subgroups_of(device: Device, size: int) -> None:
    if not device.properties["minSubgroupSize"] <= size <= device.properties["maxSubgroupSize"]:
        raise Skip(f"needs subgroups of {size}")
    _multiply_add(device, _shapes(device, "f16")[-1], size)


def _laid_out(matrix: Array, layout: int, pitch: int) -> Array:
    lines = matrix if layout == ROW_MAJOR else matrix.T
    return np.pad(lines, ((0, 0), (0, pitch - lines.shape[1])))


@case(FEATURE, use={"a": A, "b": B, "accumulator": ACCUMULATOR}, stride=["constant", "variable"])
def layouts(device: Device, use: int, stride: str) -> None:
    """From each layout to each, with padding between the lines that must stay as it is."""
    shape = _shapes(device, "f16")[0]
    kind = shape.kinds[use]
    sides = [(shape.m, shape.k), (shape.k, shape.n), (shape.m, shape.n)][use]
    shader, pitch = MatrixShader(_subgroup_size(device)), max(sides) + 8
    shader.buffer("pitch", "u32")
    given = pitch if stride == "constant" else shader.read("u32", shader.at("pitch"))
    matrix = stored(kind, np.arange(1, np.prod(sides) + 1).reshape(sides))
    arrays, expected = [np.array([pitch], np.uint32)], []
    for source, target in itertools.product((ROW_MAJOR, COLUMN_MAJOR), repeat=2):
        names = f"from{source}{target}", f"to{source}{target}"
        for name in names:
            shader.buffer(name, kind)
        value = shader.load(shader.matrix(kind, *sides, use), shader.at(names[0]), source, given)
        shader.store(value, shader.at(names[1]), target, given)
        expected.append(_laid_out(matrix, target, pitch))
        arrays += _laid_out(matrix, source, pitch), np.zeros_like(expected[-1])
    for got, wanted in zip(shader.dispatch(device, *arrays)[2::2], expected, strict=True):
        expect.equal(got, wanted)


@case(FEATURE)
def stride_of_zero_repeats_a_row(device: Device) -> None:
    shape, shader = _shapes(device, "f16")[0], MatrixShader(_subgroup_size(device))
    shader.buffer("row", "f16")
    shader.buffer("rows", "f16")
    value = shader.load(shader.matrix("f16", shape.m, shape.k, A), shader.at("row"), ROW_MAJOR, 0)
    shader.store(value, shader.at("rows"), ROW_MAJOR, shape.k)
    row = np.arange(shape.k, dtype=np.float16)
    _, got = shader.dispatch(device, row, np.zeros((shape.m, shape.k), np.float16))
    expect.equal(got, np.tile(row, (shape.m, 1)))


@case(FEATURE, element=["f16", "v4f16", "u32", "v4u32"])
def through_shared_memory(device: Device, element: str) -> None:
    """The stride counts the array's elements. A change of layout there transposes the matrix."""
    shape = next(each for each in _shapes(device, "f16") if each.m == each.k)
    shader, side = MatrixShader(_subgroup_size(device), SUBGROUPS), shape.m
    stride, of = side * size_of("f16") // size_of(element), shader.matrix("f16", side, side, A)
    shader.buffer("data", element)
    shader.buffer("first", element)
    shader.shared("tile", element, SUBGROUPS * side * stride)
    data, tile = (shader.own(name, side * stride) for name in ("data", "tile"))
    shader.store(shader.load(of, data, ROW_MAJOR, stride), tile, COLUMN_MAJOR, stride)
    shader.barrier()
    shader.store(shader.load(of, tile, ROW_MAJOR, stride), data, ROW_MAJOR, stride)
    index = shader.emit("u32", "OpLoad %LocalInvocationIndex")
    wrapped = shader.emit("u32", "OpUMod", index, f"%u32_{side}")
    shader.write(shader.read(element, shader.at("tile", wrapped)), shader.at("first", index))
    numbers = np.arange(SUBGROUPS * side * side, dtype=np.float16).reshape(-1, side, side)
    transposed, count = numbers.transpose(0, 2, 1), SUBGROUPS * _subgroup_size(device)
    elements = transposed.reshape(-1, size_of(element) // size_of("f16"))[np.arange(count) % side]
    got, first = shader.dispatch(device, numbers, np.zeros_like(elements))
    expect.equal(got, transposed)
    expect.equal(first, elements)


@case(FEATURE, "bufferDeviceAddress", "shaderInt64")
def by_device_address(device: Device) -> None:
    shape = next(each for each in _shapes(device, "f16") if each.m == each.k)
    shader, side = MatrixShader(_subgroup_size(device)), shape.m
    shader.addressing = "PhysicalStorageBuffer64"
    shader.capability("PhysicalStorageBufferAddresses")
    shader.buffer("address", "u64")
    shader.buffer("out", "f16")
    address = shader.read("u64", shader.at("address"))
    block = shader.emit("PhysicalStorageBuffer_Out", "OpConvertUToPtr", address)
    pointer = shader.emit("PhysicalStorageBuffer_f16", "OpAccessChain", block, "%u32_0 %u32_0")
    of, aligned = shader.matrix("f16", side, side, A), f"%u32_{COLUMN_MAJOR} %u32_{side} 2 16"
    value = shader.emit(of, "OpCooperativeMatrixLoadKHR", pointer, aligned)
    shader.store(value, shader.at("out"), ROW_MAJOR, side)
    numbers = np.arange(side * side, dtype=np.float16).reshape(side, side)
    with Device(device.instance, *shader.requirements) as able:
        addresses = np.array([Buffer(able, numbers).address], np.uint64)
        _, got = shader.dispatch(able, addresses, np.zeros_like(numbers))
    expect.equal(got, numbers.T)


@case(FEATURE, factor=["f16", "s8"])
def arithmetic(device: Device, factor: str) -> None:
    shape, shader = _shapes(device, factor)[-1], MatrixShader(_subgroup_size(device))
    kind, count = shape.kinds[2], shape.m * shape.n
    of, random = shader.matrix(kind, shape.m, shape.n, ACCUMULATOR), np.random.default_rng(0)
    x, y = 4 * random.integers(-20, 20, count), random.choice([-4, -2, 1, 2], count)
    shader.buffer("data", kind)
    shader.buffer("out", kind)
    a, b = (shader.load(of, shader.at("data", f"%u32_{n}"), ROW_MAJOR, shape.n) for n in (0, count))
    three, (f, s) = shader.constant(dtype_of(kind).type(3)), "FF" if factor == "f16" else "IS"
    other = "f16" if factor == "f16" else "u32"
    conversion = "OpFConvert" if factor == "f16" else "OpBitcast"
    converted = shader.emit(shader.matrix(other, shape.m, shape.n, ACCUMULATOR), conversion, a)
    checks = {
        f"Op{f}Add {a} {b}": x + y,
        f"Op{f}Sub {a} {b}": x - y,
        f"Op{f}Mul {a} {b}": x * y,
        f"Op{s}Div {a} {b}": x // y,
        f"Op{s}Negate {a}": -x,
        f"OpMatrixTimesScalar {a} {three}": 3 * x,
        f"OpCompositeConstruct {three}": np.full(count, 3),
        f"OpConstantComposite {three}": np.full(count, 3),
        "OpConstantNull": np.zeros(count),
        f"{conversion} {converted}": x,
    }
    for number, instruction in enumerate(checks):
        pointer = shader.at("out", f"%u32_{number * count}")
        shader.store(shader.emit(of, instruction), pointer, ROW_MAJOR, shape.n)
    expected = stored(kind, np.stack(list(checks.values())))
    _, got = shader.dispatch(device, stored(kind, np.stack([x, y])), np.ones_like(expected))
    for instruction, own, wanted in zip(checks, got, expected, strict=True):
        expect.equal(own, wanted, instruction)


@case(FEATURE)
def components(device: Device) -> None:
    """Whoever holds an element doubles it, and between them the invocations hold them all."""
    shape, shader = _shapes(device, "f16")[0], MatrixShader(_subgroup_size(device))
    of = shader.matrix("f16", shape.m, shape.k, A)
    shader.buffer("data", "f16")
    pointer = shader.at("data")
    shader.add(f"""
        %held = OpVariable %Function_{of} Function
        %counter = OpVariable %Function_u32 Function %u32_0
        OpStore %held {shader.load(of, pointer, ROW_MAJOR, shape.k)}
        %length = OpCooperativeMatrixLengthKHR %u32 %{of}
        OpBranch %head
        %head = OpLabel
        %n = OpLoad %u32 %counter
        %goes_on = OpULessThan %bool %n %length
        OpLoopMerge %done %body None
        OpBranchConditional %goes_on %body %done
        %body = OpLabel
        %component = OpAccessChain %Function_f16 %held %n
        %old = OpLoad %f16 %component
        %new = OpFAdd %f16 %old %old
        OpStore %component %new
        %next = OpIAdd %u32 %n %u32_1
        OpStore %counter %next
        OpBranch %head
        %done = OpLabel
        %whole = OpLoad %{of} %held
        %one = OpCompositeExtract %f16 %whole 0
        %again = OpCompositeInsert %{of} %one %whole 0
    """)
    shader.barrier()
    shader.store("%again", pointer, ROW_MAJOR, shape.k)
    numbers = np.arange(shape.m * shape.k, dtype=np.float16)
    expect.equal(shader.dispatch(device, numbers)[0], 2 * numbers)
