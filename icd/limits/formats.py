"""Filtering, blending and blitting, which a format may lack though its images exist."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from vkscope.icd import constants
from vkscope.icd.boundary import Struct
from vkscope.icd.format import reported_features
from vkscope.icd.limits.inspection import Inspection, inspects
from vkscope.runtime.commands.command_buffer import Bindings, CommandBuffer
from vkscope.runtime.pipelines.pipeline import BindPoint, Pipeline
from vkscope.runtime.pipelines.stage import ShaderStage
from vkscope.runtime.resources.descriptors.descriptor import ImageDescriptor
from vkscope.runtime.resources.images.formats import Feature, Format
from vkscope.runtime.resources.images.image import Image
from vkscope.runtime.resources.images.sampler import Filter, Reduction, Sampler
from vkscope.runtime.resources.images.view import ImageView

if TYPE_CHECKING:
    from vkscope.runtime.pipelines.demands import Sampling

_DRAWS = [
    f"vkCmdDraw{indexed}{source}"
    for indexed in ("", "Indexed")
    for source in ("", "Indirect", "IndirectCount")
]
_linear_images: WeakSet[Image] = WeakSet()
_samplings: WeakKeyDictionary[Pipeline, list[Sampling]] = WeakKeyDictionary()


@inspects("vkCreateImage")
def _tiling(call: Inspection, image: Image, device: object, info: Struct) -> None:
    if info.tiling == constants.VK_IMAGE_TILING_LINEAR:
        _linear_images.add(image)


def _lacks(call: Inspection, image: Image, format: Format, feature: Feature) -> bool:
    reported = reported_features(call.watch.description, constants.value_of(str(format)))
    tiling = "linear" if image in _linear_images else "optimal"
    return not reported[f"{tiling}TilingFeatures"] & feature


def _require(call: Inspection, image: Image, format: Format, feature: Feature, what: str) -> None:
    if _lacks(call, image, format, feature):
        name = f"VK_FORMAT_FEATURE_{feature.name}_BIT"
        call.report(name, f"{what}, and {call.device_name} reports no {name} for {format}")


def _blit(call: Inspection, source: Image, destination: Image, filter: int) -> None:
    _require(call, source, source.format, Feature.BLIT_SRC, f"{source} is the source")
    what = f"{destination} is the destination"
    _require(call, destination, destination.format, Feature.BLIT_DST, what)
    if filter == constants.VK_FILTER_LINEAR:
        what = f"{source} is filtered linearly"
        _require(call, source, source.format, Feature.SAMPLED_IMAGE_FILTER_LINEAR, what)


@inspects("vkCmdBlitImage")
def _blit1(
    call: Inspection,
    _: None,
    recorder: object,
    source: Image,
    source_layout: int,
    destination: Image,
    destination_layout: int,
    regions: object,
    filter: int,
) -> None:
    _blit(call, source, destination, filter)


@inspects("vkCmdBlitImage2")
def _blit2(call: Inspection, _: None, recorder: object, info: Struct) -> None:
    _blit(call, info.srcImage, info.dstImage, info.filter)


def _sampled(stage: ShaderStage) -> frozenset[Sampling]:
    from vkscope.runtime.pipelines.demands import samplings_of

    return samplings_of(stage.lowered)


def _samplings_of(pipeline: Pipeline) -> list[Sampling]:
    if pipeline not in _samplings:
        stages = pipeline.stages if pipeline.image_formats else ()
        found = (x.remembered("samplings", functools.partial(_sampled, x)) for x in stages)
        _samplings[pipeline] = sorted(set().union(*found))
    return _samplings[pipeline]


def _combinations(bound: Bindings, sampling: Sampling) -> Iterator[tuple[ImageView, Sampler]]:
    if any(bound.sets[index].binding(number).is_updatable for index, number in sampling):
        return  # It may hold something else by the time of the submission.
    views, samplers = (
        [each for each in bound.descriptors[key] if isinstance(each, ImageDescriptor)]
        for key in sampling
    )
    is_combined = sampling[0] == sampling[1]
    pairs = zip(views, samplers, strict=True) if is_combined else product(views, samplers)
    for first, second in pairs:
        if isinstance(first.view, ImageView) and second.sampler:
            yield first.view, second.sampler


def _filtering_fault(
    call: Inspection, view: ImageView, sampler: Sampler
) -> tuple[ImageView, Sampler, Feature] | None:
    state = sampler.state
    if Filter.LINEAR not in (state.mag_filter, state.min_filter, state.mipmap_mode):
        return None
    needed = Feature.SAMPLED_IMAGE_FILTER_MINMAX
    if state.reduction is Reduction.WEIGHTED_AVERAGE:
        needed = Feature.SAMPLED_IMAGE_FILTER_LINEAR
    is_lacking = _lacks(call, view.image, view.declared_format, needed)
    return (view, sampler, needed) if is_lacking else None


def _filtering(call: Inspection, bound: Bindings) -> None:
    """Which element of an array is sampled is not known, so all of them must be at fault."""
    assert bound.pipeline
    for sampling in _samplings_of(bound.pipeline):
        faults = (_filtering_fault(call, *each) for each in _combinations(bound, sampling))
        if (first := next(faults, None)) and all(faults):
            view, sampler, feature = first
            what = f"{bound.pipeline} samples {view.image} with {sampler}, which is linear"
            _require(call, view.image, view.declared_format, feature, what)


@inspects("vkCmdDispatch", "vkCmdDispatchBase", "vkCmdDispatchIndirect")
def _dispatch(call: Inspection, _: None, recorder: CommandBuffer, *arguments: object) -> None:
    _filtering(call, recorder.bound[BindPoint.COMPUTE])


@inspects(*_DRAWS)
def _draw(call: Inspection, _: None, recorder: CommandBuffer, *arguments: object) -> None:
    from vkscope.runtime.pipelines.graphics import GraphicsPipeline

    bound = recorder.bound[BindPoint.GRAPHICS]
    _filtering(call, bound)
    assert isinstance(bound.pipeline, GraphicsPipeline)
    blends = bound.pipeline.state(recorder.dynamic_state).blends
    colors = recorder.subpasses[0].colors if recorder.subpasses else ()
    for blend, color in zip(blends, colors, strict=False):
        if color and blend.equations:
            image, format = color.view.image, color.view.declared_format
            what = f"{bound.pipeline} blends into {image}"
            _require(call, image, format, Feature.COLOR_ATTACHMENT_BLEND, what)
