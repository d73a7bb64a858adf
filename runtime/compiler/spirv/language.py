"""The language that a module was written in, by its generator or its OpSource."""

from enum import StrEnum


class Language(StrEnum):
    GLSL = "GLSL"
    HLSL = "HLSL"
    SLANG = "Slang"
    WGSL = "WGSL"
    SPIRV = "SPIR-V"  # none that is known


# By the tool ids of Khronos's registry: DXC, Tint, naga and Slang.
_OF_ONE_LANGUAGE = {14: Language.HLSL, 23: Language.WGSL, 28: Language.WGSL, 40: Language.SLANG}
_GLSLANG = (8, 13)  # which also reads HLSL
_SOURCE_LANGUAGES = {
    1: Language.GLSL,
    2: Language.GLSL,
    5: Language.HLSL,
    10: Language.WGSL,
    11: Language.SLANG,
}


def language_of(code: bytes, source_language: int) -> Language:
    """`source_language` is OpSource's operand, which stripping removes."""
    generator = int.from_bytes(code[10:12], "little")
    otherwise = Language.GLSL if generator in _GLSLANG else Language.SPIRV
    return _OF_ONE_LANGUAGE.get(generator) or _SOURCE_LANGUAGES.get(source_language, otherwise)
