"""Sampler state. The enums have Vulkan's values."""

import enum
import math
from dataclasses import field

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.named import Named


class Filter(enum.Enum):
    """VkFilter and VkSamplerMipmapMode."""

    NEAREST = 0
    LINEAR = 1


class AddressMode(enum.Enum):
    REPEAT = 0
    MIRRORED_REPEAT = 1
    CLAMP_TO_EDGE = 2
    CLAMP_TO_BORDER = 3
    MIRROR_CLAMP_TO_EDGE = 4


class Compare(enum.Enum):
    NEVER = 0
    LESS = 1
    EQUAL = 2
    LESS_OR_EQUAL = 3
    GREATER = 4
    NOT_EQUAL = 5
    GREATER_OR_EQUAL = 6
    ALWAYS = 7


class Reduction(enum.Enum):
    WEIGHTED_AVERAGE = 0
    MIN = 1
    MAX = 2


class ColorModel(enum.Enum):
    """VkSamplerYcbcrModelConversion."""

    RGB_IDENTITY = 0
    YCBCR_IDENTITY = 1
    BT_709 = 2
    BT_601 = 3
    BT_2020 = 4


@frozen
class Conversion:
    """A sampler Y'CbCr conversion. A view has the same as its sampler, and keeps it."""

    model: ColorModel = ColorModel.RGB_IDENTITY
    is_narrow: bool = False
    is_midpoint: tuple[bool, bool] = False, False  # in x and in y; or else cosited
    chroma_filter: Filter = Filter.NEAREST


@frozen
class SamplerState:
    mag_filter: Filter = Filter.NEAREST
    min_filter: Filter = Filter.NEAREST
    mipmap_mode: Filter = Filter.NEAREST
    address_modes: tuple[AddressMode, ...] = (AddressMode.CLAMP_TO_EDGE,) * 3
    lod_bias: float = 0.0
    min_lod: float = 0.0
    max_lod: float = 1000.0
    max_anisotropy: float = 1.0
    compare: Compare = Compare.ALWAYS
    border: tuple[float, ...] = (0, 0, 0, 0)  # floats, or integers for integer formats
    unnormalized: bool = False
    reduction: Reduction = Reduction.WEIGHTED_AVERAGE
    _signs: tuple[float, ...] = field(init=False, repr=False)  # or -0.0 would get 0.0's code

    def __post_init__(self) -> None:
        object.__setattr__(self, "_signs", tuple(math.copysign(1, x) for x in self.border))

    @property
    def is_anisotropic(self) -> bool:
        return self.max_anisotropy > 1 and self.min_filter is Filter.LINEAR

    @property
    def depends_on_scale(self) -> bool:
        """Whether the level of detail matters even in a view of one level."""
        return self.mag_filter is not self.min_filter or self.is_anisotropic


class Sampler(Named):
    kind = "sampler"

    def __init__(self, state: SamplerState | None = None) -> None:
        super().__init__()
        self.state = state or SamplerState()
