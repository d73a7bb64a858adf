"""The formats and shapes that a module declares for its images, to compare with those bound."""

import re
from collections import defaultdict
from collections.abc import Sequence

from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.compiler.spirv.grammar import IMAGE_FORMATS
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.resources.images.formats import Format
from vkscope.runtime.resources.images.view import View

_WRAPPERS = ("OpTypeArray", "OpTypeRuntimeArray", "OpTypeSampledImage")
_NUMERICS = {"": "UNORM", "Snorm": "SNORM", "f": "SFLOAT", "i": "SINT", "ui": "UINT"}
_SHAPES = {0: "1D", 1: "2D", 2: "3D", 3: "cube"}  # by `Dim`
_PACKED = {
    "R11fG11fB10f": "B10G11R11_UFLOAT_PACK32",
    "Rgb10A2": "A2B10G10R10_UNORM_PACK32",
    "Rgb10a2ui": "A2B10G10R10_UINT_PACK32",
}


@frozen
class DeclaredFormat:
    name: str | None  # Vulkan's. None if the shader leaves it unknown.
    is_integer: bool
    shape: str | None  # None for a texel buffer or an input attachment

    def allows(self, format: Format) -> bool:
        return self.name == format.name if self.name else self.is_integer == format.is_integer

    def __str__(self) -> str:
        return self.name or ("integers" if self.is_integer else "floats")


def disagreement(declared: Sequence[DeclaredFormat], view: View) -> tuple[str, str] | None:
    """The shader's word and the view's, if none of a binding's variables suits the view."""
    traits = view.traits
    shape = _shape("cube" if traits.is_cube else f"{traits.dimensions}D", traits.samples > 1)
    shaped = [each for each in declared if each.shape in (None, shape)]
    if declared and not shaped:
        return str(declared[0].shape), shape
    if shaped and not any(each.allows(view.format) for each in shaped):
        return str(shaped[0]), view.format.name
    return None


def _shape(dimensions: str, is_multisampled: bool) -> str:
    """Whether it is an array is left out, since devices do not mind."""
    return f"multisampled {dimensions}" if is_multisampled else dimensions


def declared_formats(module: Module) -> dict[tuple[int, int], list[DeclaredFormat]]:
    """By set and binding, which several variables may share."""
    declarations = {each.result_id: each for each in module.declarations}
    found = defaultdict(list)
    for variable in module.declarations:
        decorations = module.decorations.get(variable.result_id, {})
        if variable.opname == "OpVariable" and "Binding" in decorations:
            declared = declarations[declarations[variable.type_id].operands[1]]
            while declared.opname in _WRAPPERS:
                declared = declarations[declared.operands[0]]
            if declared.opname == "OpTypeImage":
                name = _vulkan_name(IMAGE_FORMATS.get(declared.operands[6], ""))
                is_integer = declarations[declared.operands[0]].opname == "OpTypeInt"
                binding = decorations.get("DescriptorSet", (0,))[0], decorations["Binding"][0]
                dimensions = _SHAPES.get(declared.operands[1])
                shape = dimensions and _shape(dimensions, bool(declared.operands[4]))
                found[binding].append(DeclaredFormat(name, is_integer, shape))
    return dict(found)


def _vulkan_name(name: str) -> str | None:
    if plain := re.fullmatch(r"(R|Rg|Rgba)(\d+)(|Snorm|f|i|ui)", name):
        channels, bits, numeric = plain.groups()
        return "".join(f"{each}{bits}" for each in channels.upper()) + f"_{_NUMERICS[numeric]}"
    return _PACKED.get(name)
