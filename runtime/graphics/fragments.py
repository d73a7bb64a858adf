"""Fragments: which invocations some pixels need, and what those read."""

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.capabilities.limits import SAMPLE_LOCATIONS
from vkscope.runtime.compiler.ir.stages import DISCARDED, Interpolation, Sampling, Slot, StageInput
from vkscope.runtime.graphics.scan import Pixels
from vkscope.runtime.graphics.shapes import Shapes
from vkscope.runtime.graphics.vertices import Vertices
from vkscope.runtime.resources.images.texels import Array

_ALL = slice(None)
Place = Sequence[Any]  # x and y within the pixel: for all fragments, or for each


@frozen
class Scene:
    """What all the fragments of one part of a draw share."""

    shapes: Shapes
    vertices: Vertices
    view: int
    shades_samples: bool  # the pipeline asks for it, so every input is interpolated at its sample
    _steps: dict[Slot, Array] = field(default_factory=dict)

    def steps(self, slot: Slot) -> Array:
        """For each shape, an output at its first vertex, and the step to each of the others."""
        if slot not in self._steps:
            values = self._steps[slot] = self.vertices.outputs[slot][self.shapes.vertices]
            values[1:] -= values[0]
        return self._steps[slot]

    def evaluate(self, planes: int | slice, shape: Array, x: Array, y: Array) -> Array:
        shape = _distinct(shape)
        origin = self.shapes.origin.take(shape, axis=1)
        terms = self.shapes.planes[planes].take(shape, axis=-1)
        values: Array = terms[..., 1, :] * (x - origin[0])
        values += terms[..., 2, :] * (y - origin[1])
        values += terms[..., 0, :]
        return values


class Fragments:
    """`alive` is the coverage that the tests so far have left. One with none is a helper."""

    def __init__(
        self, scene: Scene, pixels: Pixels, alive: Array, together: int, per_sample: bool
    ) -> None:
        """Keeps each run of `together` pixels that has a live sample, or a copy for each sample."""
        samples = len(alive)
        self._sample: Array | None = None
        runs = _any_in_run(alive, together)
        if per_sample and samples > 1:
            run, sample = np.nonzero(runs.T)
            kept = (run[:, None] * together + np.arange(together)).ravel()
            self._sample = sample.repeat(together)
            pixels, own = pixels.take(kept), self._sample == np.arange(samples)[:, None]
            pixels.covered[...] &= own
            alive = alive.take(kept, axis=1) & own
        elif not (needed := runs.any(axis=0)).all():
            kept = np.flatnonzero(needed.repeat(together))
            pixels, alive = pixels.take(kept), alive.take(kept, axis=1)
        self._scene, self.pixels, self.alive = scene, pixels, alive
        self._locations = np.array(SAMPLE_LOCATIONS[samples])
        self._weights: dict[tuple[Interpolation, Sampling], Array] = {}
        self.count = len(pixels.shape)
        self.outputs: dict[Slot, Array] = {}

    def read(self, source: StageInput, rows: Any, operands: Sequence[Array] = ()) -> Any:
        scene, slot = self._scene, source.slot
        if slot not in scene.vertices.outputs:
            return self._built_in(slot, rows)
        shape, values = self.pixels.shape[rows], scene.vertices.outputs[slot]
        if source.interpolation is Interpolation.FLAT or values.dtype.kind != "f":
            return values.take(scene.shapes.vertices[0].take(shape))
        first, *steps = scene.steps(slot).take(_distinct(shape), axis=1)
        for step, weight in zip(steps, self._weights_for(source, rows, operands), strict=True):
            first = first + step * weight
        return first if first.size == shape.size else first[0]

    def _weights_for(self, source: StageInput, rows: Any, operands: Sequence[Array]) -> Array:
        how, sampling = key = source.interpolation, source.sampling
        if sampling is Sampling.AT_OFFSET:
            return self._weigh(how, [0.5 + each for each in operands], rows)
        if sampling is Sampling.AT_SAMPLE:
            return self._weigh(how, self._location(operands[0].astype(np.intp)), rows)
        if key not in self._weights:
            self._weights[key] = self._weigh(how, self._place(sampling), _ALL)
        return self._weights[key][:, rows]

    def _weigh(self, how: Interpolation, place: Place, rows: Any) -> Array:
        """Of each vertex but the first."""
        scene = self._scene
        over_w = self._evaluate(slice(1, None), place, rows)
        if how is Interpolation.LINEAR:
            w = scene.vertices.outputs[Slot("Position", 3)]
            weights = over_w[1:] * w[scene.shapes.vertices[1:, self.pixels.shape[rows]]]
        else:
            weights = over_w[1:] / over_w.sum(axis=0)
        return np.asarray(weights, np.float32)

    def _evaluate(self, planes: int | slice, place: Place, rows: Any) -> Array:
        x, y = self.pixels.x[rows] + place[0], self.pixels.y[rows] + place[1]
        return self._scene.evaluate(planes, self.pixels.shape[rows], x, y)

    def _location(self, sample: Array) -> Place:
        return list(self._locations.take(sample, axis=1, mode="clip"))

    def _place(self, sampling: Sampling) -> Place:
        if self._sample is not None:
            if sampling is not Sampling.CENTER or self._scene.shades_samples:
                return self._location(self._sample)
        elif sampling is Sampling.CENTROID:
            covered = self.pixels.covered
            is_partial = covered.any(axis=0) & ~covered.all(axis=0)
            return [np.where(is_partial, at, 0.5) for at in self._location(covered.argmax(axis=0))]
        return 0.5, 0.5

    @cached_property
    def _own_place(self) -> Place:
        return self._place(Sampling.SAMPLE)

    def _built_in(self, slot: Slot, rows: Any) -> Any:
        """Or an input that the vertex shader does not write."""
        pixels, shapes, axis = self.pixels, self._scene.shapes, slot.component
        place = [each[rows] if np.ndim(each) else each for each in self._own_place]
        match slot.place:
            case "FragCoord" if axis < 2:
                return np.float32((pixels.x, pixels.y)[axis][rows] + place[axis])
            case "FragCoord" if axis == 2:
                return np.float32(self._evaluate(0, place, rows))
            case "FragCoord":
                return np.float32(self._evaluate(slice(1, None), place, rows).sum(axis=0))
            case "PointCoord" if shapes.point_size is not None:
                shape, at = pixels.shape[rows], (pixels.x, pixels.y)[axis][rows] + place[axis]
                return np.float32(
                    0.5 + (at - shapes.origin[axis, shape]) / shapes.point_size[shape]
                )
            case "FrontFacing":
                return shapes.is_front[pixels.shape[rows]]
            case "HelperInvocation":
                is_helper = ~self.alive[:, rows].any(axis=0)
                discarded = self.outputs.get(DISCARDED)
                return is_helper if discarded is None else is_helper | discarded[rows]
            case "SampleId" if self._sample is not None:
                return np.uint32(self._sample[rows])
            case "SamplePosition":
                return np.float32(place[axis])
            case "SampleMask":
                return np.uint32((1 << np.arange(len(pixels.covered))) @ pixels.covered[:, rows])
            case "ViewIndex":
                return np.uint32(self._scene.view)
        return np.uint32(0)


def _distinct(shape: Array) -> Array:
    """Just one, to broadcast, if all are the same. They are in order."""
    return shape[:1] if shape.size and shape[0] == shape[-1] else shape


def _any_in_run(alive: Array, together: int) -> Array:
    """A quad's four Booleans are one word."""
    return alive if together == 1 else np.ascontiguousarray(alive).view(np.uint32) != 0
