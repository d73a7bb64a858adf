from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vkscope.runtime.engines.interpreter import costs


def by_the_book(addresses, size):
    """One request's sectors and bank passes, byte by byte, each with its ideal."""
    touched = {address + n for address in addresses for n in range(size)}
    sectors, words = ({byte // unit for byte in touched} for unit in (32, 4))
    ideal = min(len(sectors), -(-len(set(addresses)) * size // 32))
    return len(sectors), ideal, max(Counter(x % 32 for x in words).values()), -(-len(words) // 32)


@given(st.integers(0, 1 << 32), st.sampled_from([1, 2, 4, 8, 12, 16, 64]), st.booleans())
def test_costs_agree_with_counting_bytes_whatever_the_shape(seed, size, is_far):
    random = np.random.default_rng(seed)
    rows, width, unit = random.integers(1, 6), random.integers(1, 80), min(size, 4)
    shapes = [(1, 1), (1, width), (rows, 1), (rows, width)]
    offsets = sum(random.integers(0, 90, shapes[n]) * unit for n in random.integers(0, 4, 2))
    offsets[0, 0] += is_far << 40
    starts = np.unique([0, *random.integers(0, width, 3)])
    base = int(random.integers(0, 20)) * unit
    table = np.broadcast_to(offsets + base, (rows, width))
    requests = [each.tolist() for row in table for each in np.split(row, starts[1:])]
    expected = np.sum([by_the_book(each, size) for each in requests], axis=0).tolist()
    arguments = offsets, base, size, (int(rows), int(width)), starts
    assert [
        *costs.cost(costs.sectors, *arguments),
        *costs.cost(costs.bank_passes, *arguments),
    ] == expected
