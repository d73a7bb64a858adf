"""Atomics on buffers and workgroup memory: alone at the edges of their types, and contended."""

from collections.abc import Callable

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import (
    INVOCATIONS,
    Array,
    between,
    dtype_of,
    noise,
    ordinary,
    pairs,
    signed,
    unsigned,
    wrap,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device

RELAXED = "%u32_2 %u32_0"  # Among the workgroup, which is all that shares a location here.
PLACES = {"buffer": "Buffer", "workgroup": "Shared"}

# What an instruction leaves in memory, from what was there and its operand.
INTEGER: dict[str, Callable[[Array, Array], Array]] = {
    "OpAtomicIAdd": lambda old, x: signed(old) + signed(x),
    "OpAtomicISub": lambda old, x: signed(old) - signed(x),
    "OpAtomicSMin": lambda old, x: np.minimum(signed(old), signed(x)),
    "OpAtomicSMax": lambda old, x: np.maximum(signed(old), signed(x)),
    "OpAtomicUMin": lambda old, x: np.minimum(unsigned(old), unsigned(x)),
    "OpAtomicUMax": lambda old, x: np.maximum(unsigned(old), unsigned(x)),
    "OpAtomicAnd": np.bitwise_and,
    "OpAtomicOr": np.bitwise_or,
    "OpAtomicXor": np.bitwise_xor,
    "OpAtomicExchange": lambda old, x: x,
    "OpAtomicIIncrement": lambda old, x: signed(old) + 1,
    "OpAtomicIDecrement": lambda old, x: signed(old) - 1,
}
# By the end of the feature's name.
FLOAT: dict[str, dict[str, Callable[[Array, Array], Array]]] = {
    "s": {"OpAtomicExchange": lambda old, x: x},
    "Add": {"OpAtomicFAddEXT": np.add},
    "MinMax": {"OpAtomicFMinEXT": np.minimum, "OpAtomicFMaxEXT": np.maximum},
}


def _operands(instruction: str, x: Array) -> list[Array]:
    return [] if instruction.endswith("crement") else [x]


def _location(shader: Shader, kind: str, place: str, index: str = "%index") -> str:
    """An element of an array in binding 1, or of one in workgroup memory."""
    if kind in ("u64", "s64"):
        shader.capability("Int64Atomics")
        shader.requirements.add(f"shader{place}Int64Atomics")
    if place == "Buffer":
        shader.elements("cells", 1, kind, dtype_of(kind).itemsize)
        return shader.emit(f"StorageBuffer_{kind}", "OpAccessChain %cells %u32_0", index)
    shader.add(f"%cells = OpVariable %Workgroup_a{INVOCATIONS}{kind} Workgroup")
    return shader.emit(f"Workgroup_{kind}", "OpAccessChain %cells", index)


def _alone(shader: Shader, at: str, instruction: str, old: Array, new: Array, *x: Array) -> None:
    shader.add(f"OpAtomicStore {at} {RELAXED} {shader.value(old)}")
    semantics = ["%u32_0"] * (len(x) == 2)
    shader.check(instruction, at, RELAXED, *semantics, *x, gives=old)
    shader.check("OpAtomicLoad", at, RELAXED, f"; after {instruction}", gives=new)


def check_integers(shader: Shader, at: str, kind: str) -> Array:
    """Every integer atomic on a location of each invocation's own. Returns what is left there."""
    (old, x), offered = pairs(kind), noise(kind, 3)
    for instruction, function in INTEGER.items():
        new = wrap(function(old, x), old.dtype)
        _alone(shader, at, instruction, old, new, *_operands(instruction, x))
    new = np.where(old == x, offered, old)
    _alone(shader, at, "OpAtomicCompareExchange", old, new, offered, x)
    return new


def check_floats(shader: Shader, at: str, kind: str, feature: str) -> Array:
    old, x = map(ordinary, pairs(kind))
    if feature == "Add":
        old, x = (np.round(between(kind, -99, 99, seed)) / 4 for seed in (0, 1))
    if feature != "s":
        shader.capability(f"AtomicFloat{kind[1:]}{feature}EXT")
    for instruction, function in FLOAT[feature].items():
        _alone(shader, at, instruction, old, new := function(old, x), x)
    return new


@case(kind=("u32", "s32", "u64", "s64"), place=PLACES)
def integer(device: Device, kind: str, place: str) -> None:
    shader = Shader()
    check_integers(shader, _location(shader, kind, place), kind)
    shader.run(device, noise(kind))


@case(
    lambda kind, place, feature: [f"shader{place}Float{kind[1:]}Atomic{f}" for f in ("s", feature)],
    kind=("f16", "f32", "f64"),
    place=PLACES,
    feature={"exchange": "s", "add": "Add", "min_max": "MinMax"},
)
def floating_point(device: Device, kind: str, place: str, feature: str) -> None:
    shader = Shader()
    check_floats(shader, _location(shader, kind, place), kind, feature)
    shader.run(device, noise(kind))


def _has_an_order(start: int, end: int, steps: list[tuple[int, int]]) -> bool:
    """Whether the (old, new) steps can be put in one chain: an Eulerian path from start to end."""
    olds, news = zip(*steps, strict=True)
    reached = {start}
    while further := {new for old, new in steps if old in reached} - reached:
        reached |= further
    return reached >= set(olds) and sorted([*olds, end]) == sorted([*news, start])


@case(kind=("u32", "s64"), instruction={name[8:].lower(): name for name in INTEGER})
def contended(device: Device, kind: str, instruction: str) -> None:
    """Whatever order a driver takes, each old value is what the one before it left."""
    shader, x, start = Shader(), noise(kind), noise(kind, 1)[:5]
    cell, active = between("u32", 0, len(start), 2), between("u32", 0, 4, 3) > 0
    at = _location(shader, kind, "Buffer", shader.value(cell))
    shader.elements("seen", 2, kind, x.itemsize)
    with shader.only(active):
        old = shader.emit(kind, instruction, at, "%u32_1 %u32_0", *_operands(instruction, x))
        slot = shader.emit(f"StorageBuffer_{kind}", "OpAccessChain %seen %u32_0 %index")
        shader.add(f"OpStore {slot} {old}")
    end, seen = shader.run(device, start, x * 0)
    left = wrap(INTEGER[instruction](seen, x), x.dtype)
    for number in range(len(start)):
        steps = [*zip(*(v[active & (cell == number)].tolist() for v in (seen, left)), strict=True)]
        ordered = _has_an_order(int(start[number]), int(end[number]), steps)
        expect.that(ordered, f"no order of the invocations explains location {number}")
