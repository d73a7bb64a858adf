"""Which pixels a primitive covers, after clipping, culling, the viewport and the scissor."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.draw.scene import (
    BYTES,
    COLUMN,
    EVERYWHERE,
    ROW,
    SIZE,
    TRIANGLE,
    Scene,
    X,
    Y,
    barycentric,
    box,
    clip,
    covered,
    fragment_shader,
    vertex_shader,
    within,
)
from vkscope.cts_subset.harness import Device, vk

COUNTING = {"blendEnable": True, "dstColorBlendFactor": "one"}


@case(reach=[2, 12, 4000])
def coverage(device: Device, reach: int) -> None:
    """Many triangles: smaller than a pixel or two, ordinary, or far beyond the viewport."""
    random = np.random.default_rng(reach)
    corners = random.uniform(0, SIZE, (240, 1, 2)) + random.uniform(-reach, reach, (240, 3, 2))
    triangles = []
    for triangle in np.round(corners * 16) / 16:
        area = abs(np.linalg.det(np.c_[triangle, [1] * 3]))
        if area > 0.01:
            edges = np.linalg.norm(np.roll(triangle, 1, 0) - np.roll(triangle, 2, 0), axis=1)
            distances = (barycentric(triangle) * area / edges).min(-1)
            # Clipping makes new vertices, and rounding them to the grid moves an edge.
            inside = np.all((triangle >= 0) & (triangle <= SIZE))
            triangles += [triangle] * bool(np.abs(distances).min() > (1e-6 if inside else 0.02))
    colors = Scene(device, BYTES).draw(np.array(triangles), 1 / 255, **COUNTING)
    expect.equal(colors[..., 0], sum(covered(triangle).astype(int) for triangle in triangles))


@case(winding=["same", "mixed"])
def shared_edges_are_covered_once(device: Device, winding: str) -> None:
    """Every inner vertex of this mesh is a pixel centre, and many centres are on its edges."""
    stops = [0, 2.5, 4.5, 8.5, 9.5, 13.5, SIZE]
    spans = list(zip(stops, np.diff(stops), strict=False))
    cells = [box(x, y, width, height) for x, width in spans for y, height in spans]
    triangles = np.reshape(cells, (-1, 3, 2))
    if winding == "mixed":
        triangles[::3] = triangles[::3, ::-1]
    expect.equal(Scene(device, BYTES).draw(triangles, 1 / 255, **COUNTING)[..., 0], 1)


@case()
def triangles_without_area_cover_nothing(device: Device) -> None:
    triangles = np.array([(0.5, 0.5), (4.5, 4.5), (9.5, 9.5), *[(3.5, 7.5)] * 3])
    expect.equal(Scene(device).draw(triangles), 0)


@case(cull={"none": 0, "front": 1, "back": 2, "both": 3}, front=["clockwise", "counter_clockwise"])
def culling(device: Device, cull: int, front: str) -> None:
    facing = fragment_shader("color = vec4(gl_FrontFacing ? 1 : 2);")
    halves = np.r_[box(0, 0, 8, SIZE), box(8, 0, 8, SIZE)[::-1]]
    colors = Scene(device).draw(halves, fragment=facing, cullMode=cull, frontFace=front)
    face = np.where((X < 8) == (front == "clockwise"), 1, 2)
    expect.equal(colors[..., 0], np.where(face & cull, 0, face))


@case(viewport={"inset": (2, 5, 8, 4), "flipped": (0, 16, 16, -16), "beyond": (-8, -4, 32, 32)})
def viewport_transform(device: Device, viewport: tuple[int, ...]) -> None:
    """The view volume bounds the triangle, and the depth range may run backwards."""
    x, y, width, height = viewport
    positions = clip(EVERYWHERE * 2 - 4, 0.25)
    fragment = fragment_shader("color.z = gl_FragCoord.z; color.w = float(gl_FrontFacing);")
    colors = Scene(device).draw(
        positions, positions, fragment=fragment, viewport=(*viewport, 1, 0.5)
    )
    u, v = (X - x) / width * 2 - 1, (Y - y) / height * 2 - 1
    wanted = np.stack(np.broadcast_arrays(u, v, 0.875, height < 0), -1)
    expect.close(colors, wanted * (np.maximum(abs(u), abs(v)) < 1)[..., None], absolute=1e-4)


@case(scissor=[(3, 5, 7, 2), (9, 9, 100, 100), (4, 4, 0, 3)])
def scissor_test(device: Device, scissor: tuple[int, int, int, int]) -> None:
    colors = Scene(device).draw(TRIANGLE, scissor=scissor)
    expect.equal(colors[..., 0], covered(TRIANGLE) & within(*scissor))


@case(lambda clamp: ["depthClamp"] * clamp, clamp={"clipped": False, "clamped": True})
def near_and_far_planes(device: Device, clamp: bool) -> None:
    corners, scene = box(0, 0, SIZE, SIZE), Scene(device, depth="D32_SFLOAT")
    positions = clip(corners, corners[:, 0] / 8 - 0.5, 1 + corners[:, 1] / 8)
    state = {"depthTestEnable": True, "depthWriteEnable": True, "depthClampEnable": clamp}
    colors, z = scene.draw(positions, **state), X / 8 - 0.5
    drawn = clamp | (z > 0) & (z < 1)
    expect.close(colors[..., 0], drawn, absolute=1e-5)
    expect.close(scene.depths, np.where(drawn, np.clip(z, 0, 1), 1), absolute=2e-3)


@case(behind=[1, 2])
def vertices_behind_the_eye(device: Device, behind: int) -> None:
    """A pixel is covered if its ray meets the triangle in front of the eye."""
    positions = np.array([(-0.7, 0.6, 0, 1.0), (0.9, 0.3, 0, 2.0), (0.2, -1.1, 0, -0.5)])
    positions[1, 3] = 2 if behind == 1 else -0.25
    positions[:, 2] = positions[:, 3] / 2 - 0.01
    rays = np.stack([X / 8 - 1, Y / 8 - 1, np.ones_like(X)], -1)
    weights = rays @ np.linalg.inv(positions[:, [0, 1, 3]])
    wanted = weights / weights.sum(-1, keepdims=True) * (weights.min(-1, keepdims=True) > 0)
    clear_of_edges = np.abs(weights.min(-1)) > 0.01
    colors = Scene(device).draw(positions, np.eye(3, 4))
    expect.close(colors[clear_of_edges, :3], wanted[clear_of_edges], absolute=0.01)


@case("shaderClipDistance", "shaderCullDistance")
def clip_and_cull_distances(device: Device) -> None:
    """A primitive is culled only if one distance is negative at all of its vertices."""
    vertex = vertex_shader(
        """gl_ClipDistance[0] = given.x; gl_ClipDistance[1] = given.y;
        gl_CullDistance[0] = given.z; gl_CullDistance[1] = given.w;""",
        "out float gl_ClipDistance[2]; out float gl_CullDistance[2];",
    )
    fragment = fragment_shader("color = vec4(gl_ClipDistance[0]);", "in float gl_ClipDistance[2];")
    corners = np.r_[EVERYWHERE, EVERYWHERE]
    culls = [(-1, 1), (-1, -1), (1, -1), (1, -1), (1, -1), (1, -1)]
    given = np.c_[corners[:, 0] - np.repeat([3, 1], 3), 11 - corners[:, 1], culls]
    colors = Scene(device).draw(corners, given, vertex=vertex, fragment=fragment)
    expect.close(colors[..., 0], (X - 3) * within(3, 0, SIZE, 11), absolute=0.01)


@case(lambda size: ["largePoints"] * (size > 1), size=[1, 4, 7])
def points(device: Device, size: int) -> None:
    x, y = 6.25, 9.75
    colors = Scene(device).draw(
        np.array([(x, y)]),
        size,
        vertex=vertex_shader("gl_PointSize = given.x;"),
        fragment=fragment_shader("color = vec4(gl_PointCoord, 1, gl_FrontFacing);"),
        topology="point_list",
        cullMode=vk.VK_CULL_MODE_FRONT_AND_BACK,
    )
    wanted = np.stack(np.broadcast_arrays(0.5 + (X - x) / size, 0.5 + (Y - y) / size, 1, 1), -1)
    square = within(x - size / 2, y - size / 2, size, size)
    expect.close(colors, wanted * square[..., None], absolute=1e-3)


@case(lambda width, topology: ["wideLines"] * (width > 1), width=[1, 3], topology=["list", "strip"])
def lines(device: Device, width: int, topology: str) -> None:
    """Along an axis, strict and non-strict lines differ only at their ends, which we leave out."""
    path = np.array([(1, 3.5), (12.5, 3.5), (12.5, 15)])
    path = path[[0, 1, 1, 2]] if topology == "list" else path
    state = {"topology": f"line_{topology}", "lineWidth": width}
    colors = Scene(device).draw(path, np.c_[path, path], **state)
    for away, axis, distance in (
        ((X > 2) & (X < 10), 0, Y - 3.5),
        ((Y > 6) & (Y < 14), 1, X - 12.5),
    ):
        wanted = (X, Y)[axis] * (abs(distance) < width / 2)
        expect.close(colors[away, axis], wanted[away], absolute=0.01)


@case()
def diagonal_line_has_no_gaps(device: Device) -> None:
    ends = np.array([(0.25, 2.125), (15.75, 11.125)])
    drawn = Scene(device).draw(ends, topology="line_list")[..., 0] > 0
    expect.equal(drawn[:, 1:-1].any(0), True, "columns with a fragment")
    expect.equal(drawn & (abs(Y - np.interp(X, *ends.T)) > 1), False, "fragments far from the line")


@case("fillModeNonSolid", mode=["line", "point"])
def polygon_mode(device: Device, mode: str) -> None:
    """The second triangle faces away, and is culled as a polygon still."""
    corners = np.array([(2.5, 2.5), (2.5, 13.5), (13.5, 2.5), (5.5, 5.5), (7.5, 5.5), (5.5, 7.5)])
    state = {"polygonMode": mode, "cullMode": vk.VK_CULL_MODE_BACK_BIT}
    drawn = Scene(device).draw(corners, **state)[..., 0] > 0
    vertices = sum((x == X) & (y == Y) for x, y in corners[:3])
    if mode == "point":
        expect.equal(drawn, vertices)
        return
    edges = ((COLUMN == 2) | (ROW == 2)) & within(2, 2, 12, 12)
    certain = (vertices == 0) & (abs(X + Y - 16) > 1)
    expect.equal(drawn[certain], edges[certain])
    expect.equal(drawn[(X + Y == 16) & within(3, 3, 10, 10)], True, "the diagonal")
