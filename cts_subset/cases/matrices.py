"""Shaders of cooperative matrices, and the shapes that a device offers for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vkscope.cts_subset.cases.operands import Array, dtype_of
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device, ffi, run, vk

A, B, ACCUMULATOR = range(3)
ROW_MAJOR, COLUMN_MAJOR = range(2)
SUBGROUP, WORKGROUP = 3, 2

# By VkComponentTypeKHR.
_KINDS = dict(
    enumerate(("f16", "f32", "f64", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"))
)
_KINDS[1000141000] = "bf16"
# The memory operands with which a barrier orders an access, and the semantics of such a barrier.
_AVAILABLE, _VISIBLE = (f"!{0x20 | bit} %u32_{WORKGROUP}" for bit in (0x8, 0x10))
_ORDERS_SHARED_AND_BUFFERS = 0x148


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    kinds: tuple[str, ...]  # of A, B, C and the result
    saturates: bool


def properties(device: Device, room: int | None = None) -> tuple[int, list[Any]]:
    """The command's result, and what it wrote."""
    query = device.instance.raw("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")
    count = ffi.new("uint32_t *", room or 0)
    if room is None:
        query(device.physical, count, ffi.NULL)
    kind = vk.VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR
    rows = ffi.new("VkCooperativeMatrixPropertiesKHR[]", [{"sType": kind}] * count[0])
    result = query(device.physical, count, rows)
    return result, [ffi.new("VkCooperativeMatrixPropertiesKHR *", x) for x in rows[0 : count[0]]]


def shapes(device: Device) -> list[Shape]:
    found = []
    for each in properties(device)[1]:
        types = each.AType, each.BType, each.CType, each.ResultType
        if each.scope == SUBGROUP and all(x in _KINDS for x in types):
            kinds, saturates = tuple(_KINDS[x] for x in types), bool(each.saturatingAccumulation)
            found.append(Shape(each.MSize, each.NSize, each.KSize, kinds, saturates))
    return found


def stored(kind: str, numbers: Array) -> Array:
    """A bfloat16 is the upper half of a float, so the numbers must need no more."""
    if kind == "bf16":
        return (numbers.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return numbers.astype(dtype_of(kind))


def size_of(kind: str) -> int:
    return dtype_of(kind).itemsize * (int(kind[1]) if kind.startswith("v") else 1)


class MatrixShader(Shader):
    """Its workgroup is full subgroups, and `%subgroup` numbers them. Buffers are bound in order."""

    def __init__(self, subgroup_size: int, subgroups: int = 1) -> None:
        super().__init__("spv1.5", subgroup_size * subgroups, "%subgroup = OpLoad %u32 %SubgroupId")
        self._subgroup_size, self._kinds = subgroup_size, dict[str, str]()
        self._bindings = 0
        self.memory_model = "Vulkan"
        self.capability("VulkanMemoryModel", "GroupNonUniform", "CooperativeMatrixKHR")
        self.requirements |= {"subgroupSizeControl", "computeFullSubgroups"}

    def matrix(self, kind: str, rows: int, columns: int, use: int) -> str:
        """The name of its type."""
        name = f"coop{rows}x{columns}x{use}{kind}"
        sizes = " ".join(f"%u32_{each}" for each in (SUBGROUP, rows, columns, use))
        self.add(f"%{name} = OpTypeCooperativeMatrixKHR %{kind} {sizes}")
        if kind == "bf16":
            self.capability("BFloat16CooperativeMatrixKHR")
        return name

    def buffer(self, name: str, kind: str) -> None:
        self.elements(name, self._bindings, kind, size_of(kind))
        self._bindings += 1
        self._kinds[name] = f"StorageBuffer_{kind}"
        if (bits := 8 * dtype_of(kind).itemsize) < 32:
            self.capability(f"StorageBuffer{bits}BitAccess")

    def shared(self, name: str, kind: str, length: int) -> None:
        self.add(f"%{name} = OpVariable %Workgroup_a{length}{kind} Workgroup")
        self.add(f'OpName %{name} "{name}"')
        self._kinds[name] = f"Workgroup_{kind}"

    def at(self, name: str, index: str = "%u32_0") -> str:
        """A pointer into a buffer or a shared array."""
        member = "%u32_0" if self._kinds[name].startswith("Storage") else ""
        return self.emit(self._kinds[name], f"OpAccessChain %{name} {member}", index)

    def own(self, name: str, length: int) -> str:
        """A pointer to this subgroup's part, where each has so many elements."""
        return self.at(name, self.emit("u32", f"OpIMul %subgroup %u32_{length}"))

    def load(self, matrix: str, pointer: str, layout: int, stride: int | str) -> str:
        operands = pointer, f"%u32_{layout}", _id(stride), _VISIBLE
        return self.emit(matrix, "OpCooperativeMatrixLoadKHR", *operands)

    def store(self, value: str, pointer: str, layout: int, stride: int | str) -> None:
        operands = f"{pointer} {value} %u32_{layout} {_id(stride)} {_AVAILABLE}"
        self.add(f"OpCooperativeMatrixStoreKHR {operands}")

    def read(self, kind: str, pointer: str) -> str:
        return self.emit(kind, "OpLoad", pointer, _VISIBLE)

    def write(self, value: str, pointer: str) -> None:
        self.add(f"OpStore {pointer} {value} {_AVAILABLE}")

    def barrier(self, scope: int = WORKGROUP) -> None:
        self.add(f"OpControlBarrier %u32_{scope} %u32_{scope} %u32_{_ORDERS_SHARED_AND_BUFFERS}")

    def dispatch(self, device: Device, *arrays: Array) -> list[Array]:
        full = vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
        options: dict[str, Any] = {"subgroup_size": self._subgroup_size, "stage_flags": full}
        if self.requirements <= device.enabled:
            return run(device, self.assemble(), *arrays, **options)
        with Device(device.instance, *device.enabled, *self.requirements) as able:
            return run(able, self.assemble(), *arrays, **options)


def _id(number: int | str) -> str:
    return number if isinstance(number, str) else f"%u32_{number}"
