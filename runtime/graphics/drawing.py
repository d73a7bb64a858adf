"""Runs draws through the pipeline's stages, in the specification's order.

Each part of a draw is one dispatch of the vertex shader and then one of the fragment shader. The
second pulls its fragments from a generator, which also finishes them once they are shaded.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.base.rounding import divide_up
from vkscope.runtime.base.watchdog import Watchdog
from vkscope.runtime.compiler.ir.stages import DISCARDED, Slot
from vkscope.runtime.engines.launch import Launch
from vkscope.runtime.graphics.assembly import Call, assemble
from vkscope.runtime.graphics.blending import ColorWriter
from vkscope.runtime.graphics.clipping import clip
from vkscope.runtime.graphics.depth_stencil import DepthStencil
from vkscope.runtime.graphics.fragments import Fragments, Scene
from vkscope.runtime.graphics.rendering.subpass import Plane, Subpass
from vkscope.runtime.graphics.scan import scan
from vkscope.runtime.graphics.shapes import set_up
from vkscope.runtime.graphics.targets import Samples, Target
from vkscope.runtime.graphics.vertices import Vertices
from vkscope.runtime.observation.events import Events
from vkscope.runtime.pipelines.fixed_state import FixedState, Rectangle, Viewport
from vkscope.runtime.pipelines.graphics import GraphicsPipeline
from vkscope.runtime.pipelines.shading import shade
from vkscope.runtime.resources.barriers import AccessType
from vkscope.runtime.resources.images.texels import Array
from vkscope.runtime.resources.memory.allocation import MemoryRange


@frozen
class Drawing:
    """All that the draws of one command share."""

    pipeline: GraphicsPipeline
    state: FixedState
    subpass: Subpass
    vertex_buffers: Mapping[int, MemoryRange | None]
    indices: Array | None
    launch: Launch
    events: Events
    watchdog: Watchdog

    @np.errstate(all="ignore")
    def draw(self, call: Call) -> int:
        """Returns how many samples passed."""
        subpass, shader, passed = self.subpass, self.pipeline.vertex, 0
        for view in subpass.layers if subpass.view_mask else (0,):
            for part in assemble(call, self.state, self.indices):
                self.watchdog.progress(part.done, call.count * call.instance_count)
                vertices = Vertices(part, call, view, self.state, self.vertex_buffers)
                groups = divide_up(vertices.count, shader.width), 1, 1
                launch = replace(self.launch, groups=groups, invocations=[vertices])
                shade(shader, launch, self.events, self.watchdog)
                if ordering := self.events.ordering:
                    for buffer, offsets in vertices.fetched():
                        ordering.fetch(
                            buffer, offsets, AccessType.VERTEX_ATTRIBUTE_READ, self.launch.features
                        )
                if not self.state.rasterizer_discard:
                    passed += _Rasterizer(self, view).rasterize(vertices, part.primitives)
        return passed


class _Rasterizer:
    """Of one part, in one view."""

    def __init__(self, drawing: Drawing, view: int) -> None:
        self._drawing, self._view, self._passed = drawing, view, 0
        self._state, self._shader = state, _ = drawing.state, drawing.pipeline.fragment
        subpass = drawing.subpass
        self._targets: list[Target] = []
        self._depth = self._target(subpass.depth)
        self._tests = DepthStencil(state, self._depth, self._target(subpass.stencil))
        self._colors = [
            ColorWriter(state, attachment, target)
            for attachment, (plane, blend) in enumerate(
                zip(subpass.colors, state.blends, strict=False)
            )
            if blend.write_mask and (target := self._target(plane))
        ]

    def _target(self, plane: Plane | None) -> Target | None:
        if plane is None:
            return None
        area = self._drawing.subpass.area
        ordering = self._drawing.events.ordering
        self._targets.append(Target(plane, self._view, area, self._state.samples, ordering))
        return self._targets[-1]

    def rasterize(self, vertices: Vertices, primitives: Array) -> int:
        drawing, state = self._drawing, self._state
        assert state.viewport and state.scissor
        pieces = clip(vertices, primitives, clips_depth=not state.depth_clamp)
        depth_format = self._depth.format if self._depth else None
        shapes = set_up(pieces, vertices, state, state.viewport, depth_format)
        scene = Scene(shapes, vertices, self._view, state.sample_shading)
        bounds = _overlap(drawing.subpass.area, state.scissor, _pixels_of(state.viewport))
        fragments = self._fragments(scene, bounds)
        try:
            if self._shader:
                launch = replace(drawing.launch, invocations=fragments)
                shade(self._shader, launch, drawing.events, drawing.watchdog)
            else:
                next(fragments, None)
        finally:
            for target in self._targets:
                if target.is_written:
                    target.range.note_device_write()
        return self._passed

    def _fragments(self, scene: Scene, bounds: Rectangle) -> Iterator[Fragments]:
        state, shader, watchdog = self._state, self._shader, self._drawing.watchdog
        in_quads = bool(shader and shader.needs_quads)
        is_early = (
            shader is None
            or shader.asks_for_early_tests
            or (shader.allows_early_tests and not state.alpha_to_coverage)
        )
        # A Bresenham line has all of a pixel's samples, or none.
        scanned = 1 if scene.shapes.are_lines and state.has_bresenham_lines else state.samples
        for pixels in scan(scene.shapes.outline, bounds, scanned, in_quads, watchdog):
            if scanned != state.samples:
                pixels = replace(pixels, covered=pixels.covered.repeat(state.samples, axis=0))
            watchdog.poll(None)
            alive = pixels.covered
            alive &= _samples_in(state.sample_mask, state.samples)
            if is_early:
                alive = self._tests.test(scene, pixels, alive)
                self._passed += int(np.count_nonzero(alive))
            if shader is None or not alive.any():
                continue
            per_sample = shader.runs_per_sample or state.sample_shading
            fragments = Fragments(scene, pixels, alive, 4 if in_quads else 1, per_sample)
            yield fragments
            pixels, alive, outputs = fragments.pixels, self._left_of(fragments), fragments.outputs
            if not is_early:
                alive = self._tests.test(scene, pixels, alive, outputs.get(Slot("FragDepth")))
                self._passed += int(np.count_nonzero(alive))
            samples = Samples.of(pixels, alive)
            for color in self._colors:
                color.write(outputs, samples)

    def _left_of(self, fragments: Fragments) -> Array:
        """The coverage that the shader leaves."""
        state, outputs, alive = self._state, fragments.outputs, fragments.alive
        if DISCARDED in outputs:
            alive = alive & ~outputs[DISCARDED]
        if (mask := outputs.get(Slot("SampleMask"))) is not None:
            alive = alive & _samples_in(mask.astype(np.int64), state.samples)
        if state.alpha_to_coverage and (alpha := outputs.get(Slot(0, 3))) is not None:
            alive = alive & (alpha * state.samples > np.arange(state.samples)[:, None] + 0.5)
        return alive


def _samples_in(mask: Array | int, samples: int) -> Array:
    chosen: Array = (mask >> np.arange(samples)[:, None] & 1) != 0
    return chosen


def _pixels_of(viewport: Viewport) -> Rectangle:
    """Those whose centres it holds."""
    (left, right), (top, bottom) = (
        sorted(math.ceil(edge - 0.5) for edge in (start, start + extent))
        for start, extent in ((viewport.x, viewport.width), (viewport.y, viewport.height))
    )
    return Rectangle(left, top, right - left, bottom - top)


def _overlap(*rectangles: Rectangle) -> Rectangle:
    x, y = max(each.x for each in rectangles), max(each.y for each in rectangles)
    right = min(each.x + each.width for each in rectangles)
    bottom = min(each.y + each.height for each in rectangles)
    return Rectangle(x, y, max(right - x, 0), max(bottom - y, 0))
