"""Cooperative matrices: each multiply-add must have a shape that the device lists."""

import functools
import re

from vkscope.icd import constants
from vkscope.icd.limits.inspection import Inspection
from vkscope.runtime.pipelines.stage import ShaderStage

# M, N and K, then the components of A, B, C and the result. Signs are left out.
Product = tuple[tuple[int, ...], tuple[str, ...]]


def _products(stage: ShaderStage) -> frozenset[Product]:
    from vkscope.runtime.compiler.lowering.types import CooperativeMatrixType, ScalarType

    lowered, products = stage.lowered, set()
    for instruction in (each for x in lowered.functions for each in x.instructions()):
        if instruction.opname != "OpCooperativeMatrixMulAddKHR":
            continue
        ids = *instruction.operands[:3], instruction.result_id
        types = [lowered.types[stage.module.type_ids[each]] for each in ids]
        a, b, *_ = matrices = [each for each in types if isinstance(each, CooperativeMatrixType)]
        components = tuple(
            f"{'bfloat' if x.is_bfloat else 'float' if x.kind.is_float else 'int'}{8 * x.size}"
            for x in (each.element for each in matrices)
            if isinstance(x, ScalarType)
        )
        products.add(((a.rows, b.columns, a.columns), components))
    return frozenset(products)


def _component(value: int) -> str:
    name = constants.name_of("VkComponentTypeKHR", value)
    return re.sub(r"^VK_COMPONENT_TYPE_[SU]?|_KHR$", "", name).lower()


def inspect_shapes(call: Inspection, title: str, stage: ShaderStage) -> None:
    if not any("CooperativeMatrixKHR" in each.names for each in stage.module.capabilities):
        return
    listed = {
        (
            tuple(shape[f"{side}Size"] for side in "MNK"),
            tuple(_component(shape.get(f"{x}Type", 0)) for x in ("A", "B", "C", "Result")),
        )
        for shape in call.watch.description.matrix_shapes or ()
    }
    if not listed:  # The missing feature has been reported.
        return
    for sides, (a, b, c, result) in sorted(
        stage.remembered("products", functools.partial(_products, stage)) - listed
    ):
        call.report(
            "VkCooperativeMatrixPropertiesKHR",
            f"{title} multiplies matrices of {'x'.join(map(str, sides))} ({a} by {b}, plus {c}, "
            f"gives {result}), a shape that {call.device_name} does not list",
        )
