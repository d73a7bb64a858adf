"""Seeded workloads that run through the loader on any driver, for comparing two drivers."""

import functools
import pickle
import traceback
import zlib
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from vulkan_object import get_vulkan_object

from tests import harness
from vkscope.cts_subset.harness import Device, Image, Instance, vk

REQUIREMENTS = """imageCubeArray textureCompressionBC shaderImageGatherExtended robustImageAccess2
    shaderStorageImageExtendedFormats shaderStorageImageWriteWithoutFormat samplerMirrorClampToEdge
    shaderStorageImageMultisample shaderImageFloat32AtomicAdd shaderImageFloat32Atomics"""
SAMPLED, STORAGE = vk.VK_IMAGE_USAGE_SAMPLED_BIT, vk.VK_IMAGE_USAGE_STORAGE_BIT


@dataclass(frozen=True)
class Scene:
    """`play(device, random, *arguments)` returns a list of arrays."""

    play: object
    arguments: tuple = ()
    tolerance: float = 0

    def __str__(self):
        return "-".join(map(str, (self.play.__name__, *self.arguments)))


def play_all(module, output):
    results = {}
    with Instance() as instance:
        for scene in import_module(module).SCENES:
            random = np.random.default_rng(zlib.crc32(str(scene).encode()))
            try:
                with Device(instance, *REQUIREMENTS.split()) as device:
                    results[str(scene)] = scene.play(device, random, *scene.arguments)
            except Exception:
                results[str(scene)] = traceback.format_exc()
    Path(output).write_bytes(pickle.dumps(results))


@functools.cache
def _results(module):
    outputs = [harness.SCRATCH / f"{module}.{name}" for name in ("ours", "lavapipe")]
    children = [
        harness.start(*harness.python_command(play_all, module, str(output)), driver=driver)
        for output, driver in zip(outputs, (None, harness.lavapipe_manifest()), strict=True)
    ]
    ours, _ = [harness.finish(child) for child in children]
    return ours.stderr, *(pickle.loads(output.read_bytes()) for output in outputs)


def assert_same_as_lavapipe(module, scene):
    stderr, *both = _results(module)
    ours, theirs = (results[str(scene)] for results in both)
    assert not isinstance(theirs, str), theirs
    assert not isinstance(ours, str), ours + stderr
    assert stderr == ""
    assert any(each.view(np.uint8).any() for each in theirs)
    for index, pair in enumerate(zip(ours, theirs, strict=True)):
        if scene.tolerance:
            np.testing.assert_allclose(*pair, 0, scene.tolerance, err_msg=f"result {index}")
        else:
            np.testing.assert_array_equal(*pair, err_msg=f"result {index}")


def noise(random, size):
    return random.integers(256, size=size, dtype=np.uint8)


@functools.cache
def described(name):
    return get_vulkan_object().formats[f"VK_FORMAT_{name}"]


def level_size(image, level=0):
    """In bytes; of a depth and stencil format, the depth."""
    format = described(image.format)
    blocks = np.ceil(
        np.divide((*image.level_extent(level), 1, 1)[:3], np.int64(format.blockExtent or 1))
    )
    size = 4 if image.format.endswith("_S8_UINT") else format.blockSize
    return int(blocks.prod()) * image.layers * size


def filled(device, random, name, extent, usage=SAMPLED, **options):
    """An image of random bytes or, if it holds 32-bit floats, of random numbers from 0 to 1."""
    image = Image(device, name, extent, usage, **options)
    for level in range(image.levels):
        size = level_size(image, level)
        is_float = "32_SFLOAT" in name
        image.write(
            random.random(size // 4, np.float32) if is_float else noise(random, size), level
        )
    return image
