"""Storage images and texel buffers: reads, writes, queries and atomics."""

import math
import re
from collections.abc import Callable

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.image.texels import (
    BUFFER,
    CUBES,
    LAYERED,
    PLANE,
    SHAPES,
    Shape,
    declare_image,
    random_texels,
    texel_at,
)
from vkscope.cts_subset.cases.operands import (
    INVOCATIONS,
    Array,
    between,
    everywhere,
    kind_of,
    noise,
)
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.cases.spirv_assembly import atomic
from vkscope.cts_subset.harness import Buffer, Descriptor, Device, Image, vk

SUFFIXES = {"UNORM": "", "SNORM": "Snorm", "UINT": "ui", "SINT": "i", "SFLOAT": "f"}
FORMATS = {
    "".join(f"{name}{bits}" for name in names) + f"_{numeric}": f"{names.title()}{bits}{suffix}"
    for names in ("R", "RG", "RGBA")
    for bits, without in ((8, "SFLOAT"), (16, "$^"), (32, "NORM"))
    for numeric, suffix in SUFFIXES.items()
    if not re.search(without, numeric)
} | {
    "A2B10G10R10_UNORM_PACK32": "Rgb10A2",
    "A2B10G10R10_UINT_PACK32": "Rgb10a2ui",
    "B10G11R11_UFLOAT_PACK32": "R11fG11fB10f",
}


def cube_arrays(shape: Shape, **_: object) -> list[str]:
    return ["imageCubeArray"] * (shape == CUBES[1])


def _storage(
    device: Device, format: str, shape: Shape, data: Array
) -> tuple[Descriptor, Callable[[], Array]]:
    """An image or a texel buffer that holds these bytes, and a way to get them back."""
    if shape == BUFFER:
        buffer = Buffer(device, data)
        return buffer.texels(format), buffer.read
    flags = vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT * shape.cube
    image = Image(device, format, shape.extent, layers=shape.layers, flags=flags)
    image.write(data)
    descriptor = image.descriptor(view=image.view(shape.view))
    return descriptor, lambda: image.read(np.uint8, data.shape[-1]).reshape(data.shape)


def _distinct(shape: Shape) -> Array:
    """A texel of its own for each invocation."""
    order = np.random.default_rng(0).permutation(math.prod(shape.bounds()))[:INVOCATIONS]
    return np.stack(np.unravel_index(order, shape.bounds()), 1).astype(np.int32).squeeze()


def _copy(device: Device, format: str, shape: Shape, declared: str, *, stray: bool = False) -> None:
    """Read one image, and write what should have been read to another."""
    shader, at = Shader(), _distinct(shape)
    source, target = (random_texels(format, shape.bounds()[::-1], seed) for seed in (0, 1))
    shader.capability("StorageImageExtendedFormats")
    if declared == "Unknown":
        shader.capability("StorageImageReadWithoutFormat", "StorageImageWriteWithoutFormat")
    values = texel_at(source.values, at)
    first, second = (
        declare_image(shader, binding, kind_of(values[:, 0]), shape, storage_format=declared)
        for binding in (1, 2)
    )
    inside = noise("bool") | (not stray)
    for number, lane in enumerate(np.flatnonzero(~inside)):
        row = at.reshape(INVOCATIONS, -1)[lane]
        axis = number % len(row)
        row[axis] = (-1, shape.bounds()[axis], 2**31 - 1, -(2**31), 2**16)[number % 5]
    seen = values * inside[:, None].astype(values.dtype)
    shader.check("OpImageRead", first, at, gives=seen, within=source.tolerance)
    shader.check("OpImageQuerySize", first, gives=everywhere(shape.size()))
    shader.add(f"OpImageWrite {second} {shader.value(at)} {shader.value(values)}")
    written, read_back = _storage(device, format, shape, target.data)
    shader.run(device, _storage(device, format, shape, source.data)[0], written)
    places = tuple(at[inside].reshape(inside.sum(), -1).T[::-1])
    target.data[places] = source.data[places]
    expect.equal(read_back(), target.data, "bytes written")


@case("shaderStorageImageExtendedFormats", format=FORMATS.keys())
def formats(device: Device, format: str) -> None:
    _copy(device, format, PLANE, FORMATS[format])


@case(
    "shaderStorageImageReadWithoutFormat",
    "shaderStorageImageWriteWithoutFormat",
    format=("R8G8B8A8_SNORM", "R16G16_SINT", "B8G8R8A8_UNORM"),
)
def without_format(device: Device, format: str) -> None:
    _copy(device, format, PLANE, "Unknown")


@case(cube_arrays, shape=(*SHAPES, BUFFER))
def shapes(device: Device, shape: Shape) -> None:
    _copy(device, "R16G16B16A16_SFLOAT", shape, "Rgba16f")


@case("robustImageAccess2", "robustBufferAccess2", cube_arrays, shape=(*SHAPES, BUFFER))
def out_of_range(device: Device, shape: Shape) -> None:
    _copy(device, "R32G32B32A32_UINT", shape, "Rgba32ui", stray=True)


@case("shaderStorageImageMultisample", shape=(PLANE, LAYERED[1]))
def samples_are_separate(device: Device, shape: Shape) -> None:
    shader, at = Shader(), _distinct(shape)
    shader.capability("StorageImageMultisample", *["ImageMSArray"] * shape.arrayed)
    image = declare_image(shader, 1, "u32", shape, storage_format="Rgba32ui", multisampled=True)
    values = np.stack([noise("v4u32", sample) for sample in range(4)])
    for sample, value in enumerate(values):
        shader.add(
            f"OpImageWrite {image} {shader.value(at)} {shader.value(value)} Sample %s32_{sample}"
        )
    which = between("s32", 0, 4)
    shader.check("OpImageRead", image, at, "Sample", which, gives=values[which, np.arange(len(at))])
    shader.check("OpImageQuerySamples", image, gives=everywhere(np.int32(4)))
    made = Image(device, "R32G32B32A32_UINT", shape.extent, layers=shape.layers, samples=4)
    shader.run(device, made.descriptor())


def _atomic_needs(kind: str, shape: Shape) -> list[str]:
    floats = [f"shaderImageFloat32Atomic{name}" for name in atomic.FLOAT]
    return {"64": ["shaderInt64", "shaderImageInt64Atomics"], "f32": floats}.get(
        kind.lstrip("us"), []
    )


@case(_atomic_needs, kind=("u32", "s32", "f32", "u64", "s64"), shape=(LAYERED[1], BUFFER))
def atomics(device: Device, kind: str, shape: Shape) -> None:
    shader, at = Shader(), _distinct(shape)
    numeric = {"u": "UINT", "s": "SINT", "f": "SFLOAT"}[kind[0]]
    declared = f"R{kind[1:]}{SUFFIXES[numeric]}"
    if kind.endswith("64"):
        shader.capability("Int64Atomics", "Int64ImageEXT")
    declare_image(shader, 1, kind, shape, storage_format=declared)
    pointer = shader.emit(f"Image_{kind}", "OpImageTexelPointer %image1", at, "%u32_0")
    if kind == "f32":
        last = [atomic.check_floats(shader, pointer, kind, name) for name in atomic.FLOAT][-1]
    else:
        last = atomic.check_integers(shader, pointer, kind)
    zeros = np.zeros((*shape.bounds()[::-1], last.itemsize), np.uint8)
    descriptor, read_back = _storage(device, f"R{kind[1:]}_{numeric}", shape, zeros)
    shader.run(device, descriptor)
    expect.equal(texel_at(read_back(), at).view(last.dtype)[:, 0], last, "texels")
