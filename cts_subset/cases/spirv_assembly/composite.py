"""Building composites and taking them apart; booleans and selection."""

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import INVOCATIONS, between, noise
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device

EACH = np.arange(INVOCATIONS)


@case(scalar=("u8", "s16", "f16", "u32", "f32", "s64", "f64"))
def vectors(device: Device, scalar: str) -> None:
    shader = Shader()
    x, y, z = (between(kind + scalar, 0, 99, len(kind)) for kind in ("v4", "v2", ""))
    shader.check("OpCopyObject", x, gives=x)
    shader.check("OpCompositeExtract", x, 2, gives=x[:, 2])
    shader.check("OpCompositeInsert", z, y, 1, gives=np.c_[y[:, 0], z])
    shader.check("OpCompositeConstruct", z, y, z, gives=np.c_[z, y, z])
    shader.check("OpVectorShuffle", x, y, 5, 0, 3, gives=np.c_[x, y][:, [5, 0, 3]])
    partly = shader.emit(f"v2{scalar}", "OpVectorShuffle", x, y, 0xFFFFFFFF, 4)
    shader.check("OpCompositeExtract", partly, 1, gives=y[:, 0])
    undefined = shader.emit(f"v4{scalar}", "OpUndef")
    shader.check("OpVectorShuffle", undefined, y, 5, 4, gives=y[:, ::-1])

    at, replaced = between("u32", 0, 4), x.copy()
    replaced[EACH, at] = z
    shader.check("OpVectorExtractDynamic", x, at, gives=x[EACH, at])
    shader.check("OpVectorInsertDynamic", x, z, at, gives=replaced)
    shader.check("OpSelect", c := noise("v4bool"), x, replaced, gives=np.where(c, x, replaced))
    shader.run(device)


@case(size=("", "v3"))
def booleans(device: Device, size: str) -> None:
    shader, x, y = Shader(), noise(f"{size}bool"), noise(f"{size}bool", 1)
    for name, gives in {"And": x & y, "Or": x | y, "Equal": x == y, "NotEqual": x != y}.items():
        shader.check(f"OpLogical{name}", x, y, gives=gives)
    shader.check("OpLogicalNot", x, gives=~x)
    shader.check("OpSelect", x, y, z := ~y, gives=np.where(x, y, z))
    if size:
        shader.check("OpAny", x, gives=x.sum(1) > 0)
        shader.check("OpAll", x, gives=x.sum(1) == 3)
    shader.run(device)


@case()
def aggregates(device: Device) -> None:
    """A structure of a matrix and an array: as a value, selected, and indexed in a variable."""
    shader, kind = Shader("spv1.4"), "struct_m2v3f32_a3u32"
    matrix, numbers, other = between("m2v3f32", 0, 9), noise("v3u32"), between("f32", 10, 19)
    array = shader.emit("a3u32", "OpCompositeConstruct", *numbers.T)
    first = shader.emit(kind, "OpCompositeConstruct", matrix, array)
    second = shader.emit(kind, "OpCompositeInsert", other, first, 0, 1, 2)
    chosen = shader.emit(kind, "OpSelect", which := noise("bool"), second, first)
    selected = matrix.copy()
    selected[which, 1, 2] = other[which]
    shader.check("OpCompositeExtract", chosen, 0, gives=selected)
    shader.check("OpCompositeExtract", chosen, 1, 2, gives=numbers[:, 2])

    shader.add("%twin_array = OpTypeArray %u32 %u32_3\n%twin = OpTypeStruct %m2v3f32 %twin_array")
    twin = shader.emit("twin", "OpCopyLogical", chosen)
    shader.check("OpCompositeExtract", twin, 1, 1, gives=numbers[:, 1])

    local = shader.emit(f"Function_{kind}", "OpVariable Function")
    private = shader.emit(f"Private_{kind}", f"OpVariable Private %null_{kind}")
    row, column = between("u32", 0, 3, 1), between("s32", 0, 2, 2)
    element = shader.emit("Private_u32", "OpInBoundsAccessChain", private, "%u32_1", row)
    shader.check("OpLoad", element, gives=row * 0)
    shader.add(f"OpStore {local} {chosen}\nOpCopyMemory {private} {local}")
    shader.check("OpLoad", element, gives=numbers[EACH, row])
    entry = shader.emit("Function_f32", "OpAccessChain", local, "%u32_0", column, row)
    shader.add(f"OpStore {entry} %f32_7")
    selected = selected.copy()
    selected[EACH, column, row] = 7
    shader.check("OpCompositeExtract", shader.emit(kind, "OpLoad", local), 0, gives=selected)
    shader.run(device)
