from hypothesis import given
from hypothesis import strategies as st

from tests.runtime.base.test_spans import bytes_of, runs
from vkscope import Spans
from vkscope.tools.check.history import History

combs = st.builds(
    lambda at, count: [(x, x + 1) for x in range(at, at + 2 * count, 2)],
    st.integers(0, 20),
    st.integers(1, 40),
)
sets = st.one_of(runs, combs)


@given(st.lists(st.tuples(st.sampled_from(["record", "record", "erase", "prune"]), sets)), sets)
def test_a_history_is_a_map_from_each_byte_to_its_latest_access(steps, asked):
    history, expected = History(), {}
    for time, (step, pairs) in enumerate(steps, 1):
        if step == "record":
            history.record(Spans(pairs), time, time)
            expected |= dict.fromkeys(bytes_of(pairs), time)
        elif step == "erase":
            history.erase(Spans(pairs))
            expected |= dict.fromkeys(bytes_of(pairs), 0)
        else:
            history.prune(time // 2)
            expected = {byte: then for byte, then in expected.items() if then > time // 2}
    for time in range(len(steps) + 1):
        later = history.after(time, Spans(asked))
        assert bytes_of(later) == {x for x in bytes_of(asked) if expected.get(x, 0) > time}
        if later:
            record, same = history.first_of(later)
            assert record == expected[later.start]
            assert bytes_of(same) == {x for x in bytes_of(later) if expected[x] == record}
