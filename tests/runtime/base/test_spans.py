import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vkscope import Spans

runs = st.lists(st.builds(lambda at, size: (at, at + size), st.integers(0, 90), st.integers(1, 5)))


def bytes_of(pairs):
    return {byte for start, end in pairs for byte in range(start, end)}


def checked(spans):
    edges = spans.edges.tolist()
    assert edges == sorted(set(edges)), "runs are sorted, apart and not empty"
    return bytes_of(spans)


@given(runs, runs)
def test_spans_combine_as_sets_of_bytes(first, second):
    a, b, ours, theirs = bytes_of(first), bytes_of(second), Spans(first), Spans(second)
    assert [*map(checked, (ours | theirs, ours & theirs, ours - theirs))] == [a | b, a & b, a - b]
    assert checked(Spans.union([ours, theirs])) == a | b
    for start, end in second:
        assert ours.covers(start, end - start) == (a >= set(range(start, end)))


@given(runs)
def test_every_way_to_make_or_cut_a_set_agrees(pairs):
    expected, spans = bytes_of(pairs), Spans(pairs)
    assert spans == Spans.joining(*np.array(pairs, np.int64).reshape(-1, 2).T)
    assert spans == Spans.where(np.isin(np.arange(100), list(expected)), 0)
    assert spans.size == len(expected)
    assert checked(spans.shifted(7)) == {byte + 7 for byte in expected}
    words = {byte // 4 for byte in expected}
    assert checked(spans.rounded_out(4)) == bytes_of((4 * x, 4 * x + 4) for x in words)
    assert bytes_of(spans.pieces(4)) == expected
    assert all(start // 4 == (end - 1) // 4 for start, end in spans.pieces(4))
