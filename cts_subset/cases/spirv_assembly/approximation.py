"""Floating-point instructions that the specification allows an error, each held to its own."""

from collections.abc import Callable

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import FLOATS, INVOCATIONS, Array, between, dtype_of
from vkscope.cts_subset.cases.precision import (
    Bound,
    approximate,
    arctangent,
    dot,
    exp,
    inverse_root,
    log,
    root,
    sine,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Device

Row = tuple[Callable[..., Bound], *tuple[tuple[float, float], ...]]

ANY, POSITIVE, TURN, UNIT = (-9.0, 9.0), (0.001, 100.0), (-3.14, 3.14), (-1.0, 1.0)


def _smooth_step(low: Bound, high: Bound, x: Bound) -> Bound:
    t = ((x - low) / (high - low)).apply(np.clip, 0, 1)
    return t * t * (t * -2 + 3)


def _refract(incident: Bound, normal: Bound, ratio: Bound) -> Bound:
    cosine, ratio = dot(normal, incident)[:, None], ratio[:, None]
    k = -(ratio * ratio * (-(cosine * cosine) + 1)) + 1
    bent = ratio * incident - (ratio * cosine + root(k)) * normal
    reflected = k.value + k.error < 0
    return Bound(np.where(reflected, 0, bent.value), np.where(reflected, 0, bent.error), k.dtype)


def _face_forward(normal: Bound, incident: Bound, reference: Bound) -> Bound:
    return normal * -dot(reference, incident).apply(np.sign)[:, None]


def _cross(x: Bound, y: Bound) -> Bound:
    return x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - y[:, [1, 2, 0]] * x[:, [2, 0, 1]]


# An instruction's formula, and the range of each operand.
ALGEBRAIC: dict[str, Row] = {
    "OpFDiv": (lambda x, y: x / y, ANY, ANY),
    "Sqrt": (root, POSITIVE),
    "InverseSqrt": (inverse_root, POSITIVE),
    "Fma": (lambda x, y, z: x * y + z, ANY, ANY, ANY),
    "FMix": (lambda x, y, a: x - x * a + y * a, ANY, ANY, (0, 1)),
    "SmoothStep": (_smooth_step, (-6, -1), (1, 6), ANY),
}
TRANSCENDENTAL: dict[str, Row] = {
    "Radians": (lambda x: x * x.apply(lambda _: _ * 0 + np.pi / 180), (-720, 720)),
    "Degrees": (lambda x: x * x.apply(lambda _: _ * 0 + 180 / np.pi), ANY),
    "Sin": (sine, TURN),
    "Cos": (lambda x: sine(x, np.cos), TURN),
    "Tan": (lambda x: sine(x) / sine(x, np.cos), (-1.5, 1.5)),
    "Asin": (lambda x: arctangent(x, root(-(x * x) + 1)), UNIT),
    "Acos": (lambda x: arctangent(root(-(x * x) + 1), x), UNIT),
    "Atan": (arctangent, ANY),
    "Atan2": (arctangent, ANY, ANY),
    "Sinh": (lambda x: (exp(x) - exp(-x)) * 0.5, ANY),
    "Cosh": (lambda x: (exp(x) + exp(-x)) * 0.5, ANY),
    "Tanh": (lambda x: (exp(x) - exp(-x)) / (exp(x) + exp(-x)), ANY),
    "Asinh": (lambda x: log(x + root(x * x + 1)), ANY),
    "Acosh": (lambda x: log(x + root(x * x - 1)), (1, 100)),
    "Atanh": (lambda x: log((x + 1) / (-x + 1)) * 0.5, (-0.99, 0.99)),
    "Exp": (exp, ANY),
    "Exp2": (lambda x: exp(x, np.exp2), (-14, 15)),
    "Log": (log, POSITIVE),
    "Log2": (lambda x: log(x, np.log2), POSITIVE),
    "Pow": (lambda x, y: exp(y * log(x, np.log2), np.exp2), (0.1, 9), (-3, 3)),
}
GEOMETRIC: dict[str, Row] = {
    "Length": (lambda x: root(dot(x, x)), ANY),
    "Distance": (lambda x, y: root(dot(x - y, x - y)), ANY, ANY),
    "Normalize": (lambda x: x * inverse_root(dot(x, x))[:, None], ANY),
    "FaceForward": (_face_forward, ANY, ANY, ANY),
    "Reflect": (lambda x, y: x - dot(y, x)[:, None] * y * 2, ANY, UNIT),
    "OpDot": (dot, ANY, ANY),
}


def _spread(kind: str, low: float, high: float, seed: int) -> Array:
    """Across the range, with its ends, its middle and a stretch of values close to its middle."""
    values, middle = between(kind, low, high, seed), (low + high) / 2
    values[:64] = middle + (values[:64] - middle) / 128
    values[seed * 3 :][:3].T[...] = low, middle, high
    return values


def _check(shader: Shader, kind: str, rows: dict[str, Row]) -> None:
    for instruction, (formula, *ranges) in rows.items():
        operands = (_spread(kind, *span, seed) for seed, span in enumerate(ranges))
        approximate(shader, instruction, formula, *operands)


@case(kind=(*FLOATS, "v4f32"))
def algebraic(device: Device, kind: str) -> None:
    _check(shader := Shader(), kind, ALGEBRAIC)
    zero = between(kind, 0, 0)
    shader.check("Sqrt", zero, gives=zero)
    shader.run(device)


@case(kind=("f16", "f32", "v2f32"))
def transcendental(device: Device, kind: str) -> None:
    _check(shader := Shader(), kind, TRANSCENDENTAL)
    shader.run(device)


@case(kind=("v2f16", "v3f16", "v2f32", "v3f32", "v4f32", "v3f64"))
def geometric(device: Device, kind: str) -> None:
    _check(shader := Shader(), kind, GEOMETRIC)
    x, y, scale = between(kind, -1, 1), between(kind, -1, 1, 1), between(kind[2:], 0.5, 2, 2)
    approximate(shader, "Refract", _refract, x, y, scale)
    approximate(shader, "OpVectorTimesScalar", lambda v, s: v * s[:, None], x, scale)
    approximate(shader, "Length", lambda s: root(s * s), -scale)
    approximate(shader, "Normalize", lambda s: s * inverse_root(s * s), -scale)
    if kind.startswith("v3"):
        approximate(shader, "Cross", _cross, x, y)
    shader.run(device)


@case(shape=[(2, 2, "f16"), (2, 3, "f32"), (4, 2, "f32"), (3, 4, "f32"), (3, 2, "f64")])
def matrix_products(device: Device, shape: tuple[int, int, str]) -> None:
    columns, rows, scalar = shape
    kinds = f"m{columns}v{rows}", f"m2v{columns}", f"v{columns}", f"v{rows}", ""
    matrix, right, across, down, scale = (
        between(kind + scalar, *ANY, seed) for seed, kind in enumerate(kinds)
    )
    shader = Shader()
    shader.check("OpTranspose", matrix, gives=matrix.transpose(0, 2, 1))
    products: dict[str, tuple[Callable[..., Bound], Array, Array]] = {
        "OpMatrixTimesScalar": (lambda m, s: m * s[:, None, None], matrix, scale),
        "OpMatrixTimesVector": (lambda m, v: (m * v[:, :, None]).sum(1), matrix, across),
        "OpVectorTimesMatrix": (lambda v, m: (m * v[:, None]).sum(2), down, matrix),
        "OpMatrixTimesMatrix": (lambda m, n: (m[:, None] * n[..., None]).sum(2), matrix, right),
        "OpOuterProduct": (lambda u, v: u[:, None] * v[:, :, None], down, across),
    }
    for instruction, (formula, *operands) in products.items():
        approximate(shader, instruction, formula, *operands)
    shader.run(device)


@case(shape=[(2, "f16"), (2, "f32"), (3, "f32"), (4, "f32"), (3, "f64")])
def matrix_inverse(device: Device, shape: tuple[int, str]) -> None:
    """Small whole numbers and a determinant that is a power of two leave nothing to round."""
    size, scalar = shape
    random, dtype = np.random.default_rng(0), dtype_of(scalar)
    lower, upper = random.integers(-2, 3, (2, INVOCATIONS, size, size))
    diagonal = random.choice([-2, -1, 1, 2], (INVOCATIONS, size))
    identity = np.eye(size)
    exact = (np.tril(lower, -1) + identity) @ (np.triu(upper, 1) + identity * diagonal[:, None])
    shader, matrix, inverse = Shader(), exact.astype(dtype), np.linalg.inv(exact)
    shader.check("Determinant", matrix, gives=diagonal.prod(1).astype(dtype))
    within = (1 + abs(inverse)) * 4 * np.finfo(np.float16 if scalar == "f16" else np.float32).eps
    shader.check("MatrixInverse", matrix, gives=inverse.astype(dtype), within=within)
    shader.run(device)
