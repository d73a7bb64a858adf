"""A shader built from checks, each an instruction with its operands and its expected result.

    shader = Shader()
    shader.check("OpIAdd", x, y, gives=x + y)
    shader.run(device)

An array is an operand that each invocation loads for itself, a NumPy scalar is a constant, and a
string or an integer is written as it is. A name without `Op` is from GLSL.std.450. The arrays are
the members of one storage buffer, and each result starts as the complement of what it should be.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.cases.assembly import Module
from vkscope.cts_subset.cases.operands import INVOCATIONS, Array, kind_of, width
from vkscope.cts_subset.harness import Descriptor, Device, run

Operand = Array | np.generic | str | int

ALIGNMENT = 32  # Of the largest vector.


@dataclass(frozen=True)
class Check:
    what: str
    operands: tuple[Operand, ...]
    offset: int
    expected: Array
    within: Any
    where: Any
    signed_zeros: bool

    def complaint(self, memory: Array) -> str:
        expected, stored = self.expected, _padded(self.expected)
        got = memory[self.offset :][: stored.nbytes].view(stored.dtype).reshape(stored.shape)
        got = got[..., : expected.shape[-1]]
        good = got == expected
        if expected.dtype.kind == "f":
            good |= abs(got.astype(np.longdouble) - expected) <= self.within
            if self.signed_zeros:
                good &= np.signbit(got) == np.signbit(expected)
            good |= np.isnan(got) & np.isnan(expected)
        wrong = np.argwhere(~good & self.where)
        if not len(wrong):
            return ""
        at = wrong[0][0]
        given = [each[at] if isinstance(each, np.ndarray) else each for each in self.operands]
        return (
            f"{self.what} {' '.join(map(str, given))} in invocation {at}: got {got[at]!s}, "
            f"expected {expected[at]!s} ({len(wrong)} values are wrong)"
        )


def _padded(values: Array) -> Array:
    """Three components take the room of four."""
    if values.shape[-1] != 3:
        return values
    return np.concatenate([values, values[..., :1]], axis=-1)


class Shader(Module):
    """`%index` is the invocation's place in the arrays: its global id, unless `index` sets it."""

    def __init__(
        self, target: str = "spv1.3", local_size: int | None = 64, index: str | None = None
    ) -> None:
        super().__init__(target, local_size)
        self.groups = INVOCATIONS // (local_size or 64)
        self._numbers = count()
        self._members: list[str] = []
        self._memory = bytearray()
        self._loaded: dict[int, tuple[Array, str]] = {}
        self._checks: list[Check] = []
        self._active: Any = True
        self.add(
            index
            or """
            %global_id = OpLoad %v3u32 %GlobalInvocationId
            %index = OpCompositeExtract %u32 %global_id 0
            """
        )

    def _new_id(self) -> str:
        return f"%_{next(self._numbers)}"

    def _member(self, values: Array) -> tuple[str, int]:
        """A pointer to this invocation's entry, and the array's offset in the buffer."""
        kind, stored, number = kind_of(values), _padded(values), len(self._members)
        offset = len(self._memory)
        self._memory += stored.tobytes() + bytes(-stored.nbytes % ALIGNMENT)
        self._members.append(f"%each_{kind}")
        self.add(f"""
            %each_{kind} = OpTypeArray %{kind} %u32_{INVOCATIONS}
            OpDecorate %each_{kind} ArrayStride {stored[0].nbytes}
            OpMemberDecorate %Arrays {number} Offset {offset}
        """)
        if values.ndim == 3:
            self.add(f"OpMemberDecorate %Arrays {number} ColMajor")
            self.add(f"OpMemberDecorate %Arrays {number} MatrixStride {stored[0, 0].nbytes}")
        if width(values) < 32:
            self.capability(f"StorageBuffer{width(values)}BitAccess")
        chain = f"OpAccessChain %arrays %u32_{number} %index"
        return self.emit(f"StorageBuffer_{kind}", chain), offset

    def literal(self, value: np.generic) -> str:
        """A number's type and its value, as `OpConstant` takes them."""
        words = np.frombuffer(value.tobytes().ljust(4, b"\0"), np.uint32)
        text = " ".join(f"!{word}" for word in words) if value.dtype.kind == "f" else value
        return f"%{kind_of(np.array([value]))} {text}"

    def constant(self, value: Any) -> str:
        """A NumPy scalar, or one vector or matrix."""
        if np.ndim(value):
            return self.emit(
                kind_of(value[None]), "OpConstantComposite", *map(self.constant, value)
            )
        name = self._new_id()
        self.add(f"{name} = OpConstant {self.literal(value)}")
        return name

    def value(self, operand: Operand) -> str:
        if isinstance(operand, np.generic):
            return self.constant(operand)
        if not isinstance(operand, np.ndarray):
            return str(operand)
        if id(operand) not in self._loaded:
            kind = kind_of(operand)
            if operand.dtype == bool:
                numbers = operand.astype(np.uint32)
                name = self.emit(kind, "OpINotEqual", numbers, f"%null_{kind_of(numbers)}")
            else:
                name = self.emit(kind, "OpLoad", self._member(operand)[0])
            self._loaded[id(operand)] = operand, name  # Held, so that its identity is not reused.
        return self._loaded[id(operand)][1]

    def emit(self, kind: str, instruction: str, *operands: Operand) -> str:
        """One instruction whose result is of that kind. Returns the result's id."""
        if not instruction.startswith("Op"):
            instruction = f"OpExtInst %glsl {instruction}"
        opcode, *rest = *instruction.split(), *map(self.value, operands)
        name = self._new_id()
        self.add(f"{name} = {opcode} %{kind} {' '.join(rest)}")
        return name

    def check(
        self,
        instruction: str,
        *operands: Operand,
        gives: Array,
        within: Any = 0,
        where: Any = True,
        defined: Array | None = None,
        signed_zeros: bool = False,
    ) -> None:
        """`instruction` may also be the id of a result. Only the entries `where` are compared.

        Entries that are not `defined` are replaced by zero, so no undefined value is stored.
        """
        name, kind = instruction, kind_of(gives)
        if not instruction.startswith("%"):
            name = self.emit(kind, instruction, *operands)
        if defined is not None:
            defined = np.broadcast_to(defined, gives.shape)
            name = self.emit(kind, "OpSelect", defined, name, f"%null_{kind}")
            gives = np.where(defined, gives, gives.dtype.type(0))
        if gives.dtype == bool:
            gives = gives.astype(np.uint32)
            one, zero = self.constant(gives[0] * 0 + 1), f"%null_{kind_of(gives)}"
            name = self.emit(kind_of(gives), "OpSelect", name, one, zero)
        gives = np.ascontiguousarray(gives)
        pointer, offset = self._member((~gives.view(f"u{gives.itemsize}")).view(gives.dtype))
        self.add(f"OpStore {pointer} {name}")
        where = (np.broadcast_to(where, gives.shape).T & self._active).T
        what = instruction if instruction.startswith("%") else f"{kind} {instruction}"
        self._checks.append(Check(what, operands, offset, gives, within, where, signed_zeros))

    def check_pair(self, instruction: str, *operands: Operand, gives: tuple[Array, Array]) -> None:
        """An instruction whose result is a structure of two members."""
        pair = self.emit("struct_{}_{}".format(*map(kind_of, gives)), instruction, *operands)
        for member, expected in enumerate(gives):
            name = f"%{instruction}_{member}_{next(self._numbers)}"
            self.add(f"{name} = OpCompositeExtract %{kind_of(expected)} {pair} {member}")
            self.check(name, *operands, gives=expected)

    @contextmanager
    def only(self, active: Array) -> Iterator[None]:
        """The block's instructions are in a branch that only these invocations take."""
        condition, taken, merge = self.value(active), self._new_id(), self._new_id()
        self.add(f"""
            OpSelectionMerge {merge} None
            OpBranchConditional {condition} {taken} {merge}
            {taken} = OpLabel
        """)
        outside = self._active, self._loaded.copy()
        self._active = self._active & active
        yield
        self._active, self._loaded = outside
        self.add(f"OpBranch {merge}\n{merge} = OpLabel")

    def run(self, device: Device, *resources: Array | Descriptor, **options: Any) -> list[Array]:
        """Dispatch and compare. `resources` are bindings 1 and up, and their arrays are returned.

        The shader gets a device of its own if it needs a feature that `device` has not enabled, so
        a case that makes Vulkan objects for it must name all of its features.
        """
        device.instance.require(*sorted(self.requirements))
        if self.requirements & device.instance.features - device.enabled:
            with Device(device.instance, *device.enabled, *self.requirements) as able:
                return self.run(able, *resources, **options)
        self.block("arrays", 0, *self._members)
        before = np.frombuffer(self._memory, np.uint8)
        memory, *rest = run(
            device, self.assemble(), before, *resources, groups=self.groups, **options
        )
        with np.errstate(all="ignore"):
            complaints = [text for check in self._checks if (text := check.complaint(memory))]
        expect.that(not complaints, "\n".join(complaints))
        return rest

    def block(self, name: str, binding: int, *members: str) -> None:
        """A storage buffer `%name` of type `%Name`. The members' offsets are the caller's."""
        self.add(f"""
            OpExtension "SPV_KHR_storage_buffer_storage_class"
            %{name.title()} = OpTypeStruct {" ".join(members)}
            %{name} = OpVariable %StorageBuffer_{name.title()} StorageBuffer
            OpDecorate %{name.title()} Block
        """)
        self._bind(name, binding)

    def resource(self, name: str, binding: int, kind: str) -> str:
        """An image or a sampler in a variable `%name`. Returns its loaded value."""
        self.add(f"%{name} = OpVariable %UniformConstant_{kind} UniformConstant")
        self._bind(name, binding)
        return self.emit(kind, f"OpLoad %{name}")

    def _bind(self, name: str, binding: int) -> None:
        self.add(f"OpDecorate %{name} DescriptorSet 0\nOpDecorate %{name} Binding {binding}")

    def elements(self, name: str, binding: int, kind: str, stride: int) -> None:
        """A storage buffer `%name` whose one member is a runtime array."""
        self.add(f"""
            %{name}_array = OpTypeRuntimeArray %{kind}
            OpDecorate %{name}_array ArrayStride {stride}
            OpMemberDecorate %{name.title()} 0 Offset 0
        """)
        self.block(name, binding, f"%{name}_array")
