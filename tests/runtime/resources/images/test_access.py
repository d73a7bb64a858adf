"""What lavapipe cannot vouch for: the corners of the specification, and hostile operands."""

import itertools

import numpy as np
import pytest

from tests.runtime.resources.images import on_arrays as access
from tests.runtime.resources.images.fixtures import GUARD, bound_image, float_view, lanes, view_of
from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.resources.images.formats import FORMATS, Aspect
from vkscope.runtime.resources.images.image import Subresources
from vkscope.runtime.resources.images.sampler import (
    AddressMode,
    Compare,
    Filter,
    Reduction,
    SamplerState,
)
from vkscope.runtime.resources.images.view import ImageView, Swizzle, ViewType

pytestmark = pytest.mark.filterwarnings("error")
LINEAR = Filter.LINEAR
SHAPES = {
    ViewType.D1: {"extent": (5, 1, 1)},
    ViewType.D1_ARRAY: {"extent": (5, 1, 1), "layers": 3},
    ViewType.D2: {"extent": (5, 7, 1)},
    ViewType.D2_ARRAY: {"extent": (5, 7, 1), "layers": 3},
    ViewType.D3: {"extent": (5, 7, 3), "dimensions": 3},
    ViewType.CUBE: {"extent": (5, 5, 1), "layers": 6},
    ViewType.CUBE_ARRAY: {"extent": (5, 5, 1), "layers": 12},
}


def integers(*components):
    return lanes(*components, dtype=np.int32)


def levels_view():
    """Each texel of an 8x8 image holds the number of its level."""
    return float_view(np.repeat(range(4), [64, 16, 4, 1]), extent=(8, 8, 1), levels=4)


def test_reads_out_of_range_give_zero_with_alpha_one_only_if_the_format_has_none():
    where = integers([0, -1, 1, 0, 0], [0, 0, 0, 1, 0])
    (level,) = integers([0, 0, 0, 0, 1])
    rg = view_of(bound_image("R8G8_UINT", (1, 1, 1), np.uint8([7, 8])))
    rgba = view_of(bound_image("R8G8B8A8_UINT", (1, 1, 1), np.uint8([7, 8, 9, 10])))
    assert np.transpose(access.read(rg, where, level=level)).tolist() == [
        [7, 8, 0, 1],
        *[[0, 0, 0, 1]] * 4,
    ]
    assert np.transpose(access.read(rgba, where, level=level))[1:].tolist() == [[0] * 4] * 4
    assert np.transpose(access.read(rg, integers([1, 2], [0, 0]))).tolist() == [[0, 0, 0, 1]] * 2


@pytest.mark.parametrize("type", ViewType)
def test_garbage_integer_coordinates_stay_inside_the_view(type):
    random = np.random.default_rng(2)
    image = bound_image("R32_UINT", **SHAPES[type], levels=2)
    view = ImageView(
        image, type, image.format, Subresources(Aspect.COLOR, layers=range(image.layers))
    )
    edges = [-(2**31), -1, 0, 0, 1, 4, 5, 7, 2**31 - 1]
    *where, level, sample = integers(*random.choice(edges, (5, 20000)))
    access.write(view, where, [np.full(20000, 0x01010101, np.uint32)], level=level, sample=sample)
    written = np.flatnonzero(image.range.memory.data) - GUARD
    assert 0 <= written.min() <= written.max() < image.level(Aspect.COLOR, 1).offset
    data, offsets, valid = access.texel_bytes(view, where, sample)
    assert 0 <= offsets.min() <= offsets.max() <= len(data) - 4
    assert not access.read(view, where, level=level, sample=sample)[0][~valid].any()


@pytest.mark.parametrize("type", ViewType)
def test_garbage_sampling_operands_give_texels_of_the_view(type):
    random = np.random.default_rng(3)
    image = bound_image("R8_UNORM", **SHAPES[type], levels=3)
    image.range.data[:] = 255
    view = view_of(image, type)

    def garbage(count):
        bits = random.integers(2**32, size=(count, 300), dtype=np.uint32).view(np.float32)
        edges = np.float32([np.nan, np.inf, -np.inf, 0, 1, 0.5, -3e38, 3e38])
        return list(
            np.where(random.random(bits.shape) < 0.5, bits, random.choice(edges, bits.shape))
        )

    for mode, filter in itertools.product(AddressMode, Filter):
        sampler = SamplerState(
            filter, LINEAR, filter, (mode,) * 3, max_anisotropy=2, border=(1,) * 4
        )
        offset = [each.view(np.int32) for each in garbage(3)]
        results = [
            access.sample(view, sampler, garbage(4), level=garbage(1)[0], offset=offset)[0],
            access.sample(view, sampler, garbage(4), gradients=(garbage(3), garbage(3)))[0],
            access.sample(view, sampler, garbage(4), min_level=garbage(1)[0])[0],
            access.sample(view, sampler, garbage(4), reference=garbage(1)[0])[0],
            *access.gather(view, sampler, garbage(4), offset=offset),
        ]
        assert (np.array(results) == 1).all()


def test_a_texel_with_no_weight_cannot_poison_the_result():
    view = float_view([[1, np.inf, np.nan, 3e38, -3e38]])
    sampler = SamplerState(LINEAR, LINEAR, unnormalized=True)
    result = access.sample(view, sampler, lanes([0.5, 1, 1.5, 4], [0.5] * 4))[0]
    assert result.tolist() == [1, np.inf, np.inf, 0]


@pytest.mark.parametrize(("reduction", "expected"), [("MIN", [1, 2, 2]), ("MAX", [8, 8, 2])])
def test_reductions_consider_only_texels_with_weight(reduction, expected):
    sampler = SamplerState(LINEAR, LINEAR, reduction=Reduction[reduction])
    where = lanes([0.5, 0.25, 0.25], [0.5, 0.5, 0.25])
    assert access.sample(float_view([[2, 1], [8, 4]]), sampler, where)[0].tolist() == expected


def test_a_cube_corner_is_the_mean_of_its_three_faces():
    view = float_view([3, 0, 9, 0, 27, 0], ViewType.CUBE, (1, 1, 1), layers=6)
    result = access.sample(
        view, SamplerState(LINEAR, LINEAR), lanes([1, 1, 1], [1, 1, 0], [1, 0, 0])
    )
    np.testing.assert_allclose(result[0], [13, 6, 3])


def test_the_level_of_detail_is_biased_then_clamped():
    sampler = SamplerState(mipmap_mode=LINEAR, lod_bias=0.5, min_lod=0.25, max_lod=2.5)
    *where, level, least = lanes([0] * 4, [0] * 4, [-4, 1, 9, 0], [0, 0, 0, 2])
    result = access.sample(levels_view(), sampler, where, level=level, min_level=least)
    assert result[0].tolist() == [0.25, 1.5, 2.5, 2]


def test_gradients_select_the_level_of_their_longer_axis():
    gradients = lanes([3 / 8, 0], [4 / 8, 0]), lanes([0, 0], [1 / 8, 2 / 8])
    sampler = SamplerState(mipmap_mode=LINEAR)
    result = access.sample(levels_view(), sampler, lanes([0, 0], [0, 0]), gradients=gradients)
    np.testing.assert_allclose(result[0], np.log2([5, 2]), rtol=1e-6)


def test_cube_gradients_are_projected_onto_the_face():
    view = float_view(
        np.repeat(range(4), [384, 96, 24, 6]), ViewType.CUBE, (8, 8, 1), levels=4, layers=6
    )
    where, still = lanes([0, 1], [0, 1], [2, 2]), lanes([0, 0], [0, 0], [0, 0])
    moving = lanes([2, 1], [0, 1], [0, 2])  # across half the face, and straight outwards
    result = access.sample(view, SamplerState(mipmap_mode=LINEAR), where, gradients=(moving, still))
    assert result[0].tolist() == [2, 0]


def test_anisotropy_averages_along_the_long_axis_of_a_finer_level():
    sampler = SamplerState(LINEAR, LINEAR, LINEAR, max_anisotropy=4)
    where, gradients = lanes(0.5, 0.5), (lanes(0.5, 0), lanes(0, 1 / 8))
    assert access.sample(levels_view(), sampler, where, gradients=gradients)[0] == 0
    stripes = float_view([[0, 0, 10, 0, 0, 10, 0, 0]] * 8)
    # Four probes, at 2.8, 3.6, 4.4 and 5.2 texels.
    np.testing.assert_allclose(
        access.sample(stripes, sampler, where, gradients=gradients)[0], 3.5, 1e-5
    )


def test_only_normalised_depth_clamps_the_reference():
    sampler, where = SamplerState(compare=Compare.LESS_OR_EQUAL), lanes(0, 0)
    fixed = view_of(bound_image("D16_UNORM", (1, 1, 1), np.uint16([65535])))
    floating = float_view([[1]], name="D32_SFLOAT")
    assert access.sample(fixed, sampler, where, reference=np.float32([2]))[0] == 1
    assert access.sample(floating, sampler, where, reference=np.float32([2]))[0] == 0


def test_the_border_replaces_only_stored_components_before_the_swizzle():
    swizzle = Swizzle.A, Swizzle.G, Swizzle.B, Swizzle.R
    view = view_of(bound_image("R8G8_SINT", (1, 1, 1)), swizzle=swizzle)
    sampler = SamplerState(address_modes=(AddressMode.CLAMP_TO_BORDER,) * 3, border=(-5, 6, 7, 8))
    assert np.ravel(access.sample(view, sampler, lanes(2, 0))).tolist() == [1, 6, 0, -5]


def test_a_block_texel_view_has_a_texel_for_each_block():
    image = bound_image(
        "BC1_RGB_UNORM_BLOCK", (10, 10, 1), np.arange(26, dtype=np.uint32), levels=2
    )
    view = ImageView(
        image, ViewType.D2, FORMATS["R32G32_UINT"], Subresources(Aspect.COLOR, range(1, 2))
    )
    assert access.size(view) == [2, 2]
    assert np.ravel(access.read(view, integers(1, 1))).tolist() == [24, 25, 0, 1]


def test_the_layers_of_a_2d_view_of_a_3d_image_are_its_slices():
    image = bound_image("R8_UINT", (1, 1, 4), np.uint8([5, 6, 7, 8]), dimensions=3)
    view = ImageView(
        image, ViewType.D2_ARRAY, image.format, Subresources(Aspect.COLOR, layers=range(1, 3))
    )
    assert access.read(view, integers([0] * 3, [0] * 3, [0, 1, 2]))[0].tolist() == [6, 7, 0]


@pytest.mark.parametrize(
    ("type", "name", "subresources", "complaint"),
    [
        (ViewType.D2, "R16_UINT", Subresources(Aspect.COLOR), "cannot be viewed as"),
        (ViewType.D2, "R8_UINT", Subresources(Aspect.DEPTH), "aspect mask 0x2"),
        (ViewType.D2, "R8_UINT", Subresources(Aspect.COLOR, range(2)), "no level 1"),
        (ViewType.D2, "R8_UINT", Subresources(Aspect.COLOR, layers=range(1, 2)), "from layer 1"),
        (ViewType.CUBE, "R8_UINT", Subresources(Aspect.COLOR), "in sixes"),
    ],
)
def test_a_view_that_does_not_fit_its_image_is_refused(type, name, subresources, complaint):
    with pytest.raises(InvalidUsageError, match=complaint):
        ImageView(bound_image("R8_UINT", (4, 4, 1)), type, FORMATS[name], subresources)
