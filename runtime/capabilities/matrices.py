"""The cooperative matrices that a device offers, as VkCooperativeMatrixPropertiesKHR."""

import enum
from collections.abc import Mapping

from vkscope.runtime.capabilities.description import Description
from vkscope.runtime.capabilities.limits import MATRIX_SIDES

Shape = Mapping[str, int]

_SUBGROUP_SCOPE = 3
_SIDE = 16
_SUBGROUP_SIZES = (16, 32, 64)
_FEATURES = (
    "cooperativeMatrix",
    "cooperativeMatrixRobustBufferAccess",
    "shaderBFloat16CooperativeMatrix",
)


class _Component(enum.IntEnum):
    """VkComponentTypeKHR."""

    FLOAT16 = 0
    FLOAT32 = 1
    SINT8 = 3
    SINT32 = 5
    UINT8 = 7
    UINT32 = 9
    BFLOAT16 = 1000141000


_FLOATS = {_Component.FLOAT16, _Component.FLOAT32, _Component.BFLOAT16}
_BYTES, _WORDS = {_Component.SINT8, _Component.UINT8}, {_Component.SINT32, _Component.UINT32}


def _shape(
    factor: _Component, total: _Component, depth: int = _SIDE, saturates: bool = False
) -> Shape:
    sizes = {"MSize": _SIDE, "NSize": _SIDE, "KSize": depth}
    types = {"AType": factor, "BType": factor, "CType": total, "ResultType": total}
    return {**sizes, **types, "saturatingAccumulation": saturates, "scope": _SUBGROUP_SCOPE}


_OURS = (
    _shape(_Component.FLOAT16, _Component.FLOAT16),
    _shape(_Component.FLOAT16, _Component.FLOAT32),
    _shape(_Component.BFLOAT16, _Component.FLOAT32),
    _shape(_Component.BFLOAT16, _Component.BFLOAT16),
    *(
        _shape(factor, total, depth, saturates)
        for depth in (_SIDE, 2 * _SIDE)
        for saturates in (False, True)
        for factor, total in (
            (_Component.SINT8, _Component.SINT32),
            (_Component.UINT8, _Component.UINT32),
        )
    ),
)


def _can_run(shape: Shape, record: Mapping[str, int]) -> bool:
    sides = sorted(shape.get(f"{each}Size", 0) for each in "MNK")
    factors, totals = ({shape.get(f"{x}Type", 0) for x in pair} for pair in ("AB", ("C", "Result")))
    if _Component.BFLOAT16 in factors | totals and not record["shaderBFloat16CooperativeMatrix"]:
        return False
    return (
        shape.get("scope") == _SUBGROUP_SCOPE
        and all(each in MATRIX_SIDES for each in sides)
        and sides[0] * sides[1] >= record["maxSubgroupSize"]
        and (factors | totals <= _FLOATS or (factors <= _BYTES and totals <= _WORDS))
    )


def with_shapes(device: Description) -> Description:
    """Keeps those of a profile that can run. With none, there are no cooperative matrices.

    Shaders derive their tiles from the subgroup size, so ours come only with the sizes of GPUs
    that have such matrices.
    """
    ours = _OURS if device.record["subgroupSize"] in _SUBGROUP_SIZES else ()
    shapes = tuple(each for each in device.matrix_shapes or ours if _can_run(each, device.record))
    if shapes:
        return device._replace(matrix_shapes=shapes)
    return device._replace(
        record={**device.record, **dict.fromkeys(_FEATURES, False)},
        extensions=device.extensions - {"VK_KHR_cooperative_matrix"},
        matrix_shapes=(),
    )
