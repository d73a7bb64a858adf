"""The elementary functions against NumPy's wider ones. Both engines give these same bits."""

import numpy as np
import pytest

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.scalars import F16, F32, F64

# The reference, and the error allowed for floats, in units of the last place. Each is within
# Vulkan's "Precision of GLSL.std.450 Instructions" for all operands, and most are far within.
FUNCTIONS = {
    op.INVERSE_SQRT: (lambda x: 1 / np.sqrt(x), 2),
    op.EXP: (np.exp, 2),
    op.EXP2: (np.exp2, 2),
    op.LOG: (np.log, 2),
    op.LOG2: (np.log2, 2),
    op.POW: (np.power, 1),
    op.SIN: (np.sin, 3),
    op.COS: (np.cos, 3),
    op.TAN: (np.tan, 4),
    op.ASIN: (np.arcsin, 4),
    op.ACOS: (np.arccos, 4),
    op.ATAN: (np.arctan, 4),
    op.ATAN2: (np.arctan2, 4),
    op.SINH: (np.sinh, 3),
    op.COSH: (np.cosh, 3),
    op.TANH: (np.tanh, 3),
    op.ASINH: (np.arcsinh, 3),
    op.ACOSH: (np.arccosh, 3),
    op.ATANH: (np.arctanh, 3),
}
COUNT = 1 << 15
HARDEST_ANGLES = [16367173 * 2.0**72, 16367173 * 2.0**73]  # the nearest to multiples of π / 2
every_function = pytest.mark.parametrize("operation", FUNCTIONS, ids=str)


@pytest.fixture(autouse=True)
def _without_warnings():
    with np.errstate(all="ignore"):
        yield


def assert_within(units, operation, scalar, sample):
    operands = [
        sample().astype(scalar.dtype) for _ in range(2 if operation in (op.POW, op.ATAN2) else 1)
    ]
    wider = np.longdouble if scalar is F64 else np.float64
    # C's pow treats a signalling NaN apart.
    exact = FUNCTIONS[operation][0](*[np.where(x != x, np.nan, x.astype(wider)) for x in operands])
    got, nearest = operation.evaluate(*operands), exact.astype(scalar.dtype)
    below = np.nextafter(abs(nearest), scalar.dtype.type(0))
    close = abs(got - exact) <= units * np.spacing(below).astype(wider)
    right = (close | (got == nearest)) & (np.signbit(got) == np.signbit(nearest))
    wrong = np.flatnonzero(~(right | np.isnan(got) & np.isnan(exact)))[:5]
    assert got.dtype == scalar.dtype
    assert [(*[x[at] for x in operands], got[at], exact[at]) for at in wrong] == []


def test_every_formula_has_a_reference():
    rows = [each for each in vars(op).values() if isinstance(each, op.Operation)]
    assert {each for each in rows if each.formula} == set(FUNCTIONS)


@every_function
def test_every_half_is_within_one_unit(operation):
    random, halves = np.random.default_rng(16), np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_within(1, operation, F16, lambda: random.permutation(halves))


@every_function
def test_floats_of_any_size_are_more_precise_than_vulkan_requires(operation):
    random = np.random.default_rng(32)

    def sample():
        ordinary = random.normal(size=COUNT) * random.choice([0.01, 0.5, 2, 50, 1e5], COUNT)
        any_bits = np.frombuffer(random.bytes(4 * COUNT), np.float32)
        return np.concatenate([ordinary, any_bits, np.arange(COUNT) * (np.pi / 2), HARDEST_ANGLES])

    assert_within(FUNCTIONS[operation][1], operation, F32, sample)


@every_function
def test_doubles_work_though_spirv_has_them_only_for_roots(operation):
    random = np.random.default_rng(64)
    assert_within(64, operation, F64, lambda: random.normal(size=2000) * 3)


def test_a_power_that_a_float_can_hold_is_exact():
    pairs = [(base, n) for base in range(1, 300) for n in range(25) if base**n < 1 << 24]
    bases, exponents = np.array(pairs, np.float32).T
    assert op.POW.evaluate(bases, exponents).tolist() == [base**n for base, n in pairs]
