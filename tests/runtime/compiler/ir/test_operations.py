"""Every arithmetic operation, in every type that it takes, against `reference`."""

import functools
import itertools
import math
import random

import numpy as np
import pytest

from tests.runtime import shaders
from tests.runtime.compiler.ir import reference
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.ir.details import Access, Input, Region, Space
from vkscope.runtime.compiler.ir.expansion import condition
from vkscope.runtime.compiler.ir.identities import cheaper_form, known_result
from vkscope.runtime.compiler.ir.program import Constants, Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, F64, FLOATS, I8, I32, INTEGERS
from vkscope.runtime.engines.launch import Launch

SCALARS = [BOOL, *INTEGERS.values(), *FLOATS.values()]
ARITHMETIC = [
    each for each in vars(op).values() if isinstance(each, op.Operation) and each.evaluate
]
every_operation = pytest.mark.parametrize("operation", ARITHMETIC, ids=str)


@pytest.fixture(autouse=True)
def _without_warnings():
    with np.errstate(all="ignore"):
        yield


@functools.cache
def edges(scalar, wide=False):
    """Extremes and a few seeded values. `wide` adds the neighbours of every type's limits."""
    seeded, bits = random.Random(scalar.bits), scalar.bits
    limits = [
        (1 << n) + step for n in (7, 8, 11, 15, 16, 24, 31, 32, 53, 63) for step in (-1, 0, 1)
    ]
    limits = [*limits, (1 << 60) + (1 << 36) + 1, 1 << 64, 65519, 65520] if wide else []
    if scalar is BOOL:
        return [False, True]
    if scalar.is_integer:
        half = 1 << bits - 1
        numbers = [0, 1, 2, 7, bits - 1, bits, half - 1, half, half + 1, -1, -2, -7, *limits]
        return [n % (1 << bits) for n in numbers] + [seeded.getrandbits(bits) for _ in range(4)]
    info = np.finfo(scalar.dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 1.5, 2.5, info.max, math.inf, *limits]
    sizes += [seeded.uniform(0, 10**n) for n in (0, 2)]
    numbers = [sign * float(size) for size in sizes for sign in (1, -1)]
    return [reference.rounded(bits, x) for x in numbers] + [math.nan]


def typings(operation):
    """Each list of operand types that the operation accepts, with the result's type."""
    counts = {op.SELECT: [3], op.LDEXP: [2], op.SCALED: [2], op.FOUND_LANE: [1]}
    usual = [3] if operation.only_marks else [1] if operation.converts else [1, 2]
    for count in counts.get(operation, usual):
        for types in itertools.product(SCALARS, repeat=count):
            for to in SCALARS if operation.converts else [None]:
                if result := operation.signature(types, to):
                    yield types, result


BINARY = [each for each in ARITHMETIC if len(next(typings(each))[0]) == 2]


def meaning(operation, types, result, row):
    bits = types[0].bits
    if operation.converts:
        value = reference.CONVERSIONS[operation.name](result, bits, *row)
    else:
        value = (reference.EXACT.get(operation.name) or reference.CLOSE[operation.name])(bits, *row)
    if value is None or result is BOOL:
        return value
    return reference.rounded(result.bits, value) if result.is_float else value % (1 << result.bits)


def agree(operation, result, got, expected):
    if not result.is_float:
        return got == expected
    if math.isnan(expected) or math.isnan(got):
        return math.isnan(expected) and math.isnan(got)
    if operation.name not in reference.CLOSE:
        return got == expected and math.copysign(1, got) == math.copysign(1, expected)
    info = np.finfo(result.dtype)
    slack = {"rel_tol": 4 * float(info.eps), "abs_tol": float(info.smallest_subnormal)}
    return math.isclose(got, expected, **slack)


def in_each_shape(function, types, values):
    """The results for all combinations: from scalars, from arrays, and from a mixture."""
    rows = list(itertools.product(*values))
    arrays = [np.array(c, s.dtype) for c, s in zip(zip(*rows, strict=True), types, strict=True)]
    for array in arrays:
        array.flags.writeable = False
    yield [function(*operands) for operands in zip(*arrays, strict=True)]
    yield function(*arrays)
    repeats = 1 + 5000 // len(rows)  # long arrays take other paths, in NumPy and in the engine
    yield function(*[np.tile(array, repeats) for array in arrays])[: len(rows)]
    axes = [np.array(each, scalar.dtype) for each, scalar in zip(values, types, strict=True)]
    shape = tuple(map(len, values))
    yield np.broadcast_to(function(*np.meshgrid(*axes, indexing="ij", sparse=True)), shape).ravel()
    if len(axes) == 2:
        yield np.concatenate([np.broadcast_to(function(a, axes[1]), shape[1:]) for a in axes[0]])
        yield np.stack(
            [np.broadcast_to(function(axes[0], b), shape[:1]) for b in axes[1]], 1
        ).ravel()


@functools.cache
def cases(operation):
    """For each typing, the operands' edges, and each combination of them with its meaning."""
    found = []
    for types, result in typings(operation):
        values = [edges(scalar, wide=len(types) == 1) for scalar in types]
        if operation.only_marks:
            values[0] = values[0][:2]
        if result is F64 and operation in (op.SIN, op.COS, op.TAN, op.POW):
            continue  # which SPIR-V does not have, and which are less precise at the edges
        rows = list(itertools.product(*values))
        expected = [(row, meaning(operation, types, result, row)) for row in rows]
        found.append((types, result, values, expected))
    assert found
    return found


@every_operation
def test_a_defined_result_is_the_references(operation):
    for types, result, values, expected in cases(operation):
        for results in in_each_shape(operation.evaluator(result), types, values):
            assert {each.dtype for each in results} == {result.dtype}
            for got, (row, wanted) in zip(results, expected, strict=True):
                assert wanted is None or agree(operation, result, got.item(), wanted), (types, row)


def _on_arrays(operation, *operands, to):
    assert operation.signature([each.type for each in operands], to) is to
    return Value(to, operation.evaluator(to)(*[each.constant for each in operands]))


@every_operation
def test_an_undefined_case_holds_exactly_where_the_reference_has_no_result(operation):
    for types, result, _, expected in cases(operation):
        columns = zip(*[row for row, _ in expected], strict=True)
        operands = [Value(s, np.array(c, s.dtype)) for s, c in zip(types, columns, strict=True)]
        undefined = np.array([wanted is None for _, wanted in expected])
        if operation in (op.SREM, op.SMOD):  # We give SPIR-V's value, though Vulkan promises none.
            undefined |= [max(row) >> types[0].bits - 1 == 1 for row, _ in expected]
        instruction = Instruction(operation, tuple(operands), (Value(result),))
        holds = np.zeros_like(undefined)
        for case in operation.undefined:
            holds |= condition(case, instruction, Constants(), _on_arrays).constant
        assert holds.tolist() == undefined.tolist(), types


@pytest.mark.parametrize("operation", BINARY, ids=str)
def test_rewrites_around_a_constant_keep_a_defined_result(operation):
    constants = Constants()
    for types, result, _, expected in cases(operation):
        for row, wanted in expected:
            unknown = Value(types[0])
            operands = (unknown, constants.holding(types[1], types[1].dtype.type(row[1])))
            rewritten, operands = cheaper_form(operation, operands, constants)
            if known := known_result(rewritten, operands, result, constants):
                got = row[0] if known is unknown else known.constant.item()
            else:
                numbers = [row[0] if v is unknown else v.constant.item() for v in operands]
                got = meaning(rewritten, types, result, numbers)
            assert wanted is None or agree(operation, result, got, wanted), (types, row)


class _Columns:
    """A program in which each invocation works on its own element of some arrays."""

    WIDTH = 64

    def __init__(self):
        self.build, self._arrays = Builder(), []
        group = self.build.emit(op.INPUT, (), [I32] * 3, Input.WORKGROUP_ID)[0]
        (lane,) = self.build.emit(op.INPUT, (), [I32], Input.LOCAL_INDEX)
        index = self.build(op.IADD, self.build(op.IMUL, group, self.WIDTH), lane)
        self._address = [self.build.constant(I32, 0), index]

    def _bind(self, array):
        self._arrays.append(array)
        region = Region("column", Space.DESCRIPTOR, binding=(0, len(self._arrays) - 1))
        return Access(region, strides=(array.itemsize,))

    def load(self, scalar, numbers):
        if scalar is BOOL:
            return self.build(op.NE, self.load(I8, numbers), 0)
        access = self._bind(np.array(numbers, scalar.dtype))
        return self.build.emit(op.LOAD, self._address, [scalar], access)[0]

    def store(self, value, count):
        """Returns the array that `run` will fill."""
        value = self.build(op.UCONVERT, value, to=I8) if value.type is BOOL else value
        array = np.zeros(count, value.type.dtype)
        self.build.emit(op.STORE, [*self._address, value], (), self._bind(array))
        return array

    def run(self, engine):
        settings = shaders.Settings(engine=shaders.Engine(engine), cache=None)
        pipeline = shaders.create(shaders.module(size=self.WIDTH), settings)
        pipeline.stage.program = self.build.finish
        bound = {(0, n): [shaders.Range(a.view(np.uint8))] for n, a in enumerate(self._arrays)}
        groups = max(map(len, self._arrays)) // self.WIDTH + 1
        pipeline.dispatch(Launch((groups, 1, 1), descriptors=bound))


@shaders.every_engine
@pytest.mark.parametrize("scalar", SCALARS, ids=str)
def test_each_engine_gives_the_references_results(scalar, engine):
    """One program for all operations on a type, since an engine may compile it."""
    columns, checks = _Columns(), []
    load = functools.cache(columns.load)
    for operation in ARITHMETIC:
        for types, result, _, expected in cases(operation):
            if types[-1] is scalar:
                operands = map(load, types, zip(*[row for row, _ in expected], strict=True))
                value = columns.build(operation, *operands, to=result)
                checks.append((operation, result, expected, columns.store(value, len(expected))))
    columns.run(engine)
    assert [
        (operation, result, row, got, wanted)
        for operation, result, expected, results in checks
        for got, (row, wanted) in zip(results.tolist(), expected, strict=True)
        if wanted is not None and not agree(operation, result, got, wanted)
    ] == []
