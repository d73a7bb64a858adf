"""What the specification fixes about transfers, and what plugins hear of them."""

import numpy as np
import pytest

from tests.runtime.resources.images.fixtures import bound_image
from tests.runtime.shaders import every_engine
from vkscope import Plugin
from vkscope.runtime.base.settings import Engine, Settings
from vkscope.runtime.device.device import Device
from vkscope.runtime.observation.events import Events
from vkscope.runtime.observation.plugins.registry import Registry
from vkscope.runtime.pipelines.blit import run_blit
from vkscope.runtime.resources.images.formats import Aspect
from vkscope.runtime.resources.images.region import Layers, Shape
from vkscope.runtime.resources.images.sampler import Filter
from vkscope.runtime.resources.images.transfers import Blit, Clear, Copy, Resolve

pytestmark = pytest.mark.filterwarnings("error")


def color(image, layers=1):
    return Layers(image, Aspect.COLOR, layers=range(layers))


def run(step):
    step.run(lambda: None)


def blit(settings, *arguments):
    run_blit(Blit(*arguments), settings, {}, lambda: None)


class Traffic(Plugin):
    def __init__(self):
        self.loads, self.stores = [], []

    def host_memory_load(self, memory, address, size):
        self.loads.append((address, size))

    def host_memory_store(self, memory, address, size, data):
        self.stores.append((address, bytes(data)))


@pytest.mark.parametrize(
    ("offset", "shape", "runs"),
    [
        ((1, 1, 0), Shape(2, 2, 2), [(5, 2), (9, 2), (17, 2), (21, 2)]),
        ((0, 1, 0), Shape(2, 2, 4), [(4, 8), (16, 8)]),
        ((0, 0, 0), Shape(2, 3, 4), [(0, 24)]),
    ],
)
def test_plugins_hear_of_exactly_the_bytes_copied(offset, shape, runs):
    device, traffic = Device(Settings()), Traffic()
    device.events = Events(device.settings, Registry([traffic]))
    source, destination = (bound_image("R8_UINT", (4, 3, 1), None, device, layers=2) for _ in "ab")
    source.range.data[:] = range(24)
    run(Copy(*(color(image, 2).region(offset, shape) for image in (source, destination))))
    assert traffic.loads == [(source.range.address + start, size) for start, size in runs]
    assert traffic.stores == [
        (destination.range.address + start, bytes(range(start, start + size)))
        for start, size in runs
    ]


@pytest.mark.parametrize(
    ("name", "expected"), [("R8_UNORM", 64), ("R8_SRGB", 137), ("R8_UINT", 255)]
)
def test_a_resolve_averages_linear_colour_and_picks_sample_zero_of_integers(name, expected):
    source = bound_image(name, (2, 1, 1), np.uint8([255, 0, 0, 0, 9, 9, 9, 9]), samples=4)
    destination = bound_image(name, (2, 1, 1))
    run(Resolve(color(source).whole(), color(destination).whole()))
    assert destination.range.data.tolist() == [expected, 9]


@pytest.mark.parametrize(
    ("name", "expected"), [("R8G8_UINT", "3478"), ("R64_SINT", "3412000078560000")]
)
def test_a_clear_casts_unsigned_integers_and_joins_64_bit_ones(name, expected):
    image = bound_image(name, (1, 1, 1))
    run(Clear.to_color(color(image).whole(), np.uint32([0x1234, 0x5678, 0, 0]).tobytes()))
    assert image.range.data.tobytes().hex() == expected


@every_engine
def test_a_blit_clamps_integers_and_covers_all_of_a_large_image(engine):
    values = np.arange(300 * 300, dtype=np.int32).reshape(300, 300) % 401 - 200
    source, destination = (
        bound_image("R32_SINT", (300, 300, 1), values),
        bound_image("R8_SINT", (300, 300, 1)),
    )
    upright, flipped = ((0, 0, 0), (300, 300, 1)), ((0, 300, 0), (300, 0, 1))
    blit(
        Settings(engine=Engine(engine)),
        color(source),
        upright,
        color(destination),
        flipped,
        Filter.NEAREST,
    )
    assert (destination.range.data.view(np.int8) == values[::-1].clip(-128, 127).ravel()).all()


@pytest.mark.parametrize(
    ("source_name", "destination_name", "expected"),
    [
        ("R8G8B8A8_SRGB", "B8G8R8A8_SRGB", [3, 2, 1, 4]),
        ("R8G8B8A8_UNORM", "B8G8R8_UNORM", [3, 2, 1]),
        ("R8G8B8_UNORM", "B8G8R8A8_UNORM", [3, 2, 1, 255]),
        ("R8G8B8A8_UNORM", "R8G8B8A8_SRGB", [13, 22, 28, 4]),
    ],
)
def test_a_blit_converts_only_what_differs(source_name, destination_name, expected):
    source, destination = (bound_image(name, (1, 1, 1)) for name in (source_name, destination_name))
    source.range.data[:] = range(1, 1 + source.size)
    corners = (0, 0, 0), (1, 1, 1)
    blit(Settings(), color(source), corners, color(destination), corners, Filter.LINEAR)
    assert destination.range.data.tolist() == expected


def test_a_nearest_blit_keeps_every_bit_of_24_bit_depth():
    values = np.random.default_rng(4).integers(1 << 24, size=4096, dtype=np.uint32)
    images = [bound_image("X8_D24_UNORM_PACK32", (64, 64, 1), each) for each in (values, None)]
    source, destination = (Layers(image, Aspect.DEPTH) for image in images)
    corners, mirrored = ((0, 0, 0), (64, 64, 1)), ((64, 64, 0), (0, 0, 1))
    blit(Settings(), source, corners, destination, mirrored, Filter.NEAREST)
    assert (images[1].range.data.view(np.uint32) == values[::-1]).all()
