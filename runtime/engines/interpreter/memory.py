"""Loads, stores and atomics: from an instruction's operands to a storage and an address in it."""

from collections.abc import Callable, Sequence

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import Access, Region, Space
from vkscope.runtime.compiler.ir.program import Instruction, Value
from vkscope.runtime.compiler.ir.scalars import I32, Lanewise, Scalar
from vkscope.runtime.engines.interpreter import atomics
from vkscope.runtime.engines.interpreter.lanes import Frame, Lanes, Step
from vkscope.runtime.engines.interpreter.storage import Storage
from vkscope.runtime.engines.launch import AddressSpace

Address = tuple[int, Lanewise]  # `base` and `index`, as `storage` has them
Action = Callable[[Storage, Lanes, int, Lanewise, Frame, Sequence[int]], Sequence[Lanewise]]

# Past the end of any region, yet far from overflow when storage multiplies it by its owners.
_FAR_AWAY = 1 << 44
_MOST_SIZE = np.iinfo(np.uint32).max
_SMALL_STRIDES = _FAR_AWAY >> 32


def byte_address(offset: int, terms: Sequence[tuple[int, int]], frame: Frame) -> Lanewise:
    """An address in 64 bits that wrap."""
    total: Lanewise = np.uint64(offset)
    for register, stride in terms:
        term = frame[register].astype(np.uint64)
        term *= np.uint64(stride)
        total = total + term if total.ndim or total else term
    return total


def _in_cells(address: Lanewise, size: int) -> Address:
    if not address.ndim:
        return min(int(address) // size, _FAR_AWAY), None
    return 0, np.minimum(address >> size.bit_length() - 1, _FAR_AWAY).view(np.intp)


def _addressing(
    access: Access, size: int, indices: Sequence[Value], registers: Sequence[int]
) -> Callable[[Frame], Address]:
    terms = list(zip(registers, access.strides, strict=True))
    offset = access.offset % (1 << 64)
    if (
        any(index.type is not I32 for index in indices)
        or any(stride % size for stride in access.strides)
        or sum(access.strides) // size > _SMALL_STRIDES
    ):
        return lambda frame: _in_cells(byte_address(offset, terms, frame), size)
    first = min(offset // size, _FAR_AWAY)
    terms = [(register, stride // size) for register, stride in terms]

    def locate(frame: Frame) -> Address:
        base, index = first, None
        for register, stride in terms:
            value = frame[register]
            if not value.ndim:
                base += int(value) * stride
                continue
            if stride != 1:
                value = np.multiply(value, stride, dtype=np.intp)
            index = value if index is None else np.add(index, value, dtype=np.intp)
        return base, index

    return locate


def allocation_starts(space: AddressSpace | None, address: Lanewise) -> Lanewise:
    """For each lane, the start of the allocation at or before its address; 0 if there is none."""
    if space is None:
        return np.uint64(0)
    found = space.resolve(int(address.min() if address.ndim else address))
    if found and (not address.ndim or int(address.max()) - found[0] < found[1].data.size):
        return np.uint64(found[0])
    starts, end = [0], 0
    for each in np.unique(address).tolist():
        if each >= end and (found := space.resolve(each)):
            starts.append(found[0])
            end = found[0] + found[1].data.size
    known = np.array(starts, np.uint64)
    return known[known.searchsorted(address, "right") - 1]


def make_step(instruction: Instruction, operands: Sequence[int], results: Sequence[int]) -> Step:
    operation = instruction.operation
    access = instruction.access
    region, count = access.region, access.address_operands
    element, *indices = instruction.operands[:count]
    index_registers, sources = operands[1:count], operands[count:]
    typed = instruction.results or instruction.operands[count:]
    if not typed:  # an atomic load that nothing uses
        return lambda frame: None
    scalar, writes = typed[0].type, bool(sources)
    act = _action(instruction, scalar, access)
    locate = _addressing(access, scalar.size, indices, index_registers)

    by_address = region.space is Space.DEVICE_ADDRESS
    if element.constant is not None and not by_address:
        key = (region, scalar, writes, int(element.constant))

        def in_known_storage(frame: Frame) -> None:
            lanes = frame[0]
            base, index = locate(frame)
            values = act(lanes.batch[key], lanes, base, index, frame, sources)
            for register, value in zip(results, values, strict=False):
                frame[register] = value

        def load_one(frame: Frame) -> None:
            lanes = frame[0]
            base, index = locate(frame)
            frame[results[0]] = lanes.batch[key].load_cell(lanes, base + first_field, index)

        def store_one(frame: Frame) -> None:
            lanes = frame[0]
            base, index = locate(frame)
            lanes.batch[key].store_cell(lanes, base + first_field, index, frame[sources[0]])

        if operation is op.ATOMIC or len(access.fields) > 1:
            return in_known_storage
        first_field = access.fields[0] // scalar.size
        return store_one if writes else load_one

    terms = list(zip(index_registers, access.strides, strict=True))
    offset = access.offset % (1 << 64)
    after_address = range(1, len(sources) + 1)

    def in_part(which: int, lanes: Lanes, values: Sequence[Lanewise]) -> Sequence[Lanewise]:
        address = values[0] - np.uint64(which) if by_address else values[0]
        storage = lanes.batch[region, scalar, writes, which]
        return act(storage, lanes, *_in_cells(address, scalar.size), list(values), after_address)

    def in_chosen_storage(frame: Frame) -> None:
        lanes, address = frame[0], byte_address(offset, terms, frame)
        dispatch = lanes.batch.dispatch
        if by_address:
            which = allocation_starts(dispatch.launch.addresses, address)
        else:
            which = np.minimum(frame[operands[0]], len(dispatch.descriptors(region)))
        values = lanes.by_key(which, [address, *[frame[each] for each in sources]], in_part)
        for register, value in zip(results, values, strict=False):
            frame[register] = value

    return in_chosen_storage


def _action(instruction: Instruction, scalar: Scalar, access: Access) -> Action:
    fields = [field // scalar.size for field in access.fields]

    def load(
        storage: Storage, lanes: Lanes, base: int, index: Lanewise, _: Frame, __: Sequence[int]
    ) -> Sequence[Lanewise]:
        return storage.load(lanes, base, index, fields)

    def store(
        storage: Storage, lanes: Lanes, base: int, index: Lanewise, frame: Frame, of: Sequence[int]
    ) -> Sequence[Lanewise]:
        storage.store(lanes, base, index, fields, [frame[each] for each in of])
        return ()

    def atomic(
        storage: Storage, lanes: Lanes, base: int, index: Lanewise, frame: Frame, of: Sequence[int]
    ) -> Sequence[Lanewise]:
        cells, positions = storage.place(lanes, base, index)
        values = [frame[each] for each in of]
        return atomics.perform(instruction, lanes, cells, positions, values)

    if instruction.operation is op.ATOMIC:
        return atomic if len(instruction.operands) > access.address_operands else load
    return store if instruction.operation is op.STORE else load


def buffer_size(
    instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]
) -> Sequence[Lanewise]:
    dispatch, region = lanes.batch.dispatch, instruction.detail_as(Region)
    if region.space is Space.DEVICE_ADDRESS:

        def left(start: int, _: Lanes, values: Sequence[Lanewise]) -> Sequence[Lanewise]:
            end = np.uint64(start + dispatch.bytes_of(region, start).size)
            return [np.minimum(end - np.minimum(values[0], end), _MOST_SIZE).astype(np.uint32)]

        return lanes.by_key(allocation_starts(dispatch.launch.addresses, *operands), operands, left)
    element = np.minimum(operands[0], len(dispatch.descriptors(region)))
    return lanes.by_key(
        element, (), lambda which, _, __: [np.uint32(dispatch.bytes_of(region, which).size)]
    )
