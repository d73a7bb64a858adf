"""Fetching vertices and assembling them into primitives."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.scene import (
    COLUMN,
    FLOATS,
    ROW,
    SIZE,
    Scene,
    X,
    Y,
    covered,
    fragment_shader,
    vertex_shader,
)
from vkscope.cts_subset.cases.operands import Array
from vkscope.cts_subset.harness import Attribute, Buffer, Device, vk
from vkscope.cts_subset.harness.graphics import bind_indices

# A point for each pixel, in the order of the pixels.
POINTS = np.stack([X, Y], -1).reshape(-1, 2)
FLAT = fragment_shader(qualifier="flat")
ZIGZAG = np.array([(0.75, 1.0625), (1.875, 14.25), (6.25, 0.6875), (8.125, 15.3125), (15, 3.0625)])
FAN = ZIGZAG[[0, 1, 3, 4, 2]]
# For each topology, its vertices, and its triangles with the provoking vertex first.
TOPOLOGIES = {
    "triangle_list": (ZIGZAG[[0, 1, 2, 2, 3, 4, 0]], [(0, 1, 2), (3, 4, 5)]),
    "triangle_strip": (ZIGZAG, [(0, 1, 2), (1, 3, 2), (2, 3, 4)]),
    "triangle_fan": (FAN, [(1, 2, 0), (2, 3, 0), (3, 4, 0)]),
}
# Those that Vulkan requires, without the ones that differ only in having fewer channels.
FORMATS = [
    *(
        f"{channels}_{numeric}"
        for channels in ("R8G8B8A8", "R16G16")
        for numeric in ("UNORM", "SNORM", "UINT", "SINT")
    ),
    *("R8_UNORM", "B8G8R8A8_UNORM", "A8B8G8R8_SNORM_PACK32", "A2B10G10R10_UNORM_PACK32"),
    *("R16G16B16A16_SFLOAT", "R32_UINT", "R32G32_SINT", "R32G32B32_SFLOAT"),
]


def _encoded(format: str) -> tuple[Array, Array]:
    """A row of stored numbers for each point, and the four values that it stands for."""
    layout, numeric, *_ = format.split("_")
    random = np.random.default_rng(1)
    values = np.tile([0.0, 0, 0, 1], (len(POINTS), 1))
    if layout == "A2B10G10R10":
        words = random.integers(0, 2**32, (len(POINTS), 1), np.uint32)
        most = np.array([1023, 1023, 1023, 3])
        return words, (words >> np.array([0, 10, 20, 30]) & most) / most
    count = sum(map(str.isalpha, layout))
    bits = 8 if "8" in layout else 16 if "16" in layout else 32
    stored: Array = random.uniform(-9, 9, (len(POINTS), count)).astype(f"f{max(bits // 8, 2)}")
    if numeric != "SFLOAT":
        limits = np.iinfo(f"{'u' if numeric[0] == 'U' else 'i'}{bits // 8}")
        stored = random.integers(limits.min, limits.max, stored.shape).astype(limits.dtype)
        stored[:2] = [[limits.min], [limits.max]]
    values[:, :count] = np.maximum(stored / limits.max, -1) if "NORM" in numeric else stored
    return stored, values[:, [2, 1, 0, 3]] if layout == "B8G8R8A8" else values


@case(format=FORMATS)
def formats(device: Device, format: str) -> None:
    stored, wanted = _encoded(format)
    padded = np.pad(stored.view(np.uint8), ((0, 0), (4, 8)), constant_values=0x55)
    attribute = Attribute(Buffer(device, padded), format, padded.shape[1], offset=4)
    prefix = format.split("_")[1].replace("SINT", "i").replace("UINT", "u").strip("USNORMFLAT")
    vertex = vertex_shader().replace("in vec4 given", f"in {prefix}vec4 given")
    colors = Scene(device).draw(POINTS, attribute, vertex=vertex, topology="point_list")
    expect.close(colors.reshape(-1, 4), wanted, relative=1e-6)


def _painted(vertices: Array, triangles: list[tuple[int, int, int]]) -> Array:
    wanted = np.zeros((SIZE, SIZE))
    for triangle in triangles:
        wanted[covered(vertices[[*triangle]])] = triangle[0] + 1
    return wanted


def _numbered(count: int) -> Array:
    return np.arange(1, count + 1)[:, None]


@case(topology=list(TOPOLOGIES))
def provoking_vertex(device: Device, topology: str) -> None:
    vertices, triangles = TOPOLOGIES[topology]
    colors = Scene(device).draw(
        vertices, _numbered(len(vertices)), fragment=FLAT, topology=topology
    )
    expect.equal(colors[..., 0], _painted(vertices, triangles))


@case()
def strip_keeps_its_winding(device: Device) -> None:
    facing = fragment_shader("color = vec4(gl_FrontFacing);")
    colors = Scene(device).draw(ZIGZAG, fragment=facing, topology="triangle_strip")
    expect.equal(colors[..., 0], _painted(*TOPOLOGIES["triangle_strip"]) > 0)


@case(
    lambda width, topology: (
        ["indexTypeUint8"] * (width == 1) + ["primitiveTopologyListRestart"] * ("list" in topology)
    ),
    width=[1, 2, 4],
    topology=list(TOPOLOGIES),
)
def restart(device: Device, width: int, topology: str) -> None:
    """The restart index is recognised before the vertex offset is added."""
    indices = np.array([9, 9, 9, 9, 0, 1, 2, -1, 0, 4, -1, -1, 2, 3, 4]).astype(f"u{width}")
    scene, vertices = Scene(device), np.r_[[(0, 0)] * 2, ZIGZAG]
    options = {"fragment": FLAT, "topology": topology, "primitiveRestartEnable": True}
    with scene.bound(vertices, _numbered(7) - 2, **options) as commands:
        bind_indices(commands, Buffer(device, indices), width, offset=width)
        vk.vkCmdDrawIndexed(commands, 11, 1, 3, 2, 0)
    triangles = [(1, 2, 0), (3, 4, 2)] if "fan" in topology else [(0, 1, 2), (2, 3, 4)]
    expect.equal(scene.colors[..., 0], _painted(ZIGZAG, triangles))


@case(
    "shaderDrawParameters",
    lambda way, indexed: {
        "direct": [],
        "indirect": ["multiDrawIndirect", "drawIndirectFirstInstance"],
        "count": ["multiDrawIndirect", "drawIndirectFirstInstance", "drawIndirectCount"],
    }[way],
    way=["direct", "indirect", "count"],
    indexed={"plain": False, "indexed": True},
)
def parameters(device: Device, way: str, indexed: bool) -> None:
    """Each vertex is a point, in the column of its index and the row of its instance."""
    body = f"""
        gl_Position.y += gl_InstanceIndex * {2 / SIZE};
        value = vec4(given.x, gl_VertexIndex, gl_BaseVertex * 100 + gl_BaseInstance, gl_DrawID);
    """
    draws = [(3, 2, 1, 4), (0, 5, 0, 0), (5, 3, 9, 11)]  # As vkCmdDraw takes them.
    rows = [
        (n, copies, 2, first, base) if indexed else (n, copies, first, base, 0)
        for n, copies, first, base in draws
    ]
    stray = (1, 1, 0, 0, 0)
    arguments = Buffer(device, np.array([stray, *rows, stray, (3, 0, 0, 0, 0)], np.uint32))
    rates = Buffer(device, np.repeat(np.arange(1, SIZE + 1, dtype=np.float32), 4))
    scene, name = Scene(device), f"vkCmdDraw{'Indexed' * indexed}"
    attribute = Attribute(rates, FLOATS, 16, per_instance=True)
    options = {"vertex": vertex_shader(body), "topology": "point_list"}
    with scene.bound(POINTS, attribute, **options) as commands:
        bind_indices(commands, Buffer(device, np.array([9, 9, *range(6)], np.uint16)), 2)
        if way == "direct":
            for row in rows:
                getattr(vk, name)(commands, *row[: 4 + indexed])
        elif way == "indirect":
            getattr(vk, f"{name}Indirect")(commands, arguments.handle, 20, 3, 20)
        else:
            handle = arguments.handle
            getattr(vk, f"{name}IndirectCount")(commands, handle, 20, handle, 100, 4, 20)
    wanted = np.zeros((SIZE, SIZE, 4))
    for number, (count, copies, first, base) in enumerate(draws):
        area = np.s_[base : base + copies, first : first + count]
        values = ROW + 1, COLUMN, first * 100 + base, number * (way != "direct")
        wanted[area] = np.stack(np.broadcast_arrays(*values), -1)[area]
    expect.equal(scene.colors, wanted)


@case("vertexPipelineStoresAndAtomics")
def stores_happen_without_rasterization(device: Device) -> None:
    seen = Buffer(device, np.zeros(len(POINTS), np.uint32))
    vertex = vertex_shader(
        "atomicOr(seen[gl_VertexIndex / 2], 1 << gl_VertexIndex % 2);",
        "layout(binding = 0) buffer Seen { uint seen[]; };",
    )
    colors = Scene(device).draw(
        POINTS,
        vertex=vertex,
        bindings={0: seen.descriptor()},
        topology="point_list",
        rasterizerDiscardEnable=True,
    )
    expect.equal(seen.array, 3 * (np.arange(len(POINTS)) < len(POINTS) // 2))
    expect.equal(colors, 0)
