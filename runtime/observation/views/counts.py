"""What a plugin can have a shader count, on either engine."""

import enum
from dataclasses import dataclass

from vkscope.runtime.observation.views.arguments import AddressOf


class Counted(enum.Enum):
    """Each adds to one counter or to two neighbours, before its instruction."""

    LANES = enum.auto()  # the active invocations, and the subgroups that have any
    WORKGROUPS = enum.auto()  # those whose first invocation is active
    DIVERGENCE = enum.auto()  # of a branch or a switch: subgroups that go more than one way
    SECTORS = enum.auto()  # that each subgroup's access touches, and the least that could serve
    BANK_PASSES = enum.auto()  # likewise
    TEXEL_BYTES = enum.auto()


@dataclass(frozen=True)
class Count:
    position: int  # of the instruction
    counted: Counted
    index: int  # of the first counter
    address: AddressOf | None = None  # one of the instruction's, for an access
