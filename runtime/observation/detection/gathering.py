"""Merges records that are alike, in a way that owes nothing to the order of their arrival.

Each engine, and each thread, runs invocations in its own order. So the record that stands for its
kind is the lowest invocation's first.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.engines.records import Records

Key = tuple[int, int]  # a site's number, and the records' first operand


@dataclass(slots=True)
class Gathered:
    place: tuple[int, int]  # the workgroup and the invocation
    operands: list[int]  # after the key
    count: int
    # Of a divergent barrier, whose second operand is how many arrived: the workgroups that these
    # records make up, and the first invocation that the first of them lacks.
    shares: float
    absent: int
    is_whole: bool  # These records are of all the lanes that came here together.
    row: int  # among the interpreter's lanes


def gather(records: Records, into: dict[Key, Gathered]) -> None:
    numbers, keys = records.numbers, records.operands[:, 0]
    order = np.lexsort((records.invocations, records.workgroups, keys, numbers))
    changes = (np.diff(numbers[order]) != 0) | (np.diff(keys[order]) != 0)
    for rows in np.split(order, changes.nonzero()[0] + 1):
        new, key = _of(records, rows), (numbers.item(rows[0]), keys.item(rows[0]))
        if old := into.get(key):
            kept = new if new.place < old.place else old
            kept.count, kept.shares, new = old.count + new.count, old.shares + new.shares, kept
        into[key] = new


def _of(records: Records, rows: NDArray[np.intp]) -> Gathered:
    first = rows.item(0)
    place = records.workgroups.item(first), records.invocations.item(first)
    arrived = records.operands[rows, 1:2]
    shares = float((1 / np.maximum(arrived, 1)).sum())
    present = records.invocations[rows[records.workgroups[rows] == place[0]]]
    absent = int(np.argmin(np.append(present == np.arange(len(present)), False)))
    row = 0 if records.rows is None else records.rows.item(first)
    operands = records.operands[first, 1:].tolist()
    return Gathered(place, operands, len(rows), shares, absent, records.rows is not None, row)
