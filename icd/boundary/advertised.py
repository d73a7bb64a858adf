"""What the driver advertises, as names that the registry's requirements can be checked against."""

import functools

from vkscope.icd.boundary import registry
from vkscope.runtime.capabilities.features import (
    API_VERSION,
    DESCRIPTIVE_EXTENSIONS,
    DEVICE_EXTENSIONS,
    INSTANCE_EXTENSIONS,
)

DEVICE = registry.present(API_VERSION, DEVICE_EXTENSIONS)
EVERYTHING = DEVICE.union(INSTANCE_EXTENSIONS)


@functools.cache
def has_struct(type_name: str) -> bool:
    names = EVERYTHING | DESCRIPTIVE_EXTENSIONS
    return registry.satisfied(registry.struct_requirement(type_name), names)
