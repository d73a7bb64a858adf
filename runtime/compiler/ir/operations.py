"""One row for each operation of the IR: its types, its value, and when that is undefined."""

import enum
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.ir import elementary, routines
from vkscope.runtime.compiler.ir import evaluation as ev
from vkscope.runtime.compiler.ir import undefined as when
from vkscope.runtime.compiler.ir.formulas import Formula
from vkscope.runtime.compiler.ir.scalars import BOOL, I32, Lanewise, Scalar
from vkscope.runtime.compiler.ir.undefined import Undefined


class Effect(enum.Enum):
    PURE = enum.auto()  # may be folded, merged, moved and speculated
    READS = enum.auto()  # depends on memory or on which lanes are active; may be dropped if unused
    WRITES = enum.auto()
    CONTROL = enum.auto()


class Propagation(enum.Enum):
    """How an undefined operand reaches the result."""

    COMPUTES = enum.auto()
    COPIES = enum.auto()
    CHOOSES = enum.auto()  # only from the condition and the operand that it picks
    UNLESS_ZERO = enum.auto()  # computes, unless the other operand is a defined zero
    UNLESS_ONES = enum.auto()  # or all ones


# The result's type, given the operands' and a conversion's target; None if they do not fit.
Signature = Callable[[Sequence[Scalar], Scalar | None], Scalar | None]


def _alike(kinds: str, count: int, result: Scalar | None = None) -> Signature:
    """`count` operands of one type, whose NumPy kind is among `kinds`."""

    def signature(types: Sequence[Scalar], _: Scalar | None) -> Scalar | None:
        first = types[0]
        fits = (
            len(types) == count
            and first is types[-1] is types[count // 2]
            and first.dtype.kind in kinds
        )
        return result or first if fits else None

    return signature


def _conversion(source: str, target: str) -> Signature:
    def signature(types: Sequence[Scalar], to: Scalar | None) -> Scalar | None:
        return to if to and types[0].dtype.kind in source and to.dtype.kind in target else None

    return signature


def _same_size(types: Sequence[Scalar], to: Scalar | None) -> Scalar | None:
    return to if to and BOOL not in (to, types[0]) and to.size == types[0].size else None


def _choice(types: Sequence[Scalar], _: Scalar | None) -> Scalar | None:
    return types[1] if types[0] is BOOL and types[1] is types[2] else None


def _words(types: Sequence[Scalar], _: Scalar | None) -> Scalar | None:
    return I32 if list(types) == [I32, I32] else None


def _scaling(types: Sequence[Scalar], _: Scalar | None) -> Scalar | None:
    return types[0] if types[0].is_float and types[1] is I32 else None


def _field(types: Sequence[Scalar], _: Scalar | None) -> Scalar | None:
    return types[0] if types[0].is_integer and list(types[1:]) == [I32, I32] else None


@dataclass(frozen=True, eq=False, repr=False)
class Operation:
    name: str
    signature: Signature | None = None
    evaluate: ev.Evaluate | None = None
    undefined: tuple[Undefined, ...] = ()  # the first that holds is the cause
    propagation: Propagation = Propagation.COMPUTES
    effect: Effect = Effect.PURE
    converts: bool = False  # `evaluate` takes the result's dtype first
    commutes: bool = False
    cheap: bool = True  # worth computing for lanes that do not need it, to save a branch
    formula: Formula | None = None  # in terms of other operations, for every engine to follow
    keeps_nans: bool = False  # passes a NaN's payload on; see `nans`
    only_marks: bool = False  # is its first operand, and exists for its undefined cases

    @property
    def computes_nans(self) -> bool:
        return self.signature is not None and not self.keeps_nans

    def fold(self, result: Scalar, constants: Sequence[Lanewise]) -> Lanewise:
        content = self.evaluator(result)(*constants)
        return ev.canonical_nan(content) if result.is_float and self.computes_nans else content

    def evaluator(self, result: Scalar) -> ev.Evaluate:
        assert self.evaluate
        return partial(self.evaluate, result.dtype) if self.converts else self.evaluate

    def __repr__(self) -> str:
        return self.name


def named(name: str) -> Operation:
    """How a `Number` refers to operations."""
    operation: Operation = globals()[name.upper()]
    return operation


def _elementary(
    name: str, signature: Signature, formula: Formula, *undefined: Undefined
) -> Operation:
    formula = elementary.widened(formula)
    evaluate = routines.evaluator(formula, lambda name, result: named(name).evaluator(result))
    return Operation(name, signature, evaluate, undefined, cheap=False, formula=formula)


def _marker(name: str, signature: Signature, undefined: Undefined) -> Operation:
    return Operation(name, signature, lambda value, *_: value, (undefined,), only_marks=True)


integer_unary, integer_binary = _alike("u", 1), _alike("u", 2)
float_unary, float_binary = _alike("f", 1), _alike("f", 2)
bitwise_binary = _alike("ub", 2)
equality, ordering = _alike("ubf", 2, BOOL), _alike("uf", 2, BOOL)
signed_ordering = _alike("u", 2, BOOL)
_commutative = partial(Operation, commutes=True)
_costly = partial(Operation, cheap=False)
_converting = partial(Operation, converts=True)
_moving = partial(Operation, keeps_nans=True)
_UNSIGNED_DIVISION = (when.DIVISION_BY_ZERO,)
_SIGNED_DIVISION = (when.DIVISION_BY_ZERO, when.DIVISION_OVERFLOW)
_SIGNED_REMAINDER = (*_SIGNED_DIVISION, when.NEGATIVE_REMAINDER)
_SHIFT = (when.OVERSIZED_SHIFT,)

IADD = _commutative("iadd", integer_binary, operator.add)
ISUB = Operation("isub", integer_binary, operator.sub)
IMUL = _commutative("imul", integer_binary, operator.mul, propagation=Propagation.UNLESS_ZERO)
UDIV = _costly("udiv", integer_binary, operator.floordiv, _UNSIGNED_DIVISION)
UREM = _costly("urem", integer_binary, ev.unsigned_remainder, _UNSIGNED_DIVISION)
SDIV = _costly("sdiv", integer_binary, ev.divide_toward_zero, _SIGNED_DIVISION)
SREM = _costly("srem", integer_binary, ev.signed_remainder, _SIGNED_REMAINDER)
SMOD = _costly("smod", integer_binary, ev.signed_modulo, _SIGNED_REMAINDER)
SABS = Operation("sabs", integer_unary, ev.signed_absolute)
UMIN = _commutative("umin", integer_binary, ev.minimum)
UMAX = _commutative("umax", integer_binary, ev.maximum)
SMIN = _commutative("smin", integer_binary, ev.choosing_signed(ev.minimum))
SMAX = _commutative("smax", integer_binary, ev.choosing_signed(ev.maximum))

AND = _commutative("and", bitwise_binary, operator.and_, propagation=Propagation.UNLESS_ZERO)
OR = _commutative("or", bitwise_binary, operator.or_, propagation=Propagation.UNLESS_ONES)
XOR = _commutative("xor", bitwise_binary, operator.xor)
NOT = Operation("not", _alike("ub", 1), operator.invert)
SHL = Operation("shl", integer_binary, ev.shift_left, _SHIFT)
USHR = Operation("ushr", integer_binary, ev.shift_right, _SHIFT)
SSHR = Operation("sshr", integer_binary, ev.on_signed(ev.shift_right), _SHIFT)
BIT_COUNT = _costly("bit_count", integer_unary, ev.count_bits)
BIT_REVERSE = _costly("bit_reverse", integer_unary, ev.reverse_bits)
HIGHEST_BIT = _costly("highest_bit", integer_unary, ev.highest_bit)
# Of the four bytes in each of two words.
_dot = partial(Operation, signature=_words, propagation=Propagation.UNLESS_ZERO)
SDOT = _dot("sdot", evaluate=ev.dot_of_bytes(first_is_signed=True, last_is_signed=True))
UDOT = _dot("udot", evaluate=ev.dot_of_bytes(first_is_signed=False, last_is_signed=False))
SUDOT = _dot("sudot", evaluate=ev.dot_of_bytes(first_is_signed=True, last_is_signed=False))

# On floats, NE is the only comparison that holds for a NaN. On integers LT and LE are unsigned.
EQ = _commutative("eq", equality, operator.eq)
NE = _commutative("ne", equality, operator.ne)
LT = Operation("lt", ordering, operator.lt)
LE = Operation("le", ordering, operator.le)
SLT = Operation("slt", signed_ordering, ev.comparing_signed(operator.lt))
SLE = Operation("sle", signed_ordering, ev.comparing_signed(operator.le))
SELECT = _moving("select", _choice, ev.select, propagation=Propagation.CHOOSES)

FADD = _commutative("fadd", float_binary, operator.add)
FSUB = Operation("fsub", float_binary, operator.sub)
FMUL = _commutative("fmul", float_binary, operator.mul)
FDIV = Operation("fdiv", float_binary, operator.truediv)
FREM = _costly("frem", float_binary, np.fmod, (when.REMAINDER_BY_ZERO,))
FMOD = _costly("fmod", float_binary, np.remainder, (when.REMAINDER_BY_ZERO,))
FNEG = _moving("fneg", float_unary, operator.neg)
FABS = _moving("fabs", float_unary, abs)
# A NaN gives way to the other operand, and -0 is below +0.
FMIN = _commutative("fmin", float_binary, ev.float_minimum)
FMAX = _commutative("fmax", float_binary, ev.float_maximum)
CANONICAL_NAN = Operation("canonical_nan", float_unary, ev.canonical_nan)  # a number is unchanged
COPY_SIGN = _moving("copy_sign", float_binary, np.copysign)
FLOOR = Operation("floor", float_unary, np.floor)
CEIL = Operation("ceil", float_unary, np.ceil)
TRUNC = Operation("trunc", float_unary, np.trunc)
ROUND_EVEN = Operation("round_even", float_unary, np.rint)
SIGNIFICAND = _costly("significand", float_unary, ev.significand)
EXPONENT = _costly("exponent", _alike("f", 1, I32), ev.exponent)
LDEXP = _costly("ldexp", _scaling, ev.scale_by_power_of_two)

SQRT = _costly("sqrt", float_unary, np.sqrt, (when.NEGATIVE_ROOT,))
INVERSE_SQRT = _elementary(
    "inverse_sqrt", float_unary, elementary.inverse_sqrt, when.INVERSE_ROOT_DOMAIN
)
EXP = _elementary("exp", float_unary, elementary.exp)
EXP2 = _elementary("exp2", float_unary, elementary.exp2)
LOG = _elementary("log", float_unary, elementary.log, when.LOGARITHM_DOMAIN)
LOG2 = _elementary("log2", float_unary, elementary.log2, when.LOGARITHM_DOMAIN)
POW = _elementary("pow", float_binary, elementary.power, when.POWER_DOMAIN)
SIN = _elementary("sin", float_unary, elementary.sin)
COS = _elementary("cos", float_unary, elementary.cos)
TAN = _elementary("tan", float_unary, elementary.tan)
ASIN = _elementary("asin", float_unary, elementary.asin, when.ARC_DOMAIN)
ACOS = _elementary("acos", float_unary, elementary.acos, when.ARC_DOMAIN)
ATAN = _elementary("atan", float_unary, elementary.atan)
ATAN2 = _elementary("atan2", float_binary, elementary.atan2, when.ANGLE_OF_ORIGIN)
SINH = _elementary("sinh", float_unary, elementary.sinh)
COSH = _elementary("cosh", float_unary, elementary.cosh)
TANH = _elementary("tanh", float_unary, elementary.tanh)
ASINH = _elementary("asinh", float_unary, elementary.asinh)
ACOSH = _elementary("acosh", float_unary, elementary.acosh, when.ACOSH_DOMAIN)
ATANH = _elementary("atanh", float_unary, elementary.atanh, when.ATANH_DOMAIN)

# Of a result that other operations computed, and then its bounds, or its offset and count.
CLAMPED = _marker("clamped", _alike("uf", 3), when.CROSSED_BOUNDS)
SCLAMPED = _marker("sclamped", _alike("u", 3), when.CROSSED_SIGNED_BOUNDS)
STEPPED = _marker("stepped", _alike("f", 3), when.CROSSED_EDGES)
SCALED = _marker("scaled", _scaling, when.EXPONENT_TOO_LARGE)
FOUND_LANE = _marker("found_lane", _alike("u", 1), when.EMPTY_BALLOT)
BIT_FIELD = _marker("bit_field", _field, when.FIELD_PAST_WIDTH)

UCONVERT = _converting("uconvert", _conversion("ub", "uf"), ev.convert)
SCONVERT = _converting("sconvert", _conversion("u", "uf"), ev.convert_signed)
FCONVERT = _converting("fconvert", _conversion("f", "f"), ev.convert)
F_TO_U = _converting("f_to_u", _conversion("f", "u"), ev.convert, (when.OUTSIDE_UNSIGNED,))
F_TO_S = _converting("f_to_s", _conversion("f", "u"), ev.convert_to_signed, (when.OUTSIDE_SIGNED,))
BITCAST = _moving(
    "bitcast", _same_size, ev.reinterpret, propagation=Propagation.COPIES, converts=True
)

# The rest take their types and meaning from the instruction's `detail`; see `details`.
_reading = partial(Operation, effect=Effect.READS, cheap=False)
_writing = partial(Operation, effect=Effect.WRITES, cheap=False)
_control = partial(Operation, effect=Effect.CONTROL, cheap=False)

INPUT = _reading("input")
LOAD = _reading("load")
LOAD_INVARIANT = _costly("load_invariant")  # from memory that no dispatch can change
STORE = _writing("store")
ATOMIC = _writing("atomic")
BUFFER_SIZE = _costly("buffer_size")  # of an element; or what is left after a device address
BARRIER = _writing("barrier")

SUBGROUP_SCAN = _reading("subgroup_scan")
SUBGROUP_BALLOT = _reading("subgroup_ballot")
SUBGROUP_SHUFFLE = _reading("subgroup_shuffle")
MATRIX_MULTIPLY_ADD = _reading("matrix_multiply_add")  # see `distribution`

IMAGE_READ = _reading("image_read")
IMAGE_SAMPLE = _reading("image_sample")
IMAGE_GATHER = _reading("image_gather")
IMAGE_SIZE = _reading("image_size")
IMAGE_LEVELS = _reading("image_levels")
IMAGE_SAMPLES = _reading("image_samples")
IMAGE_WRITE = _writing("image_write")
IMAGE_ATOMIC = _writing("image_atomic")

PRINT = _writing("print")
REPORT = _writing("report")
TALLY = _writing("tally")
MEASURE = _writing("measure")

# Only in vertex and fragment shaders; see `stages`.
STAGE_INPUT = _reading("stage_input")
STAGE_OUTPUT = _writing("stage_output")
DERIVATIVE = _reading("derivative")
IMAGE_LOD = _reading("image_lod")

PROBE = _writing("probe")
PAUSE = _writing("pause")  # hands control back to whoever is stepping
# `definedness` replaces these three, so no engine sees them.
UNDEFINED = _reading("undefined")  # a value from nowhere; the detail is its origin's id
GET_TAG = _reading("get_tag")
SET_TAG = _reading("set_tag")  # the first operand, with the second as its tag

BLOCK, END_BLOCK = _control("block"), _control("end_block")
LOOP, END_LOOP = _control("loop"), _control("end_loop")
IF, END_IF = _control("if"), _control("end_if")
EXIT = _control("exit")

OPENERS = frozenset({BLOCK, LOOP, IF})
CLOSERS = frozenset({END_BLOCK, END_LOOP, END_IF})
CROSS_LANE = frozenset(
    {BARRIER, DERIVATIVE, SUBGROUP_SCAN, SUBGROUP_BALLOT, SUBGROUP_SHUFFLE, MATRIX_MULTIPLY_ADD}
)


@frozen
class Combiner:
    """How an atomic or a subgroup scan folds many lanes' values into one."""

    name: str
    ufunc: np.ufunc
    is_signed: bool = False


SUM = Combiner("sum", np.add)
PRODUCT = Combiner("product", np.multiply)
MINIMUM = Combiner("minimum", np.fmin)
MAXIMUM = Combiner("maximum", np.fmax)
SIGNED_MINIMUM = Combiner("signed_minimum", np.fmin, is_signed=True)
SIGNED_MAXIMUM = Combiner("signed_maximum", np.fmax, is_signed=True)
ALL_BITS = Combiner("and", np.bitwise_and)
ANY_BITS = Combiner("or", np.bitwise_or)
PARITY = Combiner("xor", np.bitwise_xor)

ON_FLOATS = {SUM: FADD, PRODUCT: FMUL, MINIMUM: FMIN, MAXIMUM: FMAX}
# What inactive lanes hold in a scan. Unlike SPIR-V's identities, these change no zero and no NaN.
FLOAT_NEUTRALS = {SUM: -0.0, PRODUCT: 1.0, MINIMUM: np.nan, MAXIMUM: np.nan}
