"""Whatever the stride analysis claims of a result holds in every lane, wrapping included."""

import random

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Constants, Instruction, Value
from vkscope.runtime.compiler.ir.scalars import BOOL, I16, I32, I64
from vkscope.runtime.engines.native import shapes
from vkscope.runtime.engines.native.shapes import Shape

LANES = 8
BINARY = [op.IADD, op.ISUB, op.IMUL, op.UDIV, op.UREM, op.SDIV, op.AND, op.OR, op.XOR, op.SHL]
BINARY += [op.USHR, op.SSHR, op.UMIN, op.SMAX, op.EQ, op.LT, op.LE, op.SLT, op.SLE]
NUMBERS = [0, 1, 2, 3, 4, 7, 8, 16, 24, 28, 31, 33, 64, -1, -8, -16, 2**31, 2**31 - 8, 2**28]


def lanes_of(base, shape):
    return base + np.array(shape.offsets or [0] * LANES, base.dtype)


def test_a_result_is_its_base_plus_its_offsets():
    choose, constants, claims = random.Random(1).choice, Constants(), 0
    for _ in range(400):
        known = [
            (Value(I32), np.uint32(choose(NUMBERS) * 8 % 2**32), Shape(tuple(range(LANES)), 3))
        ]
        known.append((Value(I32), np.uint32(choose(NUMBERS) % 2**32), shapes.UNIFORM))
        for _ in range(20):
            constant = constants.number(I32, choose(NUMBERS))
            others = [*known, *[(constant, constant.constant, shapes.of_constant(constant))] * 6]
            operation, operands = (
                choose(BINARY),
                [choose(known), choose(others)][:: choose([1, 1, -1])],
            )
            to = operation.signature([I32, I32], None)
            if not choose(range(8)):
                operation, to = choose([op.UCONVERT, op.SCONVERT]), choose([I16, I64])
                operands = operands[:1]
            values, bases, given = zip(*operands, strict=True)
            result = Value(to)
            shape = shapes.of_arithmetic(Instruction(operation, values, (result,)), given)
            if shape.is_varying:
                continue
            with np.errstate(all="ignore"):
                base = operation.evaluator(to)(*bases)
                actual = operation.evaluator(to)(*map(lanes_of, bases, given))
            assert (actual == lanes_of(base, shape)).all(), (operation, bases, given)
            assert to is BOOL or int(base) % (1 << shape.zeros) == 0, (operation, bases, given)
            claims += any(each.offsets for each in given)
            if to is I32:
                known.append((result, base, shape))
    assert claims > 1000
