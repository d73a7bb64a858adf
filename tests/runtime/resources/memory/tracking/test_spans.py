from hypothesis import given
from hypothesis import strategies as st

from vkscope.runtime.resources.memory.tracking.spans import Span, Spans

spans = st.builds(Span, st.integers(0, 24), st.integers(0, 24))


def offsets(runs):
    edges = [edge for run in runs for edge in run]
    assert edges == sorted(set(edges)), "runs are sorted, apart and not empty"
    return {offset for run in runs for offset in range(*run)}


@given(st.lists(st.tuples(st.booleans(), spans)), spans)
def test_spans_behave_as_a_set_of_offsets(steps, window):
    actual, expected = Spans(), set()
    for adding, span in steps:
        (actual.add if adding else actual.remove)(span)
        (expected.update if adding else expected.difference_update)(range(*span))
    assert offsets(actual.within(window)) == expected & set(range(*window))
    assert offsets(actual.without([window])) == expected - set(range(*window))
    assert offsets(actual) == expected
