"""Cooperative matrices: each, and each multiply-add, must have a shape that the device lists."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

from vkscope.icd import constants
from vkscope.icd.limits.inspection import Inspection
from vkscope.runtime.capabilities.matrices import Shape
from vkscope.runtime.pipelines.stage import ShaderStage

if TYPE_CHECKING:
    from vkscope.runtime.pipelines.demands import Matrix, Product

_LIMIT = "VkCooperativeMatrixPropertiesKHR"
# Each operand's use, and the sides that are its rows and its columns.
_OPERANDS = {
    "A": ("A", "MSize", "KSize"),
    "B": ("B", "KSize", "NSize"),
    "C": ("C", "MSize", "NSize"),
    "Result": ("C", "MSize", "NSize"),
}


def _used(stage: ShaderStage) -> tuple[frozenset[Matrix], frozenset[Product]]:
    from vkscope.runtime.pipelines.demands import matrices_of

    return matrices_of(stage.lowered)


def matrices_in(stage: ShaderStage) -> tuple[frozenset[Matrix], frozenset[Product]]:
    if not any("CooperativeMatrixKHR" in each.names for each in stage.module.capabilities):
        return frozenset(), frozenset()
    return stage.remembered("matrices", functools.partial(_used, stage))


def _product(shape: Shape) -> Product:
    matrices, signs = [], []
    for operand, (use, rows, columns) in _OPERANDS.items():
        name = constants.name_of("VkComponentTypeKHR", shape.get(f"{operand}Type", 0))
        component = re.sub(r"^VK_COMPONENT_TYPE_[SU]?|_KHR$", "", name).lower()
        matrices.append((use, shape[rows], shape[columns], component))
        signs.append("SINT" in name)
    return tuple(matrices), tuple(signs), bool(shape.get("saturatingAccumulation"))


def _words(product: Product) -> str:
    matrices, signs, saturates = product
    (_, rows, depth, _), (_, _, columns, _), *_ = matrices
    a, b, c, result = (
        f"u{component}" if component.startswith("int") and not is_signed else component
        for (*_, component), is_signed in zip(matrices, signs, strict=True)
    )
    ending = ", saturating" if saturates else ""
    return f"{rows}x{columns}x{depth} ({a} by {b}, plus {c}, gives {result}{ending})"


def inspect_shapes(
    call: Inspection, title: str, moved: frozenset[Matrix], products: frozenset[Product]
) -> None:
    shapes = call.watch.description.matrix_shapes
    if not (shapes and (moved or products)):  # With no shapes, the feature has been reported.
        return
    listed = set(map(_product, shapes))
    unlisted = f"a shape that {call.device_name} does not list"
    for product in sorted(products - listed):
        call.report(_LIMIT, f"{title} multiplies matrices of {_words(product)}, {unlisted}")
    covered = {matrix for matrices, _, _ in listed | products for matrix in matrices}
    for use, rows, columns, component in sorted(moved - covered):
        what = f"a matrix {use} of {rows}x{columns} {component}"
        call.report(_LIMIT, f"{title} loads or stores {what}, {unlisted}")
