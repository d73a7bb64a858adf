"""The depth bounds, stencil and depth tests, with their writes."""

from collections.abc import Callable

import numpy as np

from vkscope.runtime.capabilities.limits import SAMPLE_LOCATIONS
from vkscope.runtime.compiler.ir.evaluator import EVALUATOR
from vkscope.runtime.graphics.fragments import Scene
from vkscope.runtime.graphics.scan import Pixels
from vkscope.runtime.graphics.targets import Samples, Target
from vkscope.runtime.pipelines.fixed_state import Face, FixedState, StencilOperation
from vkscope.runtime.resources.images import texels
from vkscope.runtime.resources.images.formats import Numeric
from vkscope.runtime.resources.images.sampler import Compare
from vkscope.runtime.resources.images.texels import Array

_COMPARISONS: dict[Compare, Callable[[Array, Array], Array]] = {
    Compare.NEVER: lambda _, stored: np.zeros(stored.shape, bool),
    Compare.LESS: np.less,
    Compare.EQUAL: np.equal,
    Compare.LESS_OR_EQUAL: np.less_equal,
    Compare.GREATER: np.greater,
    Compare.NOT_EQUAL: np.not_equal,
    Compare.GREATER_OR_EQUAL: np.greater_equal,
    Compare.ALWAYS: lambda _, stored: np.ones(stored.shape, bool),
}
_FOREGONE = Compare.NEVER, Compare.ALWAYS
# From the stored values and the reference. The arithmetic is in bytes, so it wraps.
_OPERATIONS: dict[StencilOperation, Callable[[Array, int], Array | int]] = {
    StencilOperation.KEEP: lambda stored, _: stored,
    StencilOperation.ZERO: lambda stored, _: 0,
    StencilOperation.REPLACE: lambda _, reference: reference,
    StencilOperation.INCREMENT_AND_CLAMP: lambda stored, _: stored + (stored < 255),
    StencilOperation.DECREMENT_AND_CLAMP: lambda stored, _: stored - (stored > 0),
    StencilOperation.INVERT: lambda stored, _: ~stored,
    StencilOperation.INCREMENT_AND_WRAP: lambda stored, _: stored + 1,
    StencilOperation.DECREMENT_AND_WRAP: lambda stored, _: stored - 1,
}


class DepthStencil:
    """A test whose attachment is missing passes."""

    def __init__(self, state: FixedState, depth: Target | None, stencil: Target | None) -> None:
        self._state = state
        self._depth = depth if state.depth_test or state.depth_bounds_test else None
        self._stencil = stencil if state.stencil_test else None

    def test(
        self, scene: Scene, pixels: Pixels, alive: Array, shaded: Array | None = None
    ) -> Array:
        """Which of the live samples pass. `shaded` is the depths that a shader gave the pixels."""
        target = self._depth or self._stencil
        if target is None:
            return alive
        samples = Samples.of(pixels, alive)
        positions = samples.positions(target.columns)
        depths = self._depths(scene, samples, shaded) if self._depth else positions
        passed = np.empty(len(positions), bool)
        for turn in samples.rounds:
            is_front = scene.shapes.is_front[samples.shape[turn]] if self._stencil else passed
            passed[turn] = self._round(positions[turn], depths[turn], is_front)
        result = np.zeros_like(alive)
        result[samples.number, samples.pixel] = passed
        return result

    def _depths(self, scene: Scene, samples: Samples, shaded: Array | None) -> Array:
        """As the attachment would store them."""
        state, (x, y) = self._state, np.array(SAMPLE_LOCATIONS[self._state.samples])
        assert self._depth and state.viewport
        if shaded is None:
            at = samples.x + x[samples.number], samples.y + y[samples.number]
            depths = scene.evaluate(0, samples.shape, *at)
        else:
            depths = shaded[samples.pixel]
        if state.depth_clamp:
            low, high = sorted((state.viewport.min_depth, state.viewport.max_depth))
            depths = depths.clip(low, high)
        confined = EVALUATOR.number(depths.astype(np.float32)).clamp(0, 1)
        return texels.encode(self._depth.format, np.broadcast_to(confined.held, (1, len(depths))))

    def _comparable(self, blocks: Array) -> Array:
        assert self._depth
        format = self._depth.format
        if format.numeric is Numeric.SFLOAT:
            return blocks.view(np.float32)
        return blocks & (1 << format.fields[0].bits) - 1

    def _round(self, positions: Array, depths: Array, is_front: Array) -> Array:
        state, depth = self._state, self._depth
        tested = passed = np.ones(len(positions), bool)
        if depth:
            stored = depth.blocks.take(positions)
            if state.depth_bounds_test or state.depth_compare not in _FOREGONE:
                depth.note_read(positions)
            if state.depth_bounds_test:
                (values,), (low, high) = texels.decode(depth.format, stored), state.depth_bounds
                tested = passed = (low <= values) & (values <= high)
            if state.depth_test:
                compare = _COMPARISONS[state.depth_compare]
                passed = tested & compare(self._comparable(depths), self._comparable(stored))
        if self._stencil:
            passed = passed.copy()
            for face, chosen in ((Face.FRONT, tested & is_front), (Face.BACK, tested & ~is_front)):
                if chosen.any():
                    passed[chosen] &= self._test_stencil(face, positions[chosen], passed[chosen])
        if depth and state.depth_test and state.depth_write:
            depth.write(positions, np.where(passed, depths, stored))
        return passed

    def _test_stencil(self, face: Face, positions: Array, depth_passed: Array) -> Array:
        assert self._stencil
        state, stored = self._state, self._stencil.blocks.take(positions)
        test, reference = state.stencil[face], state.stencil_reference[face] & 255
        compared, written = state.stencil_compare_mask[face], state.stencil_write_mask[face] & 255
        if compared & 255 and test.compare not in _FOREGONE:
            self._stencil.note_read(positions)
        masked = np.full_like(stored, reference & compared)
        passed = _COMPARISONS[test.compare](masked, stored & (compared & 255))
        if written:
            failed, depth_failed, both_passed = (
                np.asarray(_OPERATIONS[each](stored, reference), np.uint8)
                for each in (test.fail, test.depth_fail, test.depth_pass)
            )
            new = np.where(passed, np.where(depth_passed, both_passed, depth_failed), failed)
            self._stencil.write(positions, stored ^ (stored ^ new) & written)
        return passed
