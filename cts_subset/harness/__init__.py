"""A small layer over the PyPI `vulkan` binding, for any driver that the loader finds.

    with Instance() as instance, Device(instance, "shaderInt64") as device:
        (doubled,) = run(device, GLSL, np.arange(64, dtype=np.int64), groups=64)

Every object has its Vulkan `.handle`, so whatever is not wrapped here is a plain call on `vk`. A
device destroys what was made through it when it closes, and NumPy views of mapped memory die then.
"""

from vkscope.cts_subset.harness.binding import ffi, vk
from vkscope.cts_subset.harness.compute import Pipeline, run
from vkscope.cts_subset.harness.descriptors import Descriptor, DescriptorSets
from vkscope.cts_subset.harness.device import Device, barrier
from vkscope.cts_subset.harness.framebuffer import Framebuffer, Subpass
from vkscope.cts_subset.harness.graphics import Attribute, GraphicsPipeline
from vkscope.cts_subset.harness.instance import Instance
from vkscope.cts_subset.harness.pipelines import Stage
from vkscope.cts_subset.harness.resources import Buffer, Image, Sampler
from vkscope.cts_subset.harness.shaders import assemble, compile_glsl

__all__ = [
    "Attribute",
    "Buffer",
    "Descriptor",
    "DescriptorSets",
    "Device",
    "Framebuffer",
    "GraphicsPipeline",
    "Image",
    "Instance",
    "Pipeline",
    "Sampler",
    "Stage",
    "Subpass",
    "assemble",
    "barrier",
    "compile_glsl",
    "ffi",
    "run",
    "vk",
]
