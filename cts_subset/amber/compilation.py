"""A script's shader as SPIR-V, with errors placed on the script's own lines."""

from collections.abc import Mapping
from dataclasses import replace

from vkscope.cts_subset.amber.script import Language, Shader
from vkscope.cts_subset.harness import shaders
from vkscope.cts_subset.verdicts import Failure

MAGIC = bytes.fromhex("03022307")


def _hexadecimal(text: str) -> bytes:
    """Bytes or, if the first is the magic number, whole words."""
    try:
        numbers = [int(word, 16) for word in text.replace(",", " ").split()]
        width = 4 if numbers and numbers[0] > 0xFF else 1
        return b"".join(number.to_bytes(width, "little") for number in numbers)
    except (ValueError, OverflowError) as error:
        raise Failure(f"the shader is not hexadecimal bytes: {error}") from None


def _translate(shader: Shader, stage: str, entry_point: str, files: Mapping[str, str]) -> bytes:
    if shader.language is Language.BINARY:
        return shader.source
    text = shader.source.decode()
    if shader.language is Language.HEXADECIMAL:
        return _hexadecimal(text)
    if shader.language is Language.ASSEMBLY:
        return shaders.assemble(text, shader.target)
    options = ["-D"] if shader.language is Language.HLSL else ["--source-entrypoint", "main"]
    options += ["-e", entry_point, f"-I{shader.location.path.parent.absolute()}"]
    suffix = shaders.SUFFIXES[stage]
    return shaders.compile_glsl(text, shader.target, *options, stage=suffix, includes=files)


def compile_shader(shader: Shader, stage: str, entry_point: str, files: Mapping[str, str]) -> bytes:
    try:
        code = _translate(shader, stage, entry_point, files)
    except shaders.CompileError as error:
        line = shader.location.line + (error.line or 1) - 1
        raise replace(shader.location, line=line).error(error.reason) from None
    if not code.startswith(MAGIC) or len(code) % 4:
        raise shader.location.error("the shader is not SPIR-V")
    return code
