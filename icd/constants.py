"""Vulkan's enumerants, flag bits and constants, as attributes: `constants.VK_WHOLE_SIZE`."""

import functools

from vkscope.icd.boundary import registry


def value_of(name: str) -> int:
    return registry.CONSTANTS[name]


def name_of(enumeration: str, value: int) -> str:
    """The specification's name for a value. An unknown value reads like "VkFormat 9999"."""
    return _names(enumeration).get(value) or f"{enumeration} {value}"


@functools.cache
def _names(enumeration: str) -> dict[int, str]:
    return {value_of(name): name for name in registry.enumerants(enumeration)}


def __getattr__(name: str) -> int:
    if name not in registry.CONSTANTS:
        raise AttributeError(f"Vulkan has no constant {name}")
    value = globals()[name] = value_of(name)
    return value
