"""Every pure operation, on every type that it takes, gives the bits of its row in the table."""

import itertools

import numpy as np
import pytest

from tests.runtime.shaders import Range
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Input, Region, Space
from vkscope.runtime.compiler.ir.nans import canonicalize_nans
from vkscope.runtime.compiler.ir.program import Instruction, Program, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, FLOATS, I32, INTEGERS
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.engines.native import arithmetic
from vkscope.runtime.engines.native.compilation import compile_program
from vkscope.runtime.engines.native.executable import Executable

SCALARS = [*INTEGERS.values(), *FLOATS.values()]
PURE = [each for each in vars(op).values() if isinstance(each, op.Operation) and each.signature]
COUNT = 4096


def samples(scalar, seed):
    """Every pair of edges meets, then come ordinary numbers, then any bits at all."""
    random = np.random.default_rng(seed)
    values = np.frombuffer(random.bytes(COUNT * scalar.size), scalar.dtype).copy()
    if scalar.is_float:
        limits = np.finfo(scalar.dtype)
        edges = [0, 0.5, 1, 1.5, 2, 3, 88.5, np.inf, np.nan, limits.max, limits.smallest_subnormal]
        edges = np.array([*edges, *[-each for each in edges]], scalar.dtype)
        signalling = (np.array([np.inf, -np.inf], scalar.dtype).view(f"u{scalar.size}") + 5).view(
            scalar.dtype
        )
        edges = np.concatenate([edges, signalling])
        values[:3000] = random.normal(size=3000) * random.choice([0.01, 1, 1, 10, 3000], 3000)
    else:
        half = 1 << scalar.bits - 1
        edges = [0, 1, 2, 7, scalar.bits, half - 1, half, 2 * half - 2, 2 * half - 1]
        edges = np.array(edges, scalar.dtype)
        values[:2000] = random.integers(-200, 200, 2000).astype(scalar.dtype)
    pairs = np.repeat(edges, edges.size) if seed else np.tile(edges, edges.size)
    values[: pairs.size] = pairs
    return values


def forms(scalar):
    for operation in PURE:
        shapes = [(scalar,), (scalar, scalar), (scalar, I32)]
        for types, to in itertools.product(
            dict.fromkeys(shapes), SCALARS if operation.converts else [None]
        ):
            if operation is op.SELECT or (len(types) == 1 and operation in (op.LDEXP, op.SCALED)):
                continue
            if len(types) == 2 and operation.converts:
                continue
            if result := operation.signature(types, to):
                yield operation, types, result


def computed(cases, inputs, width):
    """One invocation for each sample. Alone in its workgroup, it gets scalar code."""
    program = Program()
    zero = program.constants.number(I32, 0)

    def emit(operation, operands, types, detail=None):
        results = tuple(map(Value, types))
        program.instructions.append(Instruction(operation, tuple(operands), results, detail))
        return results

    def access(array):
        region = Region("", Space.DESCRIPTOR, binding=(0, len(descriptors)))
        descriptors[region.binding] = [Range(array.view(np.uint8))]
        return Access(region, strides=(width * array.itemsize, array.itemsize))

    descriptors, outputs = {}, []
    group, _, _ = emit(op.INPUT, (), [I32] * 3, Input.WORKGROUP_ID)
    place = zero, group, *emit(op.INPUT, (), [I32], Input.LOCAL_INDEX)
    loaded = {key: emit(op.LOAD, place, [key[0]], access(x))[0] for key, x in inputs.items()}
    for operation, types, result in cases:
        value = emit(operation, [loaded[each, n] for n, each in enumerate(types)], [result])
        outputs.append(np.zeros(COUNT, np.uint32 if result is BOOL else result.dtype))
        emit(op.STORE, (*place, *value), (), access(outputs[-1]))
    launch = Launch((COUNT // width, 1, 1), descriptors=descriptors)
    binary = compile_program(canonicalize_nans(program), (width, 1, 1), 32)
    Executable(binary).run(launch, Watchdog("test", None, lambda: None))
    return outputs


def agrees(operation, operands, result, got):
    expected = operation.fold(result, operands).astype(got.dtype)
    same = got.view(f"u{got.itemsize}") == expected.view(f"u{got.itemsize}")
    if operation in (op.F_TO_S, op.F_TO_U):
        low = 0 if operation is op.F_TO_U else -(2.0 ** (result.bits - 1))
        whole = np.trunc(operands[0].astype(float))
        same |= ~((whole >= low) & (whole < low + 2.0**result.bits))  # undefined
    return same


@pytest.mark.parametrize("width", [1, 8], ids=["uniform", "varying"])
@pytest.mark.parametrize("scalar", SCALARS, ids=str)
def test_operations_give_the_tables_values_for_any_operands(scalar, width):
    cases = list(forms(scalar))
    with np.errstate(all="ignore"):
        inputs = {(each, n): samples(each, n) for each, n in ((scalar, 0), (scalar, 1), (I32, 1))}
        wrong = {}
        for case, got in zip(cases, computed(cases, inputs, width), strict=True):
            operation, types, result = case
            operands = [inputs[each, n] for n, each in enumerate(types)]
            for at in np.flatnonzero(~agrees(operation, operands, result, got))[:3]:
                wrong[operation, result, *[x[at].item() for x in operands]] = got[at].item()
    assert len(cases) > 30 and wrong == {}


def test_every_pure_operation_compiles():
    assert set(PURE) == arithmetic.OPERATIONS
