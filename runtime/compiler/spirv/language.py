"""The language that a module was written in, by its generator or its OpSource."""

from enum import StrEnum


class Language(StrEnum):
    GLSL = "GLSL"
    HLSL = "HLSL"
    SLANG = "Slang"
    WGSL = "WGSL"
    SPIRV = "SPIR-V"  # none that is known


_DXC, _TINT, _NAGA, _SLANG = 14, 23, 28, 40  # tool ids, from Khronos's registry
_OF_ONE_LANGUAGE = {
    _DXC: Language.HLSL,
    _TINT: Language.WGSL,
    _NAGA: Language.WGSL,
    _SLANG: Language.SLANG,
}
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
    word = int.from_bytes(code[8:12], "little")
    generator = _NAGA if word == _NAGA else word >> 16  # naga puts its id where the version goes
    otherwise = Language.GLSL if generator in _GLSLANG else Language.SPIRV
    return _OF_ONE_LANGUAGE.get(generator) or _SOURCE_LANGUAGES.get(source_language, otherwise)
