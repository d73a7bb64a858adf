"""The image instructions on flat arrays, with their operands by name."""

import numpy as np

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.evaluator import EVALUATOR
from vkscope.runtime.compiler.ir.scalars import F32, I32
from vkscope.runtime.resources.images import access
from vkscope.runtime.resources.images.arrays import ArrayTexture, texel_offsets
from vkscope.runtime.resources.images.texture import Operands


def _operands(gradients=None, **named):
    if gradients:
        named["gradient_x"], named["gradient_y"] = gradients
    lists = {name: x if isinstance(x, list) else [x] for name, x in named.items()}
    return Operands(**{name: list(map(EVALUATOR.number, x)) for name, x in lists.items()})


@np.errstate(all="ignore")
def _perform(operation, view, sampler, coordinates, **named):
    format, operands = view.format, _operands(coordinates=coordinates, **named)
    scalar, dtype = format.texel_scalar, format.texel_type
    if "reference" in named:
        scalar, dtype = F32, np.float32
    results = access.perform(operation, ArrayTexture(view), sampler, operands, [scalar] * 4)
    return [np.broadcast_to(each.held, coordinates[0].shape).view(dtype) for each in results]


def read(view, coordinates, **named):
    return _perform(op.IMAGE_READ, view, None, coordinates, **named)


def write(view, coordinates, texel, **named):
    _perform(op.IMAGE_WRITE, view, None, coordinates, texel=texel, **named)


def sample(view, sampler, coordinates, **named):
    return _perform(op.IMAGE_SAMPLE, view, sampler, coordinates, **named)


def gather(view, sampler, coordinates, **named):
    return _perform(op.IMAGE_GATHER, view, sampler, coordinates, component=np.uint32(0), **named)


def size(view):
    sides = access.perform(op.IMAGE_SIZE, ArrayTexture(view), None, Operands(), [I32, I32])
    return [each.held for each in sides]


def texel_bytes(view, coordinates, sample):
    return view.data, *texel_offsets(view, _operands(coordinates=coordinates, sample=sample))
