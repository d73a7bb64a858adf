"""Seeded operands at the edges of their types, and exact integer arithmetic to judge results by.

An array has one entry for each invocation, so (n,) is a scalar, (n, 3) a vector and (n, 2, 3) a
matrix of two columns. Types go by their names in `assembly`: `u8`, `v3f32`, `m2v3f16`.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

INVOCATIONS = 512
INTEGERS = ("u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64")
FLOATS = ("f16", "f32", "f64")


def dtype_of(kind: str) -> np.dtype[Any]:
    letter, bits = re.findall(r"([usf])(\d+)$", kind.replace("bool", "u8"))[0]
    dtype: np.dtype[Any] = np.dtype(f"{letter.replace('s', 'i')}{int(bits) // 8}")
    return np.dtype(bool) if kind.endswith("bool") else dtype


def shape_of(kind: str) -> tuple[int, ...]:
    return (INVOCATIONS, *map(int, re.findall(r"[mv](\d)", kind)))


def kind_of(values: Array) -> str:
    scalar = f"{values.dtype.kind.replace('i', 's')}{width(values)}".replace("b8", "bool")
    return ["{0}", "v{1}{0}", "m{1}v{2}{0}"][values.ndim - 1].format(scalar, *values.shape[1:])


def width(values: Array) -> int:
    return values.itemsize * 8


def everywhere(value: Any) -> Array:
    """The same for each invocation."""
    return np.array([value] * INVOCATIONS)


def noise(kind: str, seed: int = 0) -> Array:
    """Any bits at all."""
    if kind.endswith("bool"):
        return between(kind, 0, 2, seed)
    dtype, shape = dtype_of(kind), shape_of(kind)
    data = np.random.default_rng(seed).bytes(int(np.prod(shape)) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape).copy()


def between(kind: str, low: float, high: float, seed: int = 0) -> Array:
    """From `low` up to `high`, which integers do not reach."""
    values = np.random.default_rng(seed).uniform(low, high, shape_of(kind))
    dtype = dtype_of(kind)
    return (values if dtype.kind == "f" else np.floor(values)).astype(dtype)


def _edges(dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, 0.5, 1, 2.5, 1 + info.eps, info.smallest_subnormal, info.tiny, info.max, np.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    top, middle = 2 ** (dtype.itemsize * 8 - 1), 2 ** (dtype.itemsize * 4)
    numbers = [0, 1, 2, 3, 7, middle - 1, middle, top // 2, top - 2, top - 1]
    return wrap(np.array([*numbers, *(~number for number in numbers)], object), dtype)


def pairs(kind: str) -> tuple[Array, Array]:
    """Every edge against every edge, and then ordinary values."""
    edges, (_, *components) = _edges(dtype_of(kind)), shape_of(kind)
    made = []
    for seed, crossed in enumerate(np.meshgrid(edges, edges)):
        values = between(kind, -40, 40, seed) if edges.dtype.kind == "f" else noise(kind, seed)
        columns = values.reshape(INVOCATIONS, -1)
        for component in range(int(np.prod(components))):
            columns[: crossed.size, component] = np.roll(crossed.ravel(), 47 * component)
        made.append(values)
    return made[0], made[1]


def unsigned(values: Array) -> Array:
    """The same bits as Python's integers, which never overflow."""
    return values.view(f"u{values.itemsize}").astype(object)


def signed(values: Array) -> Array:
    return values.view(f"i{values.itemsize}").astype(object)


def wrap(exact: Any, dtype: DTypeLike) -> Array:
    """The low bits of exact integers."""
    size = np.dtype(dtype).itemsize
    return np.asarray(np.asarray(exact, object) % 256**size).astype(f"u{size}").view(dtype)


def denormal(values: Array) -> Array:
    return np.asarray((values != 0) & (abs(values) < np.finfo(values.dtype).tiny))


def ordinary(values: Array) -> Array:
    """With 1.5 for what a driver may mistreat by default: infinities, NaNs and denormals."""
    return np.where(np.isfinite(values) & ~denormal(values), values, values.dtype.type(1.5))
