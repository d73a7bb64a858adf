"""GLSL.std.450. Its instructions are registered as "GLSL.<name>", with their own operands."""

import math
from collections.abc import Callable
from functools import partial

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.ir.program import Value
from vkscope.runtime.compiler.ir.scalars import F16, F32, F64, I8, I16, I32, I64, Scalar
from vkscope.runtime.compiler.lowering import fragment
from vkscope.runtime.compiler.lowering.context import (
    Context,
    Scalars,
    componentwise,
    lowers,
    lowers_values,
)
from vkscope.runtime.compiler.lowering.conversions import join_bits, split_bits, widened
from vkscope.runtime.compiler.lowering.linear_algebra import determinant, dot, inverse, scale
from vkscope.runtime.compiler.spirv.instruction import Instruction

_subtract = componentwise(op.FSUB)


def _clamp(larger: op.Operation, smaller: op.Operation) -> Callable[..., Value]:
    return lambda build, x, low, high: build(smaller, build(larger, x, low), high)


_float_clamp, _signed_clamp = _clamp(op.FMAX, op.FMIN), _clamp(op.SMAX, op.SMIN)


def _with_bounds(clamp: Callable[..., Value], marker: op.Operation) -> Callable[..., Value]:
    """For bounds that the shader gives, which it may have crossed."""
    return lambda build, x, low, high: build(marker, clamp(build, x, low, high), low, high)


def _float_sign(build: Builder, x: Value) -> Value:
    """Zero for a NaN, which must give one of the signs."""
    positive, negative = build(op.LT, 0.0, x), build(op.LT, x, 0.0)
    sign = build(op.FSUB, *(build(op.UCONVERT, each, to=x.type) for each in (positive, negative)))
    return build(op.SELECT, build(op.EQ, x, 0.0), x, sign)


def _in_floats(compute: Callable[..., Value]) -> Callable[..., Value]:
    """Halves are rounded only at the end."""

    def any_width(build: Builder, *operands: Value) -> Value:
        result = compute(build, *[widened(build, each) for each in operands])
        return build(op.FCONVERT, result, to=operands[0].type)

    return any_width


def _mix(build: Builder, x: Value, y: Value, a: Value) -> Value:
    return build(op.FADD, build(op.FMUL, x, build(op.FSUB, 1.0, a)), build(op.FMUL, y, a))


def _smooth_step(build: Builder, low: Value, high: Value, x: Value) -> Value:
    ratio = build(op.FDIV, build(op.FSUB, x, low), build(op.FSUB, high, low))
    t = _float_clamp(build, ratio, 0.0, 1.0)
    step = build(op.FMUL, build(op.FMUL, t, t), build(op.FSUB, 3.0, build(op.FMUL, t, 2.0)))
    return build(op.STEPPED, step, low, high)


def _scaled_by(factor: float) -> Callable[[Builder, Value], Value]:
    return lambda build, x: build(op.FMUL, x, factor)


def _ldexp(build: Builder, x: Value, power: Value) -> Value:
    if power.type is I64:
        power = _signed_clamp(build, power, -(1 << 31), (1 << 31) - 1)
    power = build(op.SCONVERT, power, to=I32)
    return build(op.SCALED, build(op.LDEXP, x, power), power)


def _lowest_bit(build: Builder, x: Value) -> Value:
    return build(op.HIGHEST_BIT, build(op.AND, x, build(op.ISUB, 0, x)))


def _highest_signed_bit(build: Builder, x: Value) -> Value:
    return build(op.HIGHEST_BIT, build(op.XOR, x, build(op.SSHR, x, x.type.bits - 1)))


def _of_widened(function: Callable[..., Scalars]) -> Callable[..., Scalars]:
    """Halves are rounded once, at the end: their squares overflow, or lose bits as denormals."""

    def lower(build: Builder, *vectors: Scalars) -> Scalars:
        wide = ([widened(build, each) for each in vector] for vector in vectors)
        return [build(op.FCONVERT, each, to=vectors[0][0].type) for each in function(build, *wide)]

    return lower


def _length(build: Builder, x: Scalars) -> Value:
    return build(op.FABS, x[0]) if len(x) == 1 else build(op.SQRT, dot(build, x, x))


def _cross(build: Builder, a: Scalars, b: Scalars) -> Scalars:
    return [
        build(op.FSUB, build(op.FMUL, a[i], b[j]), build(op.FMUL, b[i], a[j]))
        for i, j in ((1, 2), (2, 0), (0, 1))
    ]


def _normalize(build: Builder, x: Scalars) -> Scalars:
    length = _length(build, x)
    return [build(op.FDIV, each, length) for each in x]


def _face_forward(build: Builder, normal: Scalars, incident: Scalars, ref: Scalars) -> Scalars:
    facing = build(op.LT, dot(build, ref, incident), 0.0)
    return [build(op.SELECT, facing, each, build(op.FNEG, each)) for each in normal]


def _reflect(build: Builder, incident: Scalars, normal: Scalars) -> Scalars:
    twice = build(op.FMUL, dot(build, normal, incident), 2.0)
    return _subtract(build, incident, scale(build, normal, twice))


def _refract(build: Builder, incident: Scalars, normal: Scalars, ratio: Scalars) -> Scalars:
    eta, cosine = build(op.FCONVERT, ratio[0], to=incident[0].type), dot(build, normal, incident)
    sine_squared = build(op.FSUB, 1.0, build(op.FMUL, cosine, cosine))
    k = build(op.FSUB, 1.0, build(op.FMUL, build(op.FMUL, eta, eta), sine_squared))
    bend = build(op.FADD, build(op.FMUL, eta, cosine), build(op.SQRT, k))
    bent = _subtract(build, scale(build, incident, eta), scale(build, normal, bend))
    reflected_wholly = build(op.LT, k, 0.0)
    return [build(op.SELECT, reflected_wholly, 0.0, each) for each in bent]


def _pack_normalized(piece: Scalar, signed: bool, build: Builder, vector: Scalars) -> Scalars:
    largest = float((1 << piece.bits - signed) - 1)
    clamped = [_float_clamp(build, each, -1.0 if signed else 0.0, 1.0) for each in vector]
    steps = [build(op.ROUND_EVEN, build(op.FMUL, each, largest)) for each in clamped]
    convert = op.F_TO_S if signed else op.F_TO_U
    return [join_bits(build, [build(convert, each, to=piece) for each in steps], I32)]


def _unpack_normalized(piece: Scalar, signed: bool, build: Builder, word: Scalars) -> Scalars:
    largest = float((1 << piece.bits - signed) - 1)
    convert = op.SCONVERT if signed else op.UCONVERT
    steps = [build(convert, each, to=F32) for each in split_bits(build, word[0], piece)]
    values = [build(op.FDIV, each, largest) for each in steps]
    return [build(op.FMAX, each, -1.0) for each in values] if signed else values


_COMPONENTWISE: dict[str, op.Operation | Callable[..., Value]] = {
    "Round": op.ROUND_EVEN,
    "RoundEven": op.ROUND_EVEN,
    "Trunc": op.TRUNC,
    "Floor": op.FLOOR,
    "Ceil": op.CEIL,
    "Fract": lambda build, x: build(op.FSUB, x, build(op.FLOOR, x)),
    "FAbs": op.FABS,
    "SAbs": op.SABS,
    "FSign": _float_sign,
    "SSign": lambda build, x: _signed_clamp(build, x, -1, 1),
    "Radians": _scaled_by(math.pi / 180),
    "Degrees": _scaled_by(180 / math.pi),
    "Sin": op.SIN,
    "Cos": op.COS,
    "Tan": op.TAN,
    "Asin": op.ASIN,
    "Acos": op.ACOS,
    "Atan": op.ATAN,
    "Sinh": op.SINH,
    "Cosh": op.COSH,
    "Tanh": op.TANH,
    "Asinh": op.ASINH,
    "Acosh": op.ACOSH,
    "Atanh": op.ATANH,
    "Atan2": op.ATAN2,
    "Pow": op.POW,
    "Exp": op.EXP,
    "Log": op.LOG,
    "Exp2": op.EXP2,
    "Log2": op.LOG2,
    "Sqrt": op.SQRT,
    "InverseSqrt": op.INVERSE_SQRT,
    "FMin": op.FMIN,
    "NMin": op.FMIN,
    "UMin": op.UMIN,
    "SMin": op.SMIN,
    "FMax": op.FMAX,
    "NMax": op.FMAX,
    "UMax": op.UMAX,
    "SMax": op.SMAX,
    "FClamp": _with_bounds(_float_clamp, op.CLAMPED),
    "NClamp": _with_bounds(_float_clamp, op.CLAMPED),
    "UClamp": _with_bounds(_clamp(op.UMAX, op.UMIN), op.CLAMPED),
    "SClamp": _with_bounds(_signed_clamp, op.SCLAMPED),
    "FMix": _in_floats(_mix),
    "Step": lambda build, edge, x: build(
        op.UCONVERT, build(op.NOT, build(op.LT, x, edge)), to=x.type
    ),
    "SmoothStep": _smooth_step,
    "Ldexp": _ldexp,
    "FindILsb": _lowest_bit,
    "FindSMsb": _highest_signed_bit,
    "FindUMsb": op.HIGHEST_BIT,
}
_WHOLE: dict[str, Callable[..., Scalars]] = {
    "Determinant": determinant,
    "MatrixInverse": inverse,
    "Length": _of_widened(lambda build, x: [_length(build, x)]),
    "Distance": _of_widened(lambda build, a, b: [_length(build, _subtract(build, a, b))]),
    "Cross": _cross,
    "Normalize": _of_widened(_normalize),
    "FaceForward": _face_forward,
    "Reflect": _reflect,
    "Refract": _refract,
    "PackSnorm4x8": partial(_pack_normalized, I8, True),
    "PackUnorm4x8": partial(_pack_normalized, I8, False),
    "PackSnorm2x16": partial(_pack_normalized, I16, True),
    "PackUnorm2x16": partial(_pack_normalized, I16, False),
    "UnpackSnorm4x8": partial(_unpack_normalized, I8, True),
    "UnpackUnorm4x8": partial(_unpack_normalized, I8, False),
    "UnpackSnorm2x16": partial(_unpack_normalized, I16, True),
    "UnpackUnorm2x16": partial(_unpack_normalized, I16, False),
    "PackHalf2x16": lambda build, vector: [
        join_bits(build, [build(op.FCONVERT, each, to=F16) for each in vector], I32)
    ],
    "UnpackHalf2x16": lambda build, word: [
        build(op.FCONVERT, each, to=F32) for each in split_bits(build, word[0], F16)
    ],
    "PackDouble2x32": lambda build, vector: [join_bits(build, vector, F64)],
    "UnpackDouble2x32": lambda build, double: split_bits(build, double[0], I32),
}
for _name, _compute in _COMPONENTWISE.items():
    lowers_values(f"GLSL.{_name}", componentwise(_compute))
for _name, _whole in _WHOLE.items():
    lowers_values(f"GLSL.{_name}", _whole)


_ALLOW_CONTRACT = 0x10000  # of FPFastMathMode


def _may_contract(context: Context, instruction: Instruction) -> bool:
    decorations = context.module.decorations.get(instruction.result_id, {})
    if "NoContraction" in decorations:
        return False
    if mode := decorations.get("FPFastMathMode"):
        return bool(mode[0] & _ALLOW_CONTRACT)
    return context.contracts_by_default


def _unless_changed(build: Builder, current: Value, rounded: Value, unrounded: Value) -> Value:
    """A tool that could change a half, and does not, must not change the outcome either."""
    if current is rounded:
        return unrounded
    is_same = build(op.EQ, *[build(op.BITCAST, each, to=I16) for each in (rounded, current)])
    return build(op.SELECT, is_same, unrounded, widened(build, current))


@lowers("GLSL.Fma")
def _multiply_add(context: Context, instruction: Instruction) -> Scalars:
    """Halves work as floats, and one `fma` that adds onto another's result takes it unrounded."""
    build, addend_id = context.builder, instruction.operands[2]
    operands = [context.scalars(each) for each in instruction.operands]
    a, b, c = ([widened(build, each) for each in vector] for vector in operands)
    contracts = _may_contract(context, instruction)
    if contracts and addend_id in context.unrounded:
        c = list(map(partial(_unless_changed, build), operands[2], *context.unrounded[addend_id]))
    sums = componentwise(op.FADD)(build, componentwise(op.FMUL)(build, a, b), c)
    results = [build(op.FCONVERT, each, to=operands[0][0].type) for each in sums]
    if contracts and results[0].type is F16:
        context.unrounded[instruction.result_id] = results, sums
    return results


def _modf(build: Builder, x: Value, _: Scalar) -> tuple[Value, Value]:
    whole = build(op.TRUNC, x)
    fraction = build(op.SELECT, build(op.EQ, x, whole), 0.0, build(op.FSUB, x, whole))
    return build(op.COPY_SIGN, fraction, x), whole


def _frexp(build: Builder, x: Value, to: Scalar) -> tuple[Value, Value]:
    return build(op.SIGNIFICAND, x), build(op.SCONVERT, build(op.EXPONENT, x), to=to)


@lowers("GLSL.Modf", "GLSL.ModfStruct", "GLSL.Frexp", "GLSL.FrexpStruct")
def _decompose(context: Context, instruction: Instruction) -> Scalars:
    split = _modf if "Modf" in instruction.opname else _frexp
    returns_both = instruction.opname.endswith("Struct")
    pointer = None if returns_both else context.pointer(instruction.operands[1])
    to = (pointer.pointee if pointer else context.type(instruction.type_id)).scalars[-1]
    pairs = [split(context.builder, x, to) for x in context.scalars(instruction.operands[0])]
    first, second = zip(*pairs, strict=True)
    if pointer is None:
        return first + second
    fragment.store(context, instruction.operands[1], second)
    return first
