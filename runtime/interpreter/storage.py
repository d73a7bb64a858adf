"""Memory as lanes see it: cells of one scalar type, which no index can leave.

An address is `base` plus `index` plus a field, in cells. `base` is a Python integer, `index` is
None or an array, and neither is ever negative, so NumPy's own bounds check is the guard: the
common case pays for no other.
"""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.interpreter.lanes import Lanes
from vkscope.runtime.ir.scalars import Lanewise

# Below this many lanes, looking for a pattern in the indices costs more than it saves.
_PATTERN_LANES = 2048
# Below this many workgroups, copying whole rows of interleaved memory is slower than gathering.
_ROW_WORKGROUPS = 16


def _consecutive(index: Lanewise) -> int | None:
    """The first index, if each of the others is one more than the last."""
    if index.size >= _PATTERN_LANES and index.item(-1) - (first := index.item(0)) == index.size - 1:
        flat = index.ravel()
        if (flat[1:] > flat[:-1]).all():
            return int(first)
    return None


class Storage:
    """Memory that all lanes share. Outside it, loads give zero and stores are dropped."""

    def __init__(self, cells: Lanewise) -> None:
        self.cells = cells
        self._zero = cells.dtype.type(0)

    def place(self, lanes: Lanes, cell: int, index: Lanewise) -> tuple[Lanewise, Lanewise]:
        """An array, and each lane's position in it; a position past its end is out of bounds."""
        return self.cells[cell:], np.intp(0) if index is None else index

    def _gather(self, cells: Lanewise, positions: Lanewise) -> Lanewise:
        try:
            return cells.take(positions)
        except IndexError:
            if not (cells.size and positions.ndim):
                return self._zero
            return np.where(positions < cells.size, cells.take(positions, mode="clip"), self._zero)

    def _scatter(self, lanes: Lanes, cells: Lanewise, positions: Lanewise, value: Lanewise) -> None:
        if value.ndim and positions.size != lanes.count:
            positions, value = lanes.spread(positions), lanes.spread(value)
        try:
            cells[positions] = value
        except IndexError:
            positions = lanes.spread(positions)
            inside = positions < cells.size
            cells[positions[inside]] = lanes.spread(value)[inside]

    def load(
        self, lanes: Lanes, base: int, index: Lanewise, fields: Sequence[int]
    ) -> list[Lanewise]:
        cells = self.cells
        if index is None:
            size = cells.size - base
            return [cells[base + field] if field < size else self._zero for field in fields]
        if (first := _consecutive(index)) is not None and len(fields) == 1:
            run = cells[base + fields[0] + first :][: index.size]
            if run.size == index.size:
                return [run.reshape(index.shape).copy()]
        index = index.astype(np.intp, copy=False)
        return [self._gather(cells[base + field :], index) for field in fields]

    def store(
        self,
        lanes: Lanes,
        base: int,
        index: Lanewise,
        fields: Sequence[int],
        values: Sequence[Lanewise],
    ) -> None:
        cells = self.cells
        if index is None:
            for field, value in zip(fields, values, strict=True):
                if base + field < cells.size:
                    cells[base + field] = value.flat[-1] if value.ndim else value
            return
        if index.size == lanes.count and (first := _consecutive(index)) is not None:
            run = cells[base + fields[0] + first :][: index.size]
            if run.size == index.size and len(fields) == 1:
                run.reshape(index.shape)[...] = values[0]
                return
        index = index.astype(np.intp, copy=False)
        for field, value in zip(fields, values, strict=True):
            self._scatter(lanes, cells[base + field :], index, value)


class _Owned(Storage):
    """`length` cells for each of several owners."""

    def __init__(self, cells: Lanewise, length: int, owners: int) -> None:
        super().__init__(cells)
        self._length, self._owners = length, owners

    def load(
        self, lanes: Lanes, base: int, index: Lanewise, fields: Sequence[int]
    ) -> list[Lanewise]:
        return [self._load_cell(lanes, base + field, index) for field in fields]

    def store(
        self,
        lanes: Lanes,
        base: int,
        index: Lanewise,
        fields: Sequence[int],
        values: Sequence[Lanewise],
    ) -> None:
        for field, value in zip(fields, values, strict=True):
            self._store_cell(lanes, base + field, index, value)

    def _load_cell(self, lanes: Lanes, cell: int, index: Lanewise) -> Lanewise:
        return self._gather(*self.place(lanes, cell, index))

    def _store_cell(self, lanes: Lanes, cell: int, index: Lanewise, value: Lanewise) -> None:
        self._scatter(lanes, *self.place(lanes, cell, index), value)


class _Interleaved(_Owned):
    """All owners' copies of a cell lie side by side, since lanes tend to agree on the index."""

    def __init__(self, dtype: np.dtype[np.generic], length: int, owners: int) -> None:
        self._rows = np.zeros((length, owners), dtype)
        super().__init__(self._rows.reshape(-1), length, owners)

    def _owner(self, lanes: Lanes) -> Lanewise:
        raise NotImplementedError

    def place(self, lanes: Lanes, cell: int, index: Lanewise) -> tuple[Lanewise, Lanewise]:
        cells, owner = self.cells[min(cell, self._length) * self._owners :], self._owner(lanes)
        if index is None:
            return cells, owner
        return cells, np.multiply(index, self._owners, dtype=np.intp) + owner


class PrivateStorage(_Interleaved):
    def _owner(self, lanes: Lanes) -> Lanewise:
        return lanes.ids

    def _load_cell(self, lanes: Lanes, cell: int, index: Lanewise) -> Lanewise:
        if index is None and lanes.count == self._owners and cell < self._length:
            return self._rows[cell].reshape(lanes.shape).copy()
        return super()._load_cell(lanes, cell, index)

    def _store_cell(self, lanes: Lanes, cell: int, index: Lanewise, value: Lanewise) -> None:
        if index is None and lanes.count == self._owners and cell < self._length:
            self._rows[cell].reshape(lanes.shape)[...] = value
        else:
            super()._store_cell(lanes, cell, index, value)


class SharedStorage(_Interleaved):
    def _owner(self, lanes: Lanes) -> Lanewise:
        return lanes.workgroup

    def _whole_rows(self, lanes: Lanes, index: Lanewise) -> bool:
        """Whether every workgroup of the batch uses the same indices."""
        return (
            index is not None
            and index.ndim == 1
            and lanes.is_grid
            and lanes.shape[0] == self._owners >= _ROW_WORKGROUPS
        )

    def _load_cell(self, lanes: Lanes, cell: int, index: Lanewise) -> Lanewise:
        if self._whole_rows(lanes, index):
            try:
                return self._rows[cell:].take(index, axis=0).T
            except IndexError:
                pass
        return super()._load_cell(lanes, cell, index)

    def _store_cell(self, lanes: Lanes, cell: int, index: Lanewise, value: Lanewise) -> None:
        if self._whole_rows(lanes, index):
            try:
                self._rows[cell:][index] = value.reshape(-1, 1) if value.ndim == 1 else value.T
                return
            except IndexError:
                pass
        super()._store_cell(lanes, cell, index, value)


class AliasedStorage(_Owned):
    """Memory with a true byte layout: one owner's cells follow another's."""

    def __init__(self, cells: Lanewise, length: int, owners: int, private: bool) -> None:
        super().__init__(cells, length, owners)
        self._private = private

    def place(self, lanes: Lanes, cell: int, index: Lanewise) -> tuple[Lanewise, Lanewise]:
        within = np.add(0 if index is None else index, min(cell, self._length), dtype=np.intp)
        outside = (within >= self._length) * self.cells.size
        owner = lanes.ids if self._private else lanes.workgroup
        return self.cells, within + outside + owner * (self.cells.size // self._owners)
