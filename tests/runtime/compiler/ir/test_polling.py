"""Which loops cost a shader its wide batches. The tests of the interpreter show that they end."""

import pytest

from tests.runtime.shaders import create, glsl
from vkscope.runtime.compiler.ir.polling import find_contention


def analysed(body):
    code = glsl(f"""
        layout(local_size_x = 64) in;
        layout(binding = 0) coherent buffer B {{ uint word, results[]; }};
        void main() {{ uint seen = word, old = 0u; {body} results[old] = seen; }}""")
    return find_contention(create(code).stage.program())


def contention(body):
    found = analysed(body)
    return len(found.polling), len(found.retrying)


@pytest.mark.parametrize(
    "body",
    [
        "do { old = seen; seen = atomicCompSwap(word, old, old * 3u); } while (seen != old);",
        "do old = word; while (atomicCompSwap(word, old, old * 3u) != old);",
        "for (;;) { old = atomicCompSwap(word, seen, 3u); if (old == seen) break; seen = old; }",
        "old = ~seen; while (old != seen) { old = seen; seen = atomicCompSwap(word, old, 3u); }",
        """for (bool done = false; !done;) {
            old = seen; seen = atomicCompSwap(word, old, old * 3u); done = seen == old; }""",
        """while (seen < 9u) {
            old = atomicCompSwap(word, seen, 9u); if (old == seen) break; seen = old; }""",
        """float sum = uintBitsToFloat(seen), before;
        do { before = sum; sum = uintBitsToFloat(atomicCompSwap(word, floatBitsToUint(before),
            floatBitsToUint(before + 1.0))); } while (sum != before);""",
    ],
)
def test_a_lock_free_update_retries(body):
    assert contention(body) == (0, 1)


@pytest.mark.parametrize(
    "body",
    [
        "while (word == 0u);",
        "while (atomicCompSwap(word, 0u, 1u) != 0u);",
        "do old = word; while (atomicCompSwap(word, old, old) == old);",
        "do old = word; while (atomicCompSwap(word, old, old | 1u) != old || old != 0u);",
    ],
)
def test_waiting_for_another_workgroup_polls(body):
    assert contention(body) == (1, 0)


def test_a_counted_loop_of_atomics_does_neither():
    assert contention("for (int n = 0; n < 9; n++) seen += atomicAdd(word, seen);") == (0, 0)


@pytest.mark.parametrize(
    ("body", "has_lock"),
    [
        ("if (atomicCompSwap(word, 0u, 1u) == 0u) atomicExchange(word, 0u);", True),
        ("if ((atomicOr(results[seen], 1u) & 1u) == 0u) atomicAnd(results[seen], ~1u);", True),
        ("if (atomicCompSwap(word, 0u, 1u) == 0u) atomicAdd(results[0], 1u);", False),
        ("atomicAdd(word, 1u); old = atomicAdd(word, 2u);", False),
        ("do old = word; while (atomicCompSwap(word, old, old * 3u) != old);" * 2, False),
    ],
)
def test_a_lock_is_taken_and_then_given_back(body, has_lock):
    assert analysed(body).has_lock == has_lock
