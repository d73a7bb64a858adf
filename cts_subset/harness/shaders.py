"""SPIR-V from text, by the Khronos tools on the PATH."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from vkscope.cts_subset.targets import TARGETS
from vkscope.cts_subset.verdicts import Failure, Skip

PACKAGES = {
    "glslangValidator": "glslang-tools",
    "spirv-as": "spirv-tools",
    "spirv-opt": "spirv-tools",
}
# glslangValidator's name for each stage.
SUFFIXES = {
    "vertex": "vert",
    "tessellation_control": "tesc",
    "tessellation_evaluation": "tese",
    "geometry": "geom",
    "fragment": "frag",
    "compute": "comp",
}
CACHE_VARIABLE = "CTS_SHADER_CACHE"  # a folder in which runs share what they have compiled
INPUT, OUTPUT = "input", "output.spv"
UNKNOWN_EXTENSION = re.compile(r"extension not supported: (\w+)")
# glslang's "ERROR: input:3: text" and the assembler's "error: 3: 14: text".
DIAGNOSTIC = re.compile(rf"^(?:ERROR: {INPUT}:(\d+)|error: (\d+): \d+): (.*)", re.MULTILINE)


class CompileError(Failure):
    """`line` counts from 1 in the shader's text, where the tool gave one."""

    def __init__(self, output: str) -> None:
        found = DIAGNOSTIC.search(output)
        self.line = int(found[1] or found[2]) if found else None
        self.reason = (found[3] if found else output.removeprefix(INPUT)).strip()
        super().__init__(f"shader line {self.line}: {self.reason}" if found else self.reason)


def _translate(
    command: list[str], source: bytes, includes: Mapping[str, str] | None = None
) -> bytes:
    folder, tool = os.environ.get(CACHE_VARIABLE), shutil.which(command[0])
    if not folder or not tool or b"include" in source:  # An included file may have changed.
        return _run_tool(command, source, includes)
    key = repr((tool, Path(tool).stat().st_mtime_ns, command, source))
    kept = Path(folder, hashlib.sha256(key.encode()).hexdigest())
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        staged = kept.with_suffix(f".{threading.get_native_id()}")
        staged.write_bytes(_run_tool(command, source, includes))
        staged.replace(kept)
    return kept.read_bytes()


def _run_tool(command: list[str], source: bytes, includes: Mapping[str, str] | None) -> bytes:
    with tempfile.TemporaryDirectory(prefix="vkscope-") as name:
        folder = Path(name)
        for path, text in (includes or {}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode())
        (folder / INPUT).write_bytes(source)
        try:
            done = subprocess.run(
                [*command, INPUT, "-o", OUTPUT],
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except FileNotFoundError:
            tool = command[0]
            raise Failure(f"{tool} is not on the PATH: install {PACKAGES[tool]}") from None
        if done.returncode == 0 and (folder / OUTPUT).exists():
            return (folder / OUTPUT).read_bytes()
    if unknown := UNKNOWN_EXTENSION.search(done.stdout):
        raise Skip(f"needs a glslangValidator that knows {unknown[1]}")
    raise CompileError(done.stdout)


def compile_glsl(
    source: str,
    target: str = "vulkan1.1",
    *options: str,
    stage: str = "comp",
    includes: Mapping[str, str] | None = None,
) -> bytes:
    """`options` go to glslangValidator. `includes` are files by their relative paths."""
    environments = ("--target-env", TARGETS[target].vulkan, "--target-env", TARGETS[target].spirv)
    command = ["glslangValidator", "-V", "-S", stage, *environments, *options]
    return _translate(command, source.encode(), includes)


def assemble(source: str, target: str = "vulkan1.1") -> bytes:
    return _translate(["spirv-as", "--target-env", target], source.encode())


def optimize(code: bytes, *passes: str) -> bytes:
    return _translate(["spirv-opt", *passes], code)


@lru_cache(maxsize=64)
def spirv(shader: str | bytes, target: str, stage: str = "compute") -> bytes:
    """GLSL if it has a `#version`, otherwise assembly; bytes are SPIR-V already."""
    if isinstance(shader, bytes):
        return shader
    if "#version" in shader:
        return compile_glsl(shader, target, stage=SUFFIXES[stage])
    return assemble(shader, target)
