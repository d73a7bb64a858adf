"""Floating-point instructions whose result is exact or correctly rounded."""

import operator

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import (
    FLOATS,
    Array,
    between,
    denormal,
    kind_of,
    ordinary,
    pairs,
    width,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.cases.spirv_assembly.integer import ORDERINGS
from vkscope.cts_subset.cases.waivers import Defect
from vkscope.cts_subset.harness import Device

KINDS = (*FLOATS, "v3f32")
DENORMALS = {"any_denormals": (), "preserved_denormals": ("DenormPreserve",)}


def _special(kind: str, modes: tuple[str, ...]) -> tuple[Shader, Array, Array]:
    """A shader that must respect infinities, NaNs and signed zeros, and operands that have them."""
    shader, (x, y) = Shader(), pairs(kind)
    shader.float_controls(width(x), "SignedZeroInfNanPreserve", "RoundingModeRTE", *modes)
    if not modes:
        x[denormal(x)], y[denormal(y)] = 3, 7
    return shader, x, y


@case(kind=KINDS, modes=DENORMALS)
@np.errstate(all="ignore")
def arithmetic(device: Device, kind: str, modes: tuple[str, ...]) -> None:
    shader, x, y = _special(kind, modes)
    shader.check("OpFNegate", x, gives=-x, signed_zeros=True)
    for name, function in {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul}.items():
        exact = function(x.astype(np.longdouble), y)
        kept = bool(modes) | (exact == 0) | ~(abs(exact) < np.finfo(x.dtype).tiny)
        shader.check(f"OpF{name}", x, y, gives=function(x, y), where=kept, signed_zeros=True)
    special = ((x == 0) | (y == 0) | ~np.isfinite(x)) & ~denormal(x) & ~denormal(y)
    in_range = ~(abs(y) > 1 / np.finfo(x.dtype).tiny)
    shader.check("OpFDiv", x, y, gives=x / y, where=special & in_range, signed_zeros=True)

    product = shader.emit(kind, "OpFMul", a := between(kind, 1, 2), a)
    difference = shader.emit(kind, "OpFSub", product, rounded := a * a)
    shader.add(f"OpDecorate {product} NoContraction\nOpDecorate {difference} NoContraction")
    shader.check(difference, "NoContraction", a, gives=rounded * 0)
    shader.run(device)


@case(kind=KINDS, modes=DENORMALS)
def comparison(device: Device, kind: str, modes: tuple[str, ...]) -> None:
    shader, x, y = _special(kind, modes)
    unordered = np.isnan(x) | np.isnan(y)
    for name, function in (ORDERINGS | {"Equal": operator.eq, "NotEqual": operator.ne}).items():
        shader.check(f"OpFOrd{name}", x, y, gives=function(x, y) & ~unordered)
        shader.check(f"OpFUnord{name}", x, y, gives=function(x, y) | unordered)
    shader.check("OpIsNan", x, gives=np.isnan(x))
    shader.check("OpIsInf", x, gives=np.isinf(x))
    shader.run(device)


@case(kind=KINDS, modes=DENORMALS)
def selection(device: Device, kind: str, modes: tuple[str, ...]) -> None:
    shader, x, y = _special(kind, modes)
    low, high, z = np.fmin(x, y), np.fmax(x, y), np.roll(x, 5, axis=0)
    numbers = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    for prefix, where in ("F", numbers), ("N", True):
        shader.check(f"{prefix}Min", x, y, gives=low, where=where)
        shader.check(f"{prefix}Max", x, y, gives=high, where=where)
        clamped = np.fmin(np.fmax(z, low), high)
        shader.check(f"{prefix}Clamp", z, low, high, gives=clamped, where=where)
    shader.check("FAbs", x, gives=abs(x), where=numbers)
    shader.check("FSign", x, gives=np.sign(x), where=numbers)
    plain = numbers & ~denormal(x) & ~denormal(y)
    shader.check("Step", x, y, gives=(y >= x).astype(x.dtype), where=plain)
    shader.run(device)


@case(kind=KINDS)
def rounding(device: Device, kind: str) -> None:
    shader, x = Shader(), ordinary(pairs(kind)[0])
    x[:64] = np.round(between(kind, -9, 9)[:64] * 2) / 2
    # The largest values that have a fraction, and the largest below a half.
    half = x.dtype.type(0.5)
    x[64], x[65] = 2 ** np.finfo(x.dtype).nmant - 0.5, -np.nextafter(half, 0 * half)
    whole = np.trunc(x)
    tie = abs(x - whole) == 0.5
    sound = ~(tie & (kind == "f64") & Defect.DOUBLE_ROUNDING.affects(device))
    shader.check("Trunc", x, gives=whole, where=sound)
    shader.check("Floor", x, gives=np.floor(x))
    shader.check("Ceil", x, gives=np.ceil(x))
    shader.check("RoundEven", x, gives=np.rint(x), where=sound)
    shader.check("Round", x, gives=np.rint(x), within=tie)
    shader.check("Fract", x, gives=x - np.floor(x), within=(x < 0) * np.finfo(x.dtype).epsneg)

    fraction, exponent = np.frexp(x)
    for name, first, second in ("Modf", x - whole, whole), ("Frexp", fraction, exponent):
        shader.check_pair(f"{name}Struct", x, gives=(first, second))
        variable = shader.emit(f"Function_{kind_of(second)}", "OpVariable Function")
        shader.check(name, x, variable, gives=first)
        shader.check("OpLoad", variable, gives=second)
    shader.check("Ldexp", fraction, exponent, gives=x)
    shader.run(device)


@case(kind=KINDS)
def remainder(device: Device, kind: str) -> None:
    """Quotients stay well clear of whole numbers, where the allowed error is the whole divisor."""
    shader = Shader()
    y = np.floor(between(kind, -5, 5)) * 2 + 1
    x = y * (np.floor(between(kind, -9, 9, 1)) + np.floor(between(kind, 1, 3.9, 2)) / 4)
    within = 2 * np.spacing(abs(x) + abs(y))
    shader.check("OpFRem", x, y, gives=np.fmod(x, y), within=within)
    shader.check("OpFMod", x, y, gives=np.mod(x, y), within=within)
    shader.run(device)
