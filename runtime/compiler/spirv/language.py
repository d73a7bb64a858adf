"""The language that a module was written in, by its generator or its OpSource."""

import re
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
# Slang makes a variable of each resource that is a parameter, with this before its name.
_SLANG_PREFIX = re.compile(r"\A(entryPoint|global)Params[._](?=\w)")


def name_in_source(name: str) -> str:
    return _SLANG_PREFIX.sub("", name)


def is_from_naga(code: bytes) -> bool:
    return _generator(code) == _NAGA


def _generator(code: bytes) -> int:
    word = int.from_bytes(code[8:12], "little")
    return _NAGA if word == _NAGA else word >> 16  # naga puts its id where the version goes


def language_of(code: bytes, source_language: int) -> Language:
    """`source_language` is OpSource's operand, which stripping removes."""
    generator = _generator(code)
    otherwise = Language.GLSL if generator in _GLSLANG else Language.SPIRV
    return _OF_ONE_LANGUAGE.get(generator) or _SOURCE_LANGUAGES.get(source_language, otherwise)
