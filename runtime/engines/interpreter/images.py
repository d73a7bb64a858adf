"""Image operations that were not expanded: hands the lanes of each descriptor to the rules."""

from collections.abc import Sequence

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.details import ImageAccess, Region
from vkscope.runtime.compiler.ir.evaluator import EVALUATOR
from vkscope.runtime.compiler.ir.program import Instruction
from vkscope.runtime.compiler.ir.scalars import Lanewise
from vkscope.runtime.engines.interpreter import atomics
from vkscope.runtime.engines.interpreter.lanes import Lanes
from vkscope.runtime.resources.descriptors.descriptor import ImageDescriptor
from vkscope.runtime.resources.images import access
from vkscope.runtime.resources.images.arrays import ArrayTexture, texel_offsets
from vkscope.runtime.resources.images.texture import Operands
from vkscope.runtime.resources.images.view import View

OPERATIONS = access.OPERATIONS


def perform(
    instruction: Instruction, lanes: Lanes, operands: Sequence[Lanewise]
) -> Sequence[Lanewise]:
    operation, detail = instruction.operation, instruction.detail_as(ImageAccess)
    dispatch, types = lanes.batch.dispatch, [each.type for each in instruction.results]

    def element(region: Region, index: Lanewise) -> Lanewise:
        return np.minimum(index, len(dispatch.descriptors(region))).astype(np.uint64)

    def descriptor(region: Region, index: int) -> ImageDescriptor:
        found = dispatch.descriptor(region, index)
        return found if isinstance(found, ImageDescriptor) else ImageDescriptor()

    def with_descriptors(key: int, lanes: Lanes, values: Sequence[Lanewise]) -> Sequence[Lanewise]:
        view = descriptor(detail.image, key >> 32).view
        sampler = descriptor(detail.sampler, key & 0xFFFFFFFF).sampler
        if view is None or (sampler is None and operation in access.SAMPLING):
            return [each.dtype.type(0) for each in types]
        if operation.effect is op.Effect.WRITES:
            dispatch.written[id(view)] = view
        named = access.operands_of(detail.arguments, [EVALUATOR.number(each) for each in values])
        if operation is op.IMAGE_ATOMIC:
            return _atomic(instruction, lanes, view, named)
        state = sampler.state if sampler else None
        return [x.held for x in access.perform(operation, ArrayTexture(view), state, named, types)]

    key = element(detail.image, operands[0]) << 32 | element(detail.sampler, operands[1])
    return lanes.by_key(key, operands[2:], with_descriptors)


def _atomic(
    instruction: Instruction, lanes: Lanes, view: View, operands: Operands
) -> Sequence[Lanewise]:
    values = [each.held for each in operands.texel]
    if not (values or instruction.results):
        return ()
    dtype = values[0].dtype if values else instruction.results[0].type.dtype
    data, (offsets, is_inside) = view.data, texel_offsets(view, operands)
    cells = data[: data.size - data.size % dtype.itemsize].view(dtype)
    positions = np.where(is_inside, offsets // dtype.itemsize, cells.size)[()]
    return atomics.perform(instruction, lanes, cells, positions, values)
