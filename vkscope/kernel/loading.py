"""From a file, text or bytes to SPIR-V, through the Khronos compilers on the PATH."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from vkscope.kernel import macros
from vkscope.runtime.base.errors import InvalidShaderError, InvalidUsageError
from vkscope.runtime.compiler.spirv.instruction import MAGIC

Source = str | bytes | os.PathLike[str]

_TARGET = ("--target-env", "vulkan1.3")
_PACKAGES = {"glslangValidator": "glslang-tools", "spirv-as": "spirv-tools"}
_ASSEMBLY = re.compile(r"^[ \t]*OpCapability\b", re.MULTILINE)
_TEXT_NAME = "kernel.comp"


class CompileError(InvalidShaderError):
    """The compiler refused the text, or is not installed. The message has what it said."""


def load(source: Source, defines: Mapping[str, object]) -> tuple[bytes, str | None]:
    """The SPIR-V, and the file's name if there is one. A string of one line is a path."""
    if isinstance(source, bytes):
        _refuse_macros(defines, "SPIR-V")
        return source, None
    if isinstance(source, str) and "\n" in source:
        return _translate(source, Path(_TEXT_NAME), defines), None
    if not isinstance(source, str | os.PathLike):
        raise InvalidUsageError(f"a shader is a path, text or bytes, not {type(source).__name__}")
    path = Path(source)
    content = path.read_bytes()
    if path.suffix == ".spv" or content.startswith(MAGIC.to_bytes(4, "little")):
        _refuse_macros(defines, "SPIR-V")
        return content, path.name
    if b"\0" in content:
        raise CompileError(f"{path} is neither SPIR-V nor UTF-8 text")
    return _translate(path.read_text("utf-8-sig", "replace"), path, defines), path.name


def _refuse_macros(defines: Mapping[str, object], language: str) -> None:
    if defines:
        raise InvalidUsageError(f"defines need GLSL, and this is {language}: use specialization")


def _translate(text: str, path: Path, defines: Mapping[str, object]) -> bytes:
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    if _ASSEMBLY.search(text):
        _refuse_macros(defines, "SPIR-V assembly")
        return _compile(text, path, ["spirv-as", "--preserve-numeric-ids"])
    command = ["glslangValidator", "-V", "-g", "--quiet", "-S", "comp"]
    command.append(f"-I{path.parent.resolve()}")
    code = _compile(text, path, [*command, *macros.options(defines)])
    # Only the module has the text of every file that was included.
    kept = macros.without_absent(defines, code.decode(errors="replace"))
    if len(kept) < len(defines):
        code = _compile(text, path, [*command, *macros.options(kept)])
    return code


def _compile(text: str, path: Path, command: list[str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="vkscope-") as folder:
        # The copy lies as deep as the file, so that no `#include "../x.h"` finds a stranger's.
        parent, output = path.parent.resolve(), Path(folder, "output.spv")
        copy = Path(folder, "source", *parent.parts[1:], path.name)
        copy.parent.mkdir(parents=True)
        copy.write_text(text, "utf-8")
        name = f"./{path.name}" if path.name.startswith("-") else path.name
        try:
            done = subprocess.run(
                [*command, name, *_TARGET, "-o", output],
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
        return output.read_bytes()
