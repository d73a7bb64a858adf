"""Each transformation happens where it should. That results stay the same is tested elsewhere."""

import random
from collections import Counter

import numpy as np
import pytest

from tests.runtime import shaders
from vkscope.runtime.base.settings import Settings
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.builder import Builder
from vkscope.runtime.compiler.ir.counting import counted_loops
from vkscope.runtime.compiler.ir.details import Access, Input, Space
from vkscope.runtime.compiler.ir.indices import Indices
from vkscope.runtime.compiler.ir.scalars import I32

HEAD = """layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(push_constant) uniform Push { uint count, scale; };
"""


def optimised(body):
    code = shaders.glsl(f"{HEAD} void main() {{ uint i = gl_LocalInvocationIndex; {body} }}")
    return shaders.create(code, Settings(verify_ir=True)).stage.program()


def census(program):
    accessed = [x.detail.region.space for x in program.instructions if isinstance(x.detail, Access)]
    return Counter([*(each.operation for each in program.instructions), *accessed])


def test_an_array_that_counted_loops_index_becomes_values():
    found = census(
        optimised("""
            uint sums[2][3];
            for (int a = 0; a < 2; a++) for (int b = 0; b < 3; b++) sums[a][b] = 0u;
            for (uint n = 0u; n < count; n++)
                for (int a = 0; a < 2; a++) for (int b = 2; b >= 0; b--) sums[a][b] += data[n + b];
            data[i] = sums[0][0] ^ sums[1][2];
        """)
    )
    assert (found[op.LOOP], found[Space.PRIVATE]) == (1, 0)


@pytest.mark.parametrize(("passes", "loops"), [(0, 0), (1, 0), (3, 0), (200, 1), (2**31, 1)])
def test_only_a_short_loop_is_unrolled_for_its_own_sake(passes, loops):
    program = optimised(f"for (uint n = 0u; n < {passes}u; n++) data[i] += n;")
    assert census(program)[op.LOOP] == loops


def test_unrolling_a_deep_nest_has_a_limit():
    nest = "".join(f"for (uint n{k} = 0u; n{k} < 4u; n{k}++)" for k in range(10))
    total = " + ".join(f"own[n{k}]" for k in range(10))
    program = optimised(
        f"uint own[4] = uint[](i, i + 1u, count, scale); {nest} data[i] += {total};"
    )
    assert len(program.instructions) < 2000


def test_empty_loops_count_towards_that_limit():
    nest = "".join(f"for (uint n{k} = 0u; n{k} < 20u; n{k}++)" for k in range(10))
    assert census(optimised(f"{nest} {{}} data[i] = 1u;"))[op.LOOP] >= 8


@shaders.every_way
def test_unrolled_loops_keep_their_breaks_and_continues(settings):
    data = shaders.words(32)
    body = """uint i = gl_LocalInvocationIndex, own[3] = uint[](1u, 2u, 3u);
        for (uint n = 0u; n < 3u; n++) {
            if (i % 4u == n) continue;
            if (i / 8u == n) break;
            own[n] += 10u;
        }
        data[i] = own[0] * 10000u + own[1] * 100u + own[2];"""
    shaders.dispatch(shaders.glsl(f"{HEAD} void main() {{ {body} }}"), data, settings=settings)
    for i, got in enumerate(data):
        end = 3 if i // 8 == i % 4 else i // 8
        own = [n + 1 + (10 if n != i % 4 and n < end else 0) for n in range(3)]
        assert got == own[0] * 10000 + own[1] * 100 + own[2]


def before_the_loop(program):
    operations = [each.operation for each in program.instructions]
    return Counter(operations[: operations.index(op.LOOP)]), Counter(operations)


def test_a_mask_drops_the_terms_that_cannot_show():
    before, everywhere = before_the_loop(
        optimised("for (uint n = 0u; n < count; n++) data[(n * 64u + i * 3u) & 31u] += n;")
    )
    assert before[op.AND] == everywhere[op.AND] == 1


def test_uniform_work_leaves_the_branches_in_a_loop_and_is_done_once():
    before, everywhere = before_the_loop(
        optimised("""for (uint n = 0u; n < count; n++) {
            if (data[n] > i) data[i] = 7u / scale + i * i;
            else data[n] = 7u / scale;
        }""")
    )
    assert (before[op.UDIV], everywhere[op.UDIV], before[op.IMUL]) == (1, 1, 0)


def test_a_counter_is_bounded_by_its_test():
    program = optimised("for (int n = 190; n > 3; n -= 2) data[n * 2] += i;")
    (count,) = counted_loops(program).values()
    assert count.values == tuple(range(190, 3, -2))
    store = next(each for each in program.instructions if each.operation is op.STORE)
    assert Indices(program, counted_loops(program), 32).bound(store.operands[1]) == 380


def test_bounds_and_differences_hold_in_every_lane():
    operations = [op.IADD, op.IADD, op.ISUB, op.IMUL, op.SHL, op.USHR, op.USHR, op.AND, op.OR]
    operations += [op.XOR, op.UMIN, op.UMAX, op.UDIV, op.UREM]
    numbers = [1, 2, 2, 3, 4, 4, 8, 31, 33, 2**26, 2**31, -1, -4]
    choose, related = random.Random(1).choice, 0
    for _ in range(200):
        build = Builder()
        (index,) = build.emit(op.INPUT, (), [I32], Input.LOCAL_INDEX)
        unknown = build.emit(op.INPUT, (), [I32] * 3, Input.WORKGROUP_ID)[0]
        lanes = {index: np.arange(64, dtype=np.uint32)}
        lanes[unknown] = np.array([choose(numbers) % 2**32 for _ in range(64)], np.uint32)
        for _ in range(25):
            operation, first = choose(operations), choose(list(lanes))
            last = choose([choose(list(lanes)), *[build.constant(I32, choose(numbers))] * 3])
            with np.errstate(all="ignore"):
                result = operation.evaluator(I32)(lanes[first], lanes.get(last, last.constant))
            lanes[build(operation, first, last)] = result
        indices, rests = Indices(build.finish(), {}, 64), {}
        for value, actual in lanes.items():
            assert actual.max() <= indices.bound(value)
            terms, constant = indices.sum(value)
            related += terms in rests
            rest = actual - np.uint32(constant)
            assert (rests.setdefault(terms, rest) == rest).all()
    assert related > 500
