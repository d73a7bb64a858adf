"""Sampled images, against the specification's chapter on image operations.

Coordinates fall on odd sixteenths of a texel: every driver has the precision for them, and none
lies on a boundary that it could round either way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.image.storage import cube_arrays
from vkscope.cts_subset.cases.image.texels import (
    BUFFER,
    CUBES,
    LAYERED,
    LINE,
    PLANE,
    VOLUME,
    Shape,
    declare_image,
    random_texels,
    texel_at,
)
from vkscope.cts_subset.cases.operands import INVOCATIONS, Array, between, everywhere, kind_of
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Buffer, Device, Image, Sampler, vk

SAMPLED = vk.VK_IMAGE_USAGE_SAMPLED_BIT
SAMPLE = "OpImageSampleExplicitLod"
BASE_LEVEL = "Lod %f32_0"
FILTER_ERROR = 0.01
# In the order of their enumerations.
FILTERS = {"nearest": 0, "linear": 1}
ADDRESS_MODES = "repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border", "mirror_clamp"
COMPARISONS: dict[str, Callable[[Array, Array], Array]] = {
    "never": lambda reference, texel: texel < 0,
    "less": np.less,
    "equal": np.equal,
    "less_or_equal": np.less_equal,
    "greater": np.greater,
    "not_equal": np.not_equal,
    "greater_or_equal": np.greater_equal,
    "always": lambda reference, texel: texel >= 0,
}
BORDERS = {"transparent": (0, (0, 0, 0, 0)), "black": (2, (0, 0, 0, 1)), "white": (4, (1, 1, 1, 1))}
GATHER_ORDER = (0, 1), (1, 1), (1, 0), (0, 0)


@dataclass(frozen=True)
class Texture:
    """The reference sampler. It takes coordinates in texels of level 0."""

    shape: Shape
    levels: list[Array]
    filter: int = 0
    address: str = "repeat"
    border: str = "white"

    def texel(self, at: Array, level: int = 0, layer: Any = None) -> Array:
        size = np.array(self.shape.bounds(level)[: at.shape[1]])
        mirrored = np.where(at < 0, -1 - at, at)
        wrapped = {
            "repeat": at % size,
            "mirrored_repeat": np.minimum(at % (2 * size), 2 * size - 1 - at % (2 * size)),
            "mirror_clamp": np.minimum(mirrored, size - 1),
        }.get(self.address, np.clip(at, 0, size - 1))
        found = texel_at(self.levels[level], wrapped if layer is None else np.c_[wrapped, layer])
        outside = (wrapped != at).any(1, keepdims=True) & (self.address == "clamp_to_border")
        return np.where(outside, np.array(BORDERS[self.border][1], np.float32), found)

    def footprint(self, at: Array, level: int = 0, layer: Any = None) -> tuple[Array, Array]:
        """The texels that the filter takes in, and their weights."""
        at = at * self.shape.bounds(level)[: at.shape[1]] / self.shape.extent - self.filter / 2
        first, fraction = np.floor(at).astype(int), at % 1 * self.filter
        corners = np.array([*product(range(self.filter + 1), repeat=at.shape[1])])
        weights = np.where(corners[:, None], fraction, 1 - fraction).prod(-1, keepdims=True)
        return np.stack([self.texel(first + corner, level, layer) for corner in corners]), weights

    def sample(self, at: Array, level: int = 0, layer: Any = None) -> Array:
        texels, weights = self.footprint(at, level, layer)
        return np.asarray((texels * weights).sum(0), np.float32)

    def gather(self, at: Array, offsets: Any = GATHER_ORDER) -> Array:
        first = np.floor(at - 0.5).astype(int)
        return np.stack([self.texel(first + offset) for offset in offsets], -1)

    def points(self) -> tuple[Array, Array]:
        """In and around the image: in texels, and normalized."""
        spread = np.random.default_rng(0).uniform(-1.5, 2.5, (INVOCATIONS, len(self.shape.extent)))
        at = (np.floor(spread * self.shape.extent * 8) + 0.5) / 8
        return at, (at / self.shape.extent).astype(np.float32)

    def image(self, device: Device) -> Image:
        depth = self.levels[0].shape[-1] == 1
        image = Image(
            device,
            "D32_SFLOAT" if depth else "R16G16B16A16_SFLOAT",
            self.shape.extent,
            SAMPLED,
            levels=len(self.levels),
            layers=self.shape.layers,
            flags=vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT * self.shape.cube,
        )
        for level, values in enumerate(self.levels):
            image.write(values.astype(np.float32 if depth else np.float16), level)
        return image

    def sampler(self, device: Device, **members: Any) -> Sampler:
        modes = {f"addressMode{axis}": ADDRESS_MODES.index(self.address) for axis in "UVW"}
        filters = dict.fromkeys(("magFilter", "minFilter"), self.filter)
        border = {"borderColor": BORDERS[self.border][0]}
        return Sampler(device, **(modes | filters | border | members))

    def run(self, shader: Shader, device: Device, **sampler: Any) -> None:
        image = self.image(device)
        view = image.view(self.shape.view)
        shader.run(device, image.descriptor(self.sampler(device, **sampler), view))


def _setup(
    shape: Shape, levels: int = 1, components: int = 4, **sampling: Any
) -> tuple[Shader, str, Texture]:
    random, shader = np.random.default_rng(1), Shader()
    sizes = [(*shape.bounds(level)[::-1], components) for level in range(levels)]
    values = [random.integers(0, 65, size).astype(np.float32) / 64 for size in sizes]
    image = declare_image(shader, 1, "f32", shape, combined=True)
    return shader, image, Texture(shape, values, **sampling)


@case(
    lambda address, **_: ["samplerMirrorClampToEdge"] * (address == "mirror_clamp"),
    shape=(LINE, PLANE, VOLUME),
    filter=FILTERS,
    address=ADDRESS_MODES,
)
def addressing(device: Device, shape: Shape, filter: int, address: str) -> None:
    shader, image, texture = _setup(shape, filter=filter, address=address)
    at, normalized = texture.points()
    operands, error = (image, normalized.squeeze()), FILTER_ERROR * filter
    shader.check(SAMPLE, *operands, BASE_LEVEL, gives=texture.sample(at), within=error)
    offset = np.array([-8, 7, 1], np.int32)[: at.shape[1]]
    moved = "Lod|ConstOffset %f32_0", shader.constant(offset.squeeze()[()])
    shader.check(SAMPLE, *operands, *moved, gives=texture.sample(at + offset), within=error)
    projected = image, np.c_[normalized, np.ones(INVOCATIONS, np.float32)] * -4, BASE_LEVEL
    shader.check("OpImageSampleProjExplicitLod", *projected, gives=texture.sample(at), within=error)
    texture.run(shader, device)


@case(border=BORDERS.keys())
def unnormalized(device: Device, border: str) -> None:
    shader, image, texture = _setup(PLANE, filter=1, address="clamp_to_border", border=border)
    at = texture.points()[0].astype(np.float32)
    shader.check(SAMPLE, image, at, BASE_LEVEL, gives=texture.sample(at), within=FILTER_ERROR)
    texture.run(shader, device, unnormalizedCoordinates=True)


@case(shape=LAYERED)
def layers_round_and_clamp(device: Device, shape: Shape) -> None:
    shader, image, texture = _setup(shape, filter=1)
    at, normalized = texture.points()
    layer = np.floor(between("f32", -2, shape.layers + 2)) + between("f32", -0.4, 0.4, 1)
    gives = texture.sample(at, 0, np.clip(np.rint(layer), 0, shape.layers - 1).astype(int))
    shader.check(
        SAMPLE, image, np.c_[normalized, layer], BASE_LEVEL, gives=gives, within=FILTER_ERROR
    )
    texture.run(shader, device)


@case(mode=FILTERS, bias={"plain": 0, "biased": -1})
def mip_levels(device: Device, mode: int, bias: int) -> None:
    """One level for all, since a driver may share a level among neighbouring invocations."""
    shader, image, texture = _setup(PLANE, levels=5, filter=1)
    at, normalized = texture.points()
    least, most = 0.25 * mode, 3.25
    for level in -1, 0.25, 1.75, 2, 9:
        clamped = min(max(level + bias, least), most)
        low, weight = (int(clamped), clamped % 1) if mode else (round(clamped), 0)
        gives = texture.sample(at, low) * (1 - weight) + texture.sample(at, low + 1) * weight
        operands = image, normalized, "Lod", everywhere(np.float32(level))
        shader.check(SAMPLE, *operands, gives=gives, within=2 * FILTER_ERROR)
        if level % 1 == 0:
            steps = np.diag(2.0**level / np.array(PLANE.extent) * (0.5, -1)).astype(np.float32)
            gradients = image, normalized, "Grad", everywhere(steps[0]), everywhere(steps[1])
            shader.check(SAMPLE, *gradients, gives=gives, within=2 * FILTER_ERROR)
    texture.run(shader, device, mipmapMode=mode, mipLodBias=bias, minLod=least, maxLod=most)


@case(
    "samplerFilterMinmax", "filterMinmaxSingleComponentFormats", mode={"minimum": 1, "maximum": 2}
)
def reduction(device: Device, mode: int) -> None:
    shader, image, texture = _setup(PLANE, components=1, filter=1)
    at, normalized = texture.points()
    texels = texture.footprint(at)[0]
    sampled = shader.emit("v4f32", SAMPLE, image, normalized, BASE_LEVEL)
    gives = (np.min if mode == 1 else np.max)(texels[..., 0], axis=0)
    shader.check("OpCompositeExtract", sampled, 0, gives=gives)
    texture.run(shader, device, pNext=vk.VkSamplerReductionModeCreateInfo(reductionMode=mode))


@case(comparison=COMPARISONS.keys())
def depth_comparison(device: Device, comparison: str) -> None:
    shader, image, texture = _setup(PLANE, components=1)
    at, normalized = texture.points()
    depth, compare = texture.sample(at)[:, 0], COMPARISONS[comparison]
    reference = np.clip(depth + np.floor(between("f32", -1, 2)) / 8, 0, 1)
    gives = compare(reference, depth).astype(np.float32)
    shader.check(
        "OpImageSampleDrefExplicitLod", image, normalized, reference, BASE_LEVEL, gives=gives
    )
    projected = np.c_[normalized, np.ones(INVOCATIONS, np.float32)] * 2, reference * 2
    shader.check("OpImageSampleProjDrefExplicitLod", image, *projected, BASE_LEVEL, gives=gives)
    gives = compare(reference[:, None], texture.gather(at)[:, 0]).astype(np.float32)
    shader.check("OpImageDrefGather", image, normalized, reference, gives=gives)
    texture.run(shader, device, compareEnable=True, compareOp=[*COMPARISONS].index(comparison))


@case("shaderImageGatherExtended", address=ADDRESS_MODES[:4])
def gather(device: Device, address: str) -> None:
    shader, image, texture = _setup(PLANE, address=address)
    shader.capability("ImageGatherExtended")
    at, normalized = texture.points()
    for component in range(4):
        gives = texture.gather(at)[:, component]
        shader.check("OpImageGather", image, normalized, f"%u32_{component}", gives=gives)
    offset, four = between("v2s32", -8, 8), np.array([[-8, 7], [0, 0], [3, -2], [7, 1]], np.int32)
    operands = image, normalized, "%u32_1"
    shader.check(
        "OpImageGather", *operands, "Offset", offset, gives=texture.gather(at + offset)[:, 1]
    )
    offsets = shader.emit("a4v2s32", "OpConstantComposite", *map(shader.constant, four))
    gives = texture.gather(at, four)[:, 1]
    shader.check("OpImageGather", *operands, "ConstOffsets", offsets, gives=gives)
    texture.run(shader, device)


@case(cube_arrays, shape=CUBES)
def cube_faces(device: Device, shape: Shape) -> None:
    shader, image, texture = _setup(shape)
    at, layer = between("v2s32", 0, shape.extent[0]), between("s32", 0, shape.layers, 1)
    (s, t), one = ((at + 0.5) / shape.extent * 2 - 1).T, np.ones(INVOCATIONS)
    faces = [(one, -t, -s), (-one, -t, s), (s, one, t), (s, -one, -t), (s, -t, one), (-s, -t, -one)]
    direction = np.array(faces)[layer % 6, :, np.arange(INVOCATIONS)] * 3
    coordinates = np.c_[direction, layer // 6][:, : 3 + shape.arrayed].astype(np.float32)
    shader.check(SAMPLE, image, coordinates, BASE_LEVEL, gives=texture.texel(at, 0, layer))
    whole = shader.emit("Image", "OpImage", image)
    shader.check("OpImageQuerySizeLod", whole, "%s32_0", gives=everywhere(shape.size()))
    texture.run(shader, device)


@case(shape=(LINE, PLANE, VOLUME, *LAYERED))
def fetch_and_query(device: Device, shape: Shape) -> None:
    shader, combined, texture = _setup(shape, levels=4)
    image = shader.emit("Image", "OpImage", combined)
    shader.check("OpImageQueryLevels", image, gives=everywhere(np.int32(4)))
    for level, values in enumerate(texture.levels):
        bounds, lod = shape.bounds(level), everywhere(np.int32(level))
        at = np.random.default_rng(level).integers(0, bounds, (INVOCATIONS, len(bounds)), np.int32)
        shader.check("OpImageFetch", image, at.squeeze(), "Lod", lod, gives=texel_at(values, at))
        size = everywhere(shape.size(level))
        shader.check("OpImageQuerySizeLod", image, lod, gives=size)
    texture.run(shader, device)


@case()
def separate_sampler_and_swizzled_view(device: Device) -> None:
    """The view starts at level 1, too."""
    shader, texture = Shader(), _setup(PLANE, levels=2)[2]
    shader.add("%Sampler = OpTypeSampler")
    parts = declare_image(shader, 1, "f32", PLANE), shader.resource("sampler", 2, "Sampler")
    shader.add("%Combined = OpTypeSampledImage %Image")
    combined, (at, normalized) = shader.emit("Combined", "OpSampledImage", *parts), texture.points()
    gives = texture.sample(at, 1)[:, [3, 1, 0, 0]] * [True, True, False, True]
    shader.check(SAMPLE, combined, normalized, BASE_LEVEL, gives=gives)
    swizzle = (getattr(vk, f"VK_COMPONENT_SWIZZLE_{to}") for to in ("A", "IDENTITY", "ZERO", "R"))
    image = texture.image(device)
    view = image.view(level=1, components=vk.VkComponentMapping(*swizzle))
    shader.run(device, image.descriptor("sampled", view), texture.sampler(device).descriptor())


@case(
    use=[
        *product([BUFFER], ["R8_SNORM", "B8G8R8A8_UNORM", "R16G16_SINT", "R32G32B32A32_SFLOAT"]),
        *product([PLANE], ["R8G8B8A8_SRGB", "B8G8R8A8_SRGB", "A8B8G8R8_SINT_PACK32", "D16_UNORM"]),
        *product([PLANE], ["R5G6B5_UNORM_PACK16", "A1R5G5B5_UNORM_PACK16", "R8G8_UINT"]),
        *product([PLANE], ["B4G4R4A4_UNORM_PACK16", "E5B9G9R9_UFLOAT_PACK32"]),
    ]
)
def formats(device: Device, use: tuple[Shape, str]) -> None:
    shape, format = use
    shader, texels = Shader(), random_texels(format, shape.bounds()[::-1])
    at = between(f"{'v2' * (shape == PLANE)}s32", 0, min(shape.extent))
    values = texel_at(texels.values, at)
    image = declare_image(shader, 1, kind_of(values[:, 0]), shape)
    defined = np.arange(4) < (1 if format.startswith("D") else 4)
    shader.check("OpImageFetch", image, at, gives=values, within=texels.tolerance, where=defined)
    if shape == BUFFER:
        shader.run(device, Buffer(device, texels.data).texels(format, "uniform"))
    else:
        made = Image(device, format, shape.extent, SAMPLED)
        made.write(texels.data)
        shader.run(device, made.descriptor("sampled"))


@case("textureCompressionBC")
def compressed_blocks(device: Device) -> None:
    """The order of a BC1 block's two colours chooses thirds between them, or a half and a hole."""
    shader, colours = Shader(), random_texels("R5G6B5_UNORM_PACK16", (4, 8, 2))
    selectors = np.random.default_rng(0).integers(0, 256, (4, 8, 4), np.uint8)
    at = np.c_[between("s32", 0, 32), between("s32", 0, 16, 1)]
    first, second = texel_at(colours.values, at // 4).swapaxes(0, 1)
    codes = texel_at(colours.data.view(np.uint16), at // 4)
    palette = np.where(
        codes[:, 0] > codes[:, 1],
        [first, second, (2 * first + second) / 3, (first + 2 * second) / 3],
        [first, second, (first + second) / 2, 0 * first],
    )
    each = np.arange(INVOCATIONS)
    chosen = texel_at(selectors, at // 4)[each, at[:, 1] % 4] >> at[:, 0] % 4 * 2 & 3
    image = declare_image(shader, 1, "f32", PLANE)
    shader.check("OpImageFetch", image, at, gives=palette[chosen, each], within=0.02)
    made = Image(device, "BC1_RGBA_UNORM_BLOCK", PLANE.extent, SAMPLED)
    made.write(np.concatenate([colours.data.reshape(4, 8, 4), selectors], -1))
    shader.run(device, made.descriptor("sampled"))
