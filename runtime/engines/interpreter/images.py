"""Image operations: hands the lanes of each descriptor to `images.access`."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import ImageAccess, Region
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise, signed
from vkscope.runtime.engines.interpreter import atomics
from vkscope.runtime.engines.interpreter.lanes import Lanes
from vkscope.runtime.resources.descriptors.descriptor import ImageDescriptor
from vkscope.runtime.resources.images import access

_SAMPLING = (op.IMAGE_SAMPLE, op.IMAGE_GATHER, op.IMAGE_LOD)
OPERATIONS = (
    *_SAMPLING,
    *(op.IMAGE_READ, op.IMAGE_WRITE, op.IMAGE_ATOMIC),
    *(op.IMAGE_SIZE, op.IMAGE_LEVELS, op.IMAGE_SAMPLES),
)
_LISTS = ("coordinates", "texel", "offset", "offsets", "gradient_x", "gradient_y")


def perform(
    instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]
) -> Sequence[Lanewise]:
    detail = instruction.detail_as(ImageAccess)
    dispatch = lanes.batch.dispatch

    def element(region: Region, index: Lanewise) -> Lanewise:
        return np.minimum(index, len(dispatch.descriptors(region))).astype(np.uint64)

    def descriptor(region: Region, index: int) -> ImageDescriptor:
        found = dispatch.descriptor(region, index)
        return found if isinstance(found, ImageDescriptor) else ImageDescriptor()

    def with_descriptors(key: int, lanes: Lanes, values: Sequence[Lanewise]) -> Sequence[Lanewise]:
        view = descriptor(detail.image, key >> 32).view
        sampler = descriptor(detail.sampler, key & 0xFFFFFFFF).sampler
        dtypes = [result.type.dtype for result in instruction.results]
        if view is None or (sampler is None and instruction.operation in _SAMPLING):
            return [dtype.type(0) for dtype in dtypes]
        if instruction.operation.effect is op.Effect.WRITES:
            dispatch.written[id(view)] = view
        arguments = named_arguments(detail.arguments, lanes, values)
        if instruction.operation is op.IMAGE_ATOMIC:
            return _atomic(
                instruction, lanes, view, arguments, values[len(values) - len(arguments["texel"]) :]
            )
        results = _call(instruction.operation, view, sampler, arguments)
        padded = [*results, 0, 0, 0]
        return [_as_result(lanes, x, dtype) for x, dtype in zip(padded, dtypes, strict=False)]

    key = element(detail.image, operands[0]) << 32 | element(detail.sampler, operands[1])
    return lanes.by_key(key, operands[2:], with_descriptors)


def named_arguments(
    names: Sequence[tuple[str, int]], lanes: Lanes, values: Sequence[Lanewise]
) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    remaining = (lanes.spread(signed(x) if x.dtype.kind == "u" else x) for x in values)
    for name, count in names:
        scalars = list(islice(remaining, count))
        arguments[name] = scalars if name in _LISTS else scalars[0]
    if "gradient_x" in arguments:
        arguments["gradients"] = arguments.pop("gradient_x"), arguments.pop("gradient_y")
    if offsets := arguments.get("offsets"):
        arguments["offsets"] = [offsets[n : n + 2] for n in range(0, len(offsets), 2)]
    if "component" in arguments:
        arguments["component"] = int(arguments["component"][0])
    return arguments


def _call(
    operation: op.Operation, view: Any, sampler: Any, arguments: dict[str, Any]
) -> Sequence[Lanewise]:
    if operation is op.IMAGE_READ:
        return access.read(view, **arguments)
    if operation is op.IMAGE_SAMPLE:
        return access.sample(view, sampler, **arguments)
    if operation is op.IMAGE_GATHER:
        return access.gather(view, sampler, **arguments)
    if operation is op.IMAGE_LOD:
        return access.query_level(view, sampler, **arguments)
    if operation is op.IMAGE_SIZE:
        return access.size(view, arguments.get("level"))
    if operation is op.IMAGE_WRITE:
        access.write(view, **arguments)
        return ()
    return [access.levels(view) if operation is op.IMAGE_LEVELS else access.samples(view)]


def _as_result(lanes: Lanes, value: Lanewise, dtype: np.dtype[Any]) -> Lanewise:
    if isinstance(value, int):
        return dtype.type(value)
    # Where a shader and a view disagree on the type, the value is undefined: GPUs give the bits.
    same_size = value.itemsize == dtype.itemsize
    return lanes.shaped(value.view(dtype) if same_size else value.astype(dtype))


def _atomic(
    instruction: Instruction,
    lanes: Lanes,
    view: Any,
    arguments: dict[str, Any],
    values: Sequence[Lanewise],
) -> Sequence[Lanewise]:
    if not (values or instruction.results):
        return ()
    dtype = values[0].dtype if values else instruction.results[0].type.dtype
    data, offsets, valid = access.texel_bytes(view, arguments["coordinates"], arguments["sample"])
    cells = data[: data.size - data.size % dtype.itemsize].view(dtype)
    positions = lanes.shaped(np.where(valid, offsets // dtype.itemsize, cells.size))
    return atomics.perform(instruction, lanes, cells, positions, values)
