"""What one subgroup's access to memory would cost a GPU. docs/profiling.md states the model.

Workgroups tend to repeat one pattern of addresses, and a loop repeats it again. A cost depends only
on the pattern and on where it starts within a sector or a word, so each is worked out once.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.compiler.ir.details import BANK_BYTES, BANKS, SECTOR_BYTES

_LONGEST_REMEMBERED = 1024  # lanes in a pattern

Integers = NDArray[np.signedinteger[Any]]
Cost = tuple[int, int]  # what it takes, and the least that as many bytes could take
Model = Callable[[Integers, int], Cost]  # from a row of sorted addresses a request, and a size


def _distinct(requests: Integers) -> Integers:
    return np.asarray(1 + np.count_nonzero(requests[:, 1:] != requests[:, :-1], axis=1))


def sectors(requests: Integers, size: int) -> Cost:
    first, last = requests // SECTOR_BYTES, (requests + (size - 1)) // SECTOR_BYTES
    np.maximum(first[:, 1:], last[:, :-1] + 1, out=first[:, 1:])
    touched = (last - first).sum(axis=1) + requests.shape[1]
    ideal = np.minimum(touched, -(-_distinct(requests) * size // SECTOR_BYTES))
    return int(touched.sum()), int(ideal.sum())


def bank_passes(requests: Integers, size: int) -> Cost:
    words = requests // BANK_BYTES
    if size > BANK_BYTES or size == 3:
        ends = (requests + (size - 1)) // BANK_BYTES
        steps = np.arange((ends - words).max() + 1, dtype=words.dtype)
        words = np.minimum(words[..., None] + steps, ends[..., None]).reshape(len(words), -1)
        words.sort()
    # A word's second lane is served with the first: count it in a bank that does not exist.
    banks = words & BANKS - 1
    banks[:, 1:] |= (words[:, 1:] == words[:, :-1]) * banks.dtype.type(BANKS)
    cells = banks + np.arange(len(words))[:, None] * (2 * BANKS)
    load = np.bincount(cells.ravel(), minlength=len(words) * 2 * BANKS).reshape(-1, 2, BANKS)[:, 0]
    return int(load.max(axis=1).sum()), int((-(-load.sum(axis=1) // BANKS)).sum())


_PERIODS: dict[Model, int] = {sectors: SECTOR_BYTES, bank_passes: BANK_BYTES}


def _measure(model: Model, table: Integers, starts: Integers, size: int) -> Cost:
    """A request with fewer lanes than another repeats its last address, which costs nothing."""
    ends = np.append(starts[1:], table.shape[1])
    widest = int((ends - starts).max())
    if widest * starts.size != table.shape[1]:
        table = table.take(np.minimum(starts[:, None] + np.arange(widest), ends[:, None] - 1), 1)
    small = table.min() > -(1 << 30) and table.max() < 1 << 30
    requests: Any = table.astype(np.int32 if small else np.int64).reshape(-1, widest)
    requests.sort()
    return model(requests, size)


@lru_cache(maxsize=4096)
def _remembered(
    model: Model, pattern: bytes, phase: int, width: int, starts: bytes, size: int
) -> Cost:
    row = np.broadcast_to(np.frombuffer(pattern, np.int64) + phase, (1, width))
    return _measure(model, row, np.frombuffer(starts, np.intp), size)


def cost(
    model: Model, offsets: Integers, base: int, size: int, shape: tuple[int, ...], starts: Integers
) -> Cost:
    """Of all the requests of lanes of this `shape`, to which `offsets` broadcasts."""
    (rows, width), period = shape, _PERIODS[model]
    if offsets.size == 1:  # every request is the same
        phase = (base + offsets.item()) % period
        taken, ideal = _remembered(model, bytes(8), phase, 1, bytes(8), size)
        return taken * rows * starts.size, ideal * rows * starts.size
    taken = ideal = 0
    if width <= _LONGEST_REMEMBERED:
        # Off the middle and the ends, where the edges of a picture would be.
        typical = offsets[len(offsets) * 3 // 7]
        pattern = typical - typical.item(0)
        if len(offsets) == 1:
            phases, offsets = {(base + typical.item(0)) % period: rows}, offsets[:0]
        else:
            firsts, same = offsets[:, 0], offsets - offsets[:, :1] == pattern
            alike = np.full(rows, True) if same.all() else same.all(axis=1)
            phases = dict(enumerate(np.bincount((firsts[alike] + base % period) % period).tolist()))
            offsets = offsets[~alike]
        for phase, count in phases.items():
            if count:
                one = _remembered(model, pattern.tobytes(), phase, width, starts.tobytes(), size)
                taken, ideal = taken + count * one[0], ideal + count * one[1]
    if len(offsets):
        rest = _measure(model, offsets + base % period if base % period else offsets, starts, size)
        taken, ideal = taken + rest[0], ideal + rest[1]
    return taken, ideal
