"""From a file, text or bytes to SPIR-V, through each language's own compiler."""

import json
import math
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from vkscope.kernel import macros, numbering
from vkscope.runtime.base.errors import InvalidShaderError, InvalidUsageError
from vkscope.runtime.base.rounding import round_up
from vkscope.runtime.compiler.spirv.instruction import MAGIC, decode
from vkscope.runtime.compiler.spirv.language import Language

Source = str | bytes | os.PathLike[str]

_TARGET = ("--target-env", "vulkan1.3")
_PACKAGES = {"glslangValidator": "glslang-tools", "spirv-as": "spirv-tools"}
_SUFFIXES = {".hlsl": Language.HLSL, ".slang": Language.SLANG, ".wgsl": Language.WGSL}
# For text, and files of other names. The first that is found decides.
_SIGNS = {
    Language.SPIRV: re.compile(r"^[ \t]*OpCapability\b", re.MULTILINE),
    Language.GLSL: re.compile(r"^[ \t]*#[ \t]*version\b", re.MULTILINE),
    Language.WGSL: re.compile(r"@\s*compute\b"),
    Language.SLANG: re.compile(r"\[\s*shader\s*\("),
    Language.HLSL: re.compile(r"\[\s*numthreads\s*\("),
}
_ENTRY_POINT = re.compile(r"\[\s*numthreads\s*\([^{;]*?\bvoid\s+(\w+)")


class CompileError(InvalidShaderError):
    """The compiler refused the text, or is not installed. The message has what it said."""


@dataclass(frozen=True)
class Options:
    entry_point: str | None
    defines: Mapping[str, object]
    specialization: Mapping[Any, object]


@dataclass(frozen=True)
class Loaded:
    code: bytes
    specialization: Mapping[Any, object]  # that is still to be applied
    name: str | None = None  # of the file


def load(source: Source, options: Options) -> Loaded:
    """A string of one line is a path."""
    if isinstance(source, bytes):
        _refuse_macros(options, "SPIR-V")
        return Loaded(source, options.specialization)
    if isinstance(source, str) and "\n" in source:
        return _translate(source, None, options)
    if not isinstance(source, str | os.PathLike):
        raise InvalidUsageError(f"a shader is a path, text or bytes, not {type(source).__name__}")
    path = Path(source)
    content = path.read_bytes()
    if path.suffix == ".spv" or content.startswith(MAGIC.to_bytes(4, "little")):
        return replace(load(content, options), name=path.name)
    if b"\0" in content:
        raise CompileError(f"{path} is neither SPIR-V nor UTF-8 text")
    loaded = _translate(path.read_text("utf-8-sig", "replace"), path, options)
    return replace(loaded, name=path.name)


def _refuse_macros(options: Options, language: str) -> None:
    if options.defines:
        raise InvalidUsageError(
            f"defines need GLSL, HLSL or Slang, and this is {language}: use specialization"
        )


def _translate(text: str, path: Path | None, options: Options) -> Loaded:
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    code = numbering.COMMENT.sub("", text)
    signs = (language for language, sign in _SIGNS.items() if sign.search(code))
    language = _SUFFIXES.get(path.suffix.lower() if path else "") or next(signs, Language.GLSL)
    suffixes = (suffix for suffix, each in _SUFFIXES.items() if each is language)
    path = path or Path(f"kernel{next(suffixes, '.comp')}")
    if language is Language.WGSL:
        return Loaded(_from_wgsl(text, path, options), {})
    if language is Language.SPIRV:
        _refuse_macros(options, "SPIR-V assembly")
        command = ["spirv-as", "--preserve-numeric-ids", *_TARGET]
        return Loaded(_compile(text, path, command, "-o"), options.specialization)
    entry_points = _ENTRY_POINT.findall(code)
    entry_point = options.entry_point or (entry_points[0] if len(entry_points) == 1 else "main")
    result = _with_macros(text, path, _command(language, entry_point), options.defines)
    if language is not Language.GLSL:
        result = numbering.renumbered(result, numbering.of_registers(text))
    return Loaded(result, options.specialization)


def _command(language: Language, entry_point: str) -> list[str]:
    if language is Language.SLANG:
        compiler = ["slangc"] if shutil.which("slangc") else _program("through_slang", "slangpy")
        target = ["-target", "spirv", "-g2", "-O0", "-fvk-use-entrypoint-name"]
        return [*compiler, *target, "-lang", "slang", "-entry", entry_point, "-stage", "compute"]
    command = ["glslangValidator", "-V", "-g", "--quiet", "-S", "comp", *_TARGET]
    if language is Language.HLSL:
        command += ["-D", "-gVS", "--auto-map-bindings", "-e", entry_point]
    return command


def _with_macros(text: str, path: Path, command: list[str], defines: Mapping[str, object]) -> bytes:
    command = [*command, f"-I{path.parent.resolve()}"]
    code = _compile(text, path, [*command, *macros.options(defines)], "-o")
    # Only the module has the text of every file that was included.
    kept = macros.without_absent(defines, code.decode(errors="replace"))
    if len(kept) < len(defines):
        code = _compile(text, path, [*command, *macros.options(kept)], "-o")
    return code


def _from_wgsl(text: str, path: Path, options: Options) -> bytes:
    """naga has no specialisation constants: it is given each `override` itself."""
    _refuse_macros(options, "WGSL")
    constants = {}
    for key, value in options.specialization.items():
        if not (isinstance(value, Real | np.bool_) and math.isfinite(value)):
            raise InvalidUsageError(f"override {key} needs a finite number, not {value!r}")
        constants[str(key)] = float(value)
    stage = json.dumps({"entry_point": options.entry_point, "constants": constants})
    code = _compile(text, path, _program("through_wgpu", "wgpu"), stage)
    return numbering.renumbered(code, numbering.of_wgsl(text))


def _program(module: str, package: str) -> list[str]:
    """A compiler that is a library still gets a process, since it may crash or exit."""
    if not find_spec(package):
        raise CompileError(f"this language's compiler is not installed: pip install {package}")
    return [sys.executable, "-P", "-m", f"{__package__}.{module}"]


def _compile(text: str, path: Path, command: list[str], before_output: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="vkscope-") as folder:
        # The copy lies as deep as the file, so that no `#include "../x.h"` finds a stranger's.
        parent, output = path.parent.resolve(), Path(folder, "output.spv")
        copy = Path(folder, "source", *parent.parts[1:], path.name)
        copy.parent.mkdir(parents=True)
        copy.write_text(text, "utf-8")
        name = f"./{path.name}" if path.name.startswith("-") else path.name
        try:
            done = subprocess.run(
                [*command, name, before_output, output],
                cwd=copy.parent,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except FileNotFoundError:
            tool = command[0]
            raise CompileError(f"{tool} is not on the PATH: install {_PACKAGES[tool]}") from None
        if done.returncode or not output.exists():
            raise CompileError(f"cannot compile {path.name}:\n{done.stdout.strip()}")
        return _without(output.read_bytes(), f"{folder}/source", folder)


def _without(code: bytes, *folders: str) -> bytes:
    """Slang records whole paths. The copy's would mislead, and make every module a new one."""
    if os.fsencode(folders[-1]) not in code:
        return code
    parts, done = [], 0
    for each in (x for x in decode(code) if x.opname == "OpString"):
        text, start = each.string(0)[0], 4 * each.position
        for folder in folders:
            text = text.replace(folder, "")
        length = round_up(len(text.encode()) + 1, 4)
        (opcode,) = struct.unpack_from("<H", code, start)
        words = struct.pack(
            f"<HHI{length}s", opcode, 2 + length // 4, each.result_id, text.encode()
        )
        parts += [code[done:start], words]
        done = start + 4 * (2 + len(each.operands))
    return b"".join([*parts, code[done:]])
