"""What a descriptor holds, in full: enough to make the same one again.

Enumerants are the specification's names without their prefix, such as "R8_UNORM" or "LINEAR".
"""

from dataclasses import dataclass

from vkscope.runtime.base.spans import Spans
from vkscope.runtime.observation.views.synchronization import Object, Range


@dataclass(frozen=True)
class ImageLevel:
    """One mip level of one aspect. Its slices, rows and texel blocks follow without padding."""

    aspect: str
    level: int
    offset: int  # in the image's bytes
    extent: tuple[int, int, int]
    block_side: int  # in texels
    block_size: int  # in bytes, with all its samples


@dataclass(frozen=True)
class ImageShape:
    format: str
    dimensions: int
    extent: tuple[int, int, int]
    layers: int
    samples: int
    levels: tuple[ImageLevel, ...]


@dataclass(frozen=True)
class ImageView:
    type: str
    aspect: str
    first_level: int
    level_count: int
    first_layer: int
    layer_count: int
    swizzle: tuple[str, str, str, str]


@dataclass(frozen=True)
class Sampler:
    mag_filter: str
    min_filter: str
    mipmap_mode: str
    address_modes: tuple[str, str, str]
    lod_bias: float
    min_lod: float
    max_lod: float
    max_anisotropy: float
    compare: str  # "ALWAYS" if comparing is off
    border: tuple[float, float, float, float]
    unnormalized: bool
    reduction: str


@dataclass(frozen=True)
class Descriptor:
    """One element of a binding."""

    type: str  # as the shader uses it, so a dynamic buffer or an inline block is a plain buffer
    is_written: bool = True
    range: Range | None = None
    spans: Spans = Spans()  # noqa: RUF009, since it is immutable
    resource: Object | None = None  # the buffer or the image
    format: str | None = None  # of a view
    image: ImageShape | None = None
    view: ImageView | None = None
    sampler: Sampler | None = None
