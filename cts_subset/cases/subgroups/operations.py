"""Subgroup operations, with every invocation active and with some left out.

An invocation's place in the arrays follows from its subgroup's id and its own id there, so that the
references assume nothing about how a workgroup is divided.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import (
    INVOCATIONS,
    Array,
    between,
    dtype_of,
    noise,
    shape_of,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device, vk
from vkscope.cts_subset.verdicts import Skip

LOCAL_SIZE = 128  # A multiple of every subgroup size.
SUBGROUP = "%u32_3"
EACH = np.arange(INVOCATIONS, dtype=np.uint32)
KINDS = ("bool", "s8", "v2u16", "f16", "u32", "v3s32", "f32", "u64", "s64", "f64")
INDEX = f"""
    %group_id = OpLoad %v3u32 %WorkgroupId
    %group = OpCompositeExtract %u32 %group_id 0
    %subgroup = OpLoad %u32 %SubgroupId
    %size = OpLoad %u32 %SubgroupSize
    %lane = OpLoad %u32 %SubgroupLocalInvocationId
    %group_start = OpIMul %u32 %group %u32_{LOCAL_SIZE}
    %subgroup_start = OpIMul %u32 %subgroup %size
    %start = OpIAdd %u32 %group_start %subgroup_start
    %index = OpIAdd %u32 %start %lane
"""


def _per_invocation(flags: Array, like: Array) -> Array:
    return flags.reshape(-1, *[1] * (like.ndim - 1))


def _bits(flags: Array) -> Array:
    """A ballot from each invocation's row of flags."""
    padded = np.pad(flags, ((0, 0), (0, 128 - flags.shape[1])))
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint32)


@dataclass
class Subgroups:
    """A shader under construction, and the invocations that take part in it."""

    shader: Shader
    size: int
    active: Array

    @property
    def lane(self) -> Array:
        return EACH % np.uint32(self.size)

    def peers(self, values: Array) -> Array:
        """For each invocation, the values of its whole subgroup."""
        return values.reshape(-1, self.size, *values.shape[1:]).repeat(self.size, axis=0)

    def among(self, operation: str) -> Array:
        """For each invocation, which lanes a group operation takes in."""
        lanes, own = np.arange(self.size), self.lane[:, None]
        included: Array = {"InclusiveScan": lanes <= own, "ExclusiveScan": lanes < own}.get(
            operation, np.ones((INVOCATIONS, self.size), bool)
        )
        return included

    def check(self, name: str, *operands: Any, **expected: Any) -> None:
        self.shader.check(f"OpGroupNonUniform{name}", SUBGROUP, *operands, **expected)

    def moved(self, x: Array, source: Any) -> dict[str, Any]:
        """`x` from another lane, which is defined where that lane exists and is active."""
        source = np.broadcast_to(source, INVOCATIONS).astype(np.int64)
        at = EACH - self.lane + source % self.size
        defined = (source >= 0) & (source < self.size) & self.active[at]
        return {"gives": x[at], "defined": _per_invocation(defined, x)}

    @property
    def first(self) -> Array:
        return np.asarray(self.peers(self.active).argmax(1))


@contextmanager
def _subgroups(
    device: Device, *capabilities: str, kind: str = "u32", size: int | None = None
) -> Iterator[Subgroups]:
    """A branch that all of the first workgroup takes and fewer of each next one. Then it runs."""
    shader = Shader("spv1.5", LOCAL_SIZE, INDEX)
    shader.capability("GroupNonUniform", *capabilities)
    if not kind.endswith(("32", "bool", "f64")):
        shader.requirements.add("shaderSubgroupExtendedTypes")
    density = np.repeat([1, 0.8, 0.5, 0.15], LOCAL_SIZE)
    active = between("f32", 0, 0.99, seed=9) < density
    with shader.only(active):
        yield Subgroups(shader, size or device.properties["subgroupSize"], active)
    shader.run(device, subgroup_size=size)


def _values(kind: str) -> Array:
    return between(kind, -99, 99) if "f" in kind else noise(kind)


def _check_built_ins(groups: Subgroups) -> None:
    shader, lane, size = groups.shader, groups.lane, groups.size
    shader.check("OpLoad %SubgroupSize", gives=EACH * 0 + size)
    shader.check("OpLoad %NumSubgroups", gives=EACH * 0 + LOCAL_SIZE // size)
    shader.add(f"OpControlBarrier {SUBGROUP} {SUBGROUP} %u32_72")
    groups.check("Elect", gives=lane == groups.first)
    relations = {"Eq": np.equal, "Ge": np.greater_equal, "Gt": np.greater}
    for name, relation in (relations | {"Le": np.less_equal, "Lt": np.less}).items():
        mask = _bits(relation(np.arange(size), lane[:, None]))
        shader.check(f"OpLoad %Subgroup{name}Mask", gives=mask)


def _check_ballots(groups: Subgroups) -> None:
    flags = noise("bool", 1)
    groups.check("Ballot", flags, gives=_bits(groups.peers(flags & groups.active)))
    # The same in all of a subgroup, and with bits beyond its size that must not count.
    ballot = groups.peers(noise("v4u32"))[:, 0].copy()
    is_empty = ballot[:, 0] & (1 << min(groups.size, 32)) - 1 == 0
    ballot[is_empty, 0] |= 2  # An empty one has no first or last bit.
    bits = np.unpackbits(ballot.view(np.uint8), axis=1, bitorder="little")[:, : groups.size] > 0
    at = between("u32", 0, groups.size)
    groups.check("InverseBallot", ballot, gives=bits[EACH, groups.lane])
    groups.check("BallotBitExtract", ballot, at, gives=bits[EACH, at])
    for operation in "Reduce", "InclusiveScan", "ExclusiveScan":
        count = (bits & groups.among(operation)).sum(1, dtype=np.uint32)
        groups.check("BallotBitCount", operation, ballot, gives=count)
    for name, found in ("LSB", bits.argmax(1)), ("MSB", groups.size - 1 - bits[:, ::-1].argmax(1)):
        groups.check(f"BallotFind{name}", ballot, gives=found.astype(np.uint32))


@case()
def built_ins_and_ballots(device: Device) -> None:
    with _subgroups(device, "GroupNonUniformBallot") as groups:
        _check_built_ins(groups)
        _check_ballots(groups)


@case("subgroupSizeControl", size=(4, 8, 16, 32, 64, 128))
def required_size(device: Device, size: int) -> None:
    offers = device.properties
    if not (
        offers["minSubgroupSize"] <= size <= offers["maxSubgroupSize"]
        and offers["requiredSubgroupSizeStages"] & vk.VK_SHADER_STAGE_COMPUTE_BIT
        and size * offers["maxComputeWorkgroupSubgroups"] >= LOCAL_SIZE
    ):
        raise Skip(f"needs a required subgroup size of {size}")
    capabilities = "GroupNonUniformBallot", "GroupNonUniformArithmetic"
    with _subgroups(device, *capabilities, size=size) as groups:
        _check_built_ins(groups)
        _check_ballots(groups)
        _check_arithmetic(groups, "u32", ["Reduce", "InclusiveScan", "ExclusiveScan"])


def _votes(groups: Subgroups, kind: str) -> dict[str, tuple[Array, Array]]:
    """Each vote's operand and result, with few enough dissenters that it goes both ways."""
    absent, rare = ~groups.peers(groups.active), between("f32", 0, groups.size, 4) < 1
    x = groups.peers(_values(kind))[:, 0]
    x[rare] = np.roll(_values(kind), 1, axis=0)[rare]
    same = (groups.peers(x) == x[:, None]).reshape(INVOCATIONS, groups.size, -1).all(2)
    somebody = (groups.peers(rare) & ~absent).any(1)
    return {
        "Any": (rare, somebody),
        "All": (~rare, ~somebody),
        "AllEqual": (x, (same | absent).all(1)),
    }


@case(kind=KINDS)
def vote(device: Device, kind: str) -> None:
    with _subgroups(device, "GroupNonUniformVote", kind=kind) as groups:
        for name, (operand, result) in _votes(groups, kind).items():
            groups.check(name, operand, gives=result)


@case("subgroupBroadcastDynamicId", kind=KINDS)
def broadcast_and_shuffle(device: Device, kind: str) -> None:
    classes = (
        f"GroupNonUniform{name}" for name in ("Ballot", "Shuffle", "ShuffleRelative", "Quad")
    )
    with _subgroups(device, *classes, kind=kind) as groups:
        x, lane, size = _values(kind), groups.lane.astype(int), groups.size
        anywhere = between("u32", 0, size)
        uniform = groups.peers(anywhere)[:, 0]
        groups.check("BroadcastFirst", x, **groups.moved(x, groups.first))
        groups.check("Broadcast", x, uniform, **groups.moved(x, uniform))
        groups.check("Shuffle", x, anywhere, **groups.moved(x, anywhere))
        groups.check("ShuffleXor", x, uniform, **groups.moved(x, lane ^ uniform))
        groups.check("ShuffleUp", x, uniform, **groups.moved(x, lane - uniform))
        groups.check("ShuffleDown", x, uniform, **groups.moved(x, lane + uniform))
        if size >= 4:
            corner = uniform % 4
            groups.check("QuadBroadcast", x, corner, **groups.moved(x, lane // 4 * 4 + corner))
            for direction in range(3):
                groups.check(
                    "QuadSwap", x, f"%u32_{direction}", **groups.moved(x, lane ^ direction + 1)
                )


@case("shaderSubgroupRotateClustered", kind=("bool", "s8", "v3s32", "f64"))
def rotate(device: Device, kind: str) -> None:
    with _subgroups(device, "GroupNonUniformRotateKHR", kind=kind) as groups:
        x, lane, size = _values(kind), groups.lane, groups.size
        by = groups.peers(between("u32", 0, size))[:, 0]
        groups.check("RotateKHR", x, by, **groups.moved(x, (lane + by) % size))
        for cluster in {1, min(4, size), size}:
            source = lane // cluster * cluster + (lane + by) % cluster
            groups.check("RotateKHR", x, by, f"%u32_{cluster}", **groups.moved(x, source))


def _reductions(kind: str) -> dict[str, tuple[np.ufunc, Any, Array]]:
    """Each instruction's function, identity and operand, which no order of evaluation rounds."""
    x, dtype = _values(kind), dtype_of(kind)
    if kind == "bool":
        rare = between("f32", 0, 9) < 1
        return {
            "LogicalAnd": (np.logical_and, True, ~rare),
            "LogicalOr": (np.logical_or, False, rare),
            "LogicalXor": (np.logical_xor, False, x),
        }
    if dtype.kind == "f":
        factors = np.resize([2, -1, 0.5, 1, -1, 1, 1], shape_of(kind)).astype(dtype)
        return {
            "FAdd": (np.add, 0, np.round(x / 8)),
            "FMul": (np.multiply, 1, np.where(_per_invocation(EACH % 128 < 32, x), factors, -1)),
            "FMin": (np.minimum, np.inf, x),
            "FMax": (np.maximum, -np.inf, x),
        }
    rows: dict[str, tuple[np.ufunc, Any, Array]] = {
        "IAdd": (np.add, 0, x),
        "IMul": (np.multiply, 1, x | 1),
        "BitwiseAnd": (np.bitwise_and, ~dtype.type(0), x | noise(kind, 1) | noise(kind, 2)),
        "BitwiseOr": (np.bitwise_or, 0, x & noise(kind, 1) & noise(kind, 2)),
        "BitwiseXor": (np.bitwise_xor, 0, x),
    }
    for letter, code in ("S", "i"), ("U", "u"):
        read = x.view(f"{code}{dtype.itemsize}")
        rows[f"{letter}Min"] = np.minimum, np.iinfo(read.dtype).max, read
        rows[f"{letter}Max"] = np.maximum, np.iinfo(read.dtype).min, read
    return rows


def _check_arithmetic(groups: Subgroups, kind: str, operations: list[str | int]) -> None:
    """A number among the operations is a cluster's size."""
    operands: list[Array | str]
    for name, (function, identity, x) in _reductions(kind).items():
        for operation in operations:
            if isinstance(operation, int):
                included = np.arange(groups.size) // operation == groups.lane[:, None] // operation
                operands = ["ClusteredReduce", x, f"%u32_{operation}"]
            else:
                included, operands = groups.among(operation), [operation, x]
            included = (included & groups.peers(groups.active)).reshape(
                INVOCATIONS, -1, *[1] * (x.ndim - 1)
            )
            gives = function.reduce(groups.peers(x), 1, x.dtype, initial=identity, where=included)
            groups.check(name, *operands, gives=gives)


@case(kind=KINDS)
def arithmetic(device: Device, kind: str) -> None:
    with _subgroups(device, "GroupNonUniformArithmetic", kind=kind) as groups:
        _check_arithmetic(groups, kind, ["Reduce", "InclusiveScan", "ExclusiveScan"])


@case(kind=("bool", "s8", "f16", "u32", "f32", "s64"))
def clustered(device: Device, kind: str) -> None:
    with _subgroups(device, "GroupNonUniformClustered", kind=kind) as groups:
        _check_arithmetic(groups, kind, [1, min(4, groups.size), groups.size])
