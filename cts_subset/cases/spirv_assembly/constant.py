"""Constants, and specialization constants with the instructions that may compute them."""

from typing import Any

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import INVOCATIONS, dtype_of, everywhere, kind_of, wrap
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.cases.spirv_assembly.integer import ORDERINGS, WRAPPING
from vkscope.cts_subset.harness import Device


def _specialize(shader: Shader, number: int, default: np.generic) -> str:
    name = f"%constant{number}"
    if isinstance(default, np.bool_):
        shader.add(f"{name} = OpSpecConstant{default} %bool")
    else:
        shader.add(f"{name} = OpSpecConstant {shader.literal(default)}")
    shader.add(f"OpDecorate {name} SpecId {number}")
    return name


@case(kind=("u8", "s8", "s16", "f16", "s32", "f32", "u64", "s64", "f64"))
def values(device: Device, kind: str) -> None:
    shader, dtype = Shader(), dtype_of(kind)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    three = np.array([limits.min, limits.max, 3], dtype)
    shader.check("OpCopyObject", shader.constant(three), gives=everywhere(three))
    shader.check("OpCopyObject", f"%null_v2{kind}", gives=everywhere(np.zeros(2, dtype)))
    given, left = _specialize(shader, 7, three[2]), _specialize(shader, 8, three[1])
    shader.check("OpSpecConstantComposite", given, left, three[2], gives=everywhere(three))
    shader.run(device, specialization={7: three[0], 99: 1})


@case(kind=("s8", "s16", "s32", "s64"))
def integer_operations(device: Device, kind: str) -> None:
    shader, dtype = Shader("spv1.4"), dtype_of(kind)
    unsigned_kind, modulus = kind.replace("s", "u"), 256**dtype.itemsize
    a, b = -101, 7
    x, y, positive = (_specialize(shader, number, dtype.type(1)) for number in range(3))
    ux, uy = (_specialize(shader, number, dtype_of(unsigned_kind).type(1)) for number in (3, 4))

    def check(instruction: str, exact: int, result: str = kind) -> None:
        gives = exact if result == "bool" else wrap([exact], dtype_of(result))[0]
        shader.check(f"OpSpecConstantOp {instruction}", gives=everywhere(gives))

    for instruction, function in WRAPPING.items():
        check(f"{instruction[2:]} {x} {y}", function(a, b))
    for name, function in ORDERINGS.items():
        check(f"S{name} {x} {y}", function(a, b), "bool")
        check(f"U{name} {x} {y}", function(a % modulus, b), "bool")
    check(f"IEqual {x} {ux}", True, "bool")
    check(f"INotEqual {x} {ux}", False, "bool")
    check(f"SNegate {x}", -a)
    check(f"Not {x}", ~a)
    check(f"SDiv {x} {y}", -(-a // b))
    check(f"SRem {positive} {y}", -a % b)
    check(f"SMod {positive} {y}", -a % b)
    check(f"UDiv {ux} {uy}", a % modulus // b, unsigned_kind)
    check(f"UMod {ux} {uy}", a % modulus % b, unsigned_kind)
    check(f"ShiftLeftLogical {x} {y}", a << b)
    check(f"ShiftRightLogical {x} {y}", a % modulus >> b)
    check(f"ShiftRightArithmetic {x} {y}", a >> b)
    other = 64 if kind == "s32" else 32
    check(f"SConvert {x}", a, f"s{other}")
    check(f"UConvert {x}", a % modulus, f"u{other}")
    shader.run(device, specialization=dict(enumerate(np.array([a, b, -a, a, b], dtype))))


@case()
def other_operations(device: Device) -> None:
    shader = Shader()
    yes, no = _specialize(shader, 0, np.False_), _specialize(shader, 1, np.True_)
    real, count = _specialize(shader, 2, np.float32(0)), _specialize(shader, 3, np.uint32(1))
    vector = shader.emit("v3u32", "OpSpecConstantComposite %u32_1 %u32_2", count)
    rows: dict[str, Any] = {
        f"LogicalOr {yes} {no}": True,
        f"LogicalAnd {yes} {no}": False,
        f"LogicalEqual {no} %false": True,
        f"LogicalNotEqual {yes} %true": False,
        f"LogicalNot {no}": True,
        f"Select {no} %u32_9 {count}": np.uint32(5),
        f"IAdd {vector} {vector}": np.array([2, 4, 10], np.uint32),
        f"VectorShuffle {vector} {vector} 5 0": np.array([5, 1], np.uint32),
        f"CompositeExtract {vector} 2": np.uint32(5),
        f"CompositeInsert {count} {vector} 0": np.array([5, 2, 5], np.uint32),
        f"QuantizeToF16 {real}": np.float32(-1.5),
        f"FConvert {real}": np.float64(-1.5),
    }
    for instruction, value in rows.items():
        shader.check(f"OpSpecConstantOp {instruction}", gives=everywhere(value))
    shader.run(device, specialization={0: True, 1: False, 2: -1.5, 3: 5})


@case()
def array_length(device: Device) -> None:
    """Were the array its default length, the last element would be out of bounds."""
    shader, index = Shader(), np.arange(INVOCATIONS, dtype=np.uint32) % 12
    length = shader.emit("u32", "OpSpecConstantOp IMul %u32_2", _specialize(shader, 0, index[1]))
    shader.add(f"%table = OpTypeArray %{kind_of(index)} {length}")
    table = shader.emit("Function_table", "OpVariable Function %null_table")
    last = shader.emit("Function_u32", "OpAccessChain", table, "%u32_11")
    shader.add(f"OpStore {last} %u32_5")
    element = shader.emit("Function_u32", "OpAccessChain", table, index)
    shader.check("OpLoad", element, gives=(index == 11) * np.uint32(5))
    shader.run(device, specialization={0: 6})


@case(lambda way: ["maintenance4"] * (way == "local_size_id"), way=("built_in", "local_size_id"))
def workgroup_size(device: Device, way: str) -> None:
    shader = Shader("spv1.6" if way == "local_size_id" else "spv1.3", local_size=None)
    size = _specialize(shader, 0, np.uint32(2))
    if way == "local_size_id":
        shader.add(f"OpExecutionModeId %main LocalSizeId {size} %u32_1 %u32_1")
    else:
        sizes = shader.emit("v3u32", f"OpSpecConstantComposite {size} %u32_1 %u32_1")
        shader.add(
            f"OpExecutionMode %main LocalSize 1 1 1\nOpDecorate {sizes} BuiltIn WorkgroupSize"
        )
    shader.check("OpLoad %LocalInvocationIndex", gives=np.arange(INVOCATIONS, dtype=np.uint32) % 64)
    shader.run(device, specialization={0: 64})
