"""Memory as lanes see it: cells of one scalar type, which no index can leave.

An address is `base` plus `index` plus a field, in cells. `base` is a Python integer, `index` is
None or an array, and neither is ever negative, so NumPy's own bounds check is the guard: the
common case pays for no other.
"""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.engines.interpreter.lanes import Lanes

# Below this many lanes, looking for a pattern in the indices costs more than it saves.
_PATTERN_LANES = 2048
# Below this many workgroups, copying whole rows of interleaved memory is slower than gathering.
_ROW_WORKGROUPS = 16


def _run(cells: Lanewise, cell: int, index: Lanewise) -> Lanewise:
    """A view of the cells, if each index is one more than the last and all are in bounds."""
    if index.size >= _PATTERN_LANES and index.item(-1) - (first := index.item(0)) == index.size - 1:
        flat, run = index.ravel(), cells[cell + first :][: index.size]
        if run.size == index.size and (flat[1:] > flat[:-1]).all():
            return run.reshape(index.shape)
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

    def load_cell(self, lanes: Lanes, cell: int, index: Lanewise) -> Lanewise:
        cells = self.cells
        if index is None:
            return cells[cell] if cell < cells.size else self._zero
        if (run := _run(cells, cell, index)) is not None:
            return run.copy()
        return self._gather(cells[cell:], index)

    def store_cell(self, lanes: Lanes, cell: int, index: Lanewise, value: Lanewise) -> None:
        cells = self.cells
        if index is None:
            if cell < cells.size:
                cells[cell] = value.flat[-1] if value.ndim else value
        elif index.size == lanes.count and (run := _run(cells, cell, index)) is not None:
            run[...] = value
        else:
            self._scatter(lanes, cells[cell:], index.astype(np.intp, copy=False), value)

    def load(
        self, lanes: Lanes, base: int, index: Lanewise, fields: Sequence[int]
    ) -> list[Lanewise]:
        return [self.load_cell(lanes, base + field, index) for field in fields]

    def store(
        self,
        lanes: Lanes,
        base: int,
        index: Lanewise,
        fields: Sequence[int],
        values: Sequence[Lanewise],
    ) -> None:
        for field, value in zip(fields, values, strict=True):
            self.store_cell(lanes, base + field, index, value)


class _Owned(Storage):
    """`length` cells for each of several owners."""

    def __init__(self, cells: Lanewise, length: int, owners: int) -> None:
        super().__init__(cells)
        self._length, self._owners = length, owners

    def load_cell(self, lanes: Lanes, cell: int, index: Lanewise) -> Lanewise:
        return self._gather(*self.place(lanes, cell, index))

    def store_cell(self, lanes: Lanes, cell: int, index: Lanewise, value: Lanewise) -> None:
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

    def load_cell(self, lanes: Lanes, cell: int, index: Lanewise) -> Lanewise:
        if index is None and lanes.count == self._owners and cell < self._length:
            return self._rows[cell].reshape(lanes.shape).copy()
        return super().load_cell(lanes, cell, index)

    def store_cell(self, lanes: Lanes, cell: int, index: Lanewise, value: Lanewise) -> None:
        if index is None and lanes.count == self._owners and cell < self._length:
            self._rows[cell].reshape(lanes.shape)[...] = value
        else:
            super().store_cell(lanes, cell, index, value)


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

    def load_cell(self, lanes: Lanes, cell: int, index: Lanewise) -> Lanewise:
        if self._whole_rows(lanes, index):
            try:
                return self._rows[cell:].take(index, axis=0).T
            except IndexError:
                pass
        return super().load_cell(lanes, cell, index)

    def store_cell(self, lanes: Lanes, cell: int, index: Lanewise, value: Lanewise) -> None:
        if self._whole_rows(lanes, index):
            try:
                self._rows[cell:][index] = value.reshape(-1, 1) if value.ndim == 1 else value.T
                return
            except IndexError:
                pass
        super().store_cell(lanes, cell, index, value)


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
