"""Shaders that a careless engine gets wrong when many workgroups take each step together."""

import numpy as np
import pytest

from tests.runtime.shaders import dispatch, every_way, glsl, words

pytestmark = every_way


def shader(body, size=64, declarations=""):
    return glsl(f"""
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = {size}) in;
        layout(binding = 0) coherent buffer State {{ uint state[]; }};
        layout(binding = 1) buffer Results {{ uint results[]; }};
        {declarations}
        void main() {{
            uint i = gl_GlobalInvocationID.x, lane = gl_LocalInvocationID.x;
            uint group = gl_WorkGroupID.x;
            {body}
        }}
    """)


WAITS = {
    "atomic": "while ((before = atomicOr(state[tile], 0u)) == 0u);",
    "coherent load": "do before = state[tile]; while (before == 0u);",
    "acquire": """do before = atomicLoad(state[tile], gl_ScopeDevice, gl_StorageSemanticsBuffer,
        gl_SemanticsAcquire); while (before == 0u);""",
    "flag": """for (bool waiting = true; waiting;)
        if (state[tile] != 0u) { before = state[tile]; waiting = false; }""",
    "compare-exchange": "while ((before = atomicCompSwap(state[tile], 0u, 0u)) == 0u);",
    "fresh comparator": """uint seen;
        do { seen = state[tile]; before = atomicCompSwap(state[tile], seen, seen); }
        while (before == 0u);""",
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_look_back_scan_sees_the_workgroups_before_it(settings, wait):
    code = shader(
        f"""
        if (lane == 0u) {{
            uint tile = atomicAdd(state[0], 1u), before = 0u;
            if (tile > 0u) {{ {wait} }}
            atomicExchange(state[tile + 1u], before + tile + 1u);
        }}"""
    )
    state = words(41)
    dispatch(code, state, words(1), groups=40, settings=settings)
    assert list(state[1:]) == list(np.arange(1, 41).cumsum())


def test_a_whole_workgroup_may_wait_through_shared_memory(settings):
    body = """
        do {
            barrier();
            if (lane == 0u) before = group == 0u ? 1u : state[group - 1u];
            barrier();
        } while (before == 0u);
        results[i] = before;
        if (lane == 0u) state[group] = before + 2u;"""
    results = words(20 * 8)
    dispatch(
        shader(body, 8, "shared uint before;"), words(20), results, groups=20, settings=settings
    )
    assert (results == np.arange(1, 41, 2).repeat(8)).all()


LOCKS = {
    "compare-exchange": "while (atomicCompSwap(state[0], 0u, 1u) != 0u);",
    "exchange": "while (atomicExchange(state[0], 1u) != 0u);",
    "test first": """for (;;) { uint seen = state[0];
        if (seen == 0u && atomicCompSwap(state[0], seen, 1u) == seen) break; }""",
    "lock bit": """uint seen; do seen = state[0];
        while (atomicCompSwap(state[0], seen, seen | 1u) != seen || seen != 0u);""",
}


@pytest.mark.parametrize("lock", LOCKS.values(), ids=LOCKS)
def test_workgroups_take_a_spin_lock_in_turn(settings, lock):
    body = f"if (lane == 0u) {{ {lock} state[1] += group; atomicExchange(state[0], 0u); }}"
    state = words(2)
    dispatch(shader(body), state, words(1), groups=50, settings=settings)
    assert list(state) == [0, sum(range(50))]


def test_every_invocation_may_take_a_lock_that_it_frees_inside_the_loop(settings):
    body = """for (bool done = false; !done;) if (atomicCompSwap(state[0], 0u, 1u) == 0u) {
        state[1] += i; atomicExchange(state[0], 0u); done = true; }"""
    state = words(2)
    dispatch(shader(body, 16), state, words(1), groups=6, settings=settings)
    assert list(state) == [0, sum(range(96))]


@pytest.mark.parametrize("counter", ["state[0]", "local"])
def test_a_contended_compare_exchange_lets_each_invocation_through_once(settings, counter):
    body = f"""
        if (lane == 0u) local = group * 64u;
        barrier();
        uint expected, seen = {counter};
        do {{ expected = seen; seen = atomicCompSwap({counter}, expected, expected + 1u); }}
        while (seen != expected);
        results[i] = seen;"""
    results = words(8 * 64)
    dispatch(shader(body, 64, "shared uint local;"), words(1), results, groups=8, settings=settings)
    assert sorted(results) == list(range(8 * 64))


@pytest.mark.parametrize("addresses", [1, 3, 100])
def test_atomic_additions_to_one_address_form_one_chain(settings, addresses):
    state, old = words(addresses, 5), words(640)
    body = f"results[i] = atomicAdd(state[i % {addresses}u], i + 1u);"
    dispatch(shader(body), state, old, groups=10, settings=settings)
    for address in range(addresses):
        total = 5
        for seen, i in sorted((old[i], i) for i in range(address, 640, addresses)):
            assert seen == total
            total += i + 1
        assert state[address] == total


def test_atomic_exchanges_hand_each_value_on_once(settings):
    state, old = words(3, 1000), words(640)
    body = "results[i] = atomicExchange(state[i % 3u], i);"
    dispatch(shader(body), state, old, groups=10, settings=settings)
    assert sorted([*old, *state]) == [*range(640), 1000, 1000, 1000]
    assert all(seen == 1000 or seen % 3 == i % 3 for i, seen in enumerate(old))


def test_one_compare_exchange_wins_and_the_rest_see_its_value(settings):
    state, old = words(1), words(640)
    body = "results[i] = atomicCompSwap(state[0], 0u, i + 1u);"
    dispatch(shader(body), state, old, groups=10, settings=settings)
    assert list(old) == [0 if i + 1 == state[0] else state[0] for i in range(640)]
    assert state[0]


def test_a_long_tail_of_few_lanes_keeps_their_values_apart(settings):
    body = """uint sum = i;
        for (uint n = 0u; n < (i % 1000u == 7u ? i / 4u : 2u); n++) sum += n;
        results[i] = sum;"""
    results = words(4096)
    dispatch(shader(body), words(1), results, groups=64, settings=settings)
    assert list(results) == [i + sum(range(i // 4 if i % 1000 == 7 else 2)) for i in range(4096)]


@pytest.mark.filterwarnings("error")
def test_inactive_lanes_neither_fault_nor_store(settings):
    body = """if (i % 4u != 0u) {
        results[i] = 12u / (i % 4u) + uint(sqrt(float(i % 4u) - 1.0));
        atomicAdd(state[0], 1u);
    }"""
    state, results = words(1), words(256, 99)
    dispatch(shader(body), state, results, groups=4, settings=settings)
    assert (list(results), state[0]) == ([99, 12, 7, 5] * 64, 192)


def test_arithmetic_is_spirvs_where_numpys_differs(settings):
    body = """int x = int(state[0]), two = int(state[1]); float large = float(state[2]);
        precise float sum = (large + 1.0) - large;
        uint values[] = uint[](x / two, x >> 1, uint(x) * uint(x), int(float(x) / 2.0), uint(sum));
        results[i] = values[i];"""
    results = np.zeros(5, np.int32)
    dispatch(shader(body, 5), np.array([-7, 2, 1 << 24], np.int32), results, settings=settings)
    assert list(results) == [-3, -4, 49, -3, 0]
