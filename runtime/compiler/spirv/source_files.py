"""Source text that a module names and does not hold.

The module chose the name, and the text ends up in pages and reports that people share. So a file is
shown only if it is a shader's, and agrees with what the module says of its lines.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from vkscope.runtime.capabilities.limits import MAX_MODULE_BYTES

_SUFFIXES = frozenset(
    {".comp", ".vert", ".frag", ".glsl", ".glslh", ".glsli"}
    | {".hlsl", ".hlsli", ".fx", ".slang", ".slangh", ".wgsl", ".cl"}
)
# Under any name, GLSL has nothing but comments before its version.
_GLSL_START = re.compile(r"(?:\s|//.*|/\*(?s:.*?)\*/)*+#[ \t]*version[ \t]+\d{3}\b")
_CODE = re.compile(r"[;{}()]")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")


def split_lines(text: str) -> list[str]:
    """Not `splitlines`, which also breaks at characters that compilers do not count."""
    return re.split(r"\r?\n", text)


def evident_source(file: str, names: Mapping[int, set[str]], entry_points: Iterable[str]) -> str:
    """The file's text, or nothing. `names` has those that the code of each line uses."""
    text = _shader_text(Path(file))
    lines = split_lines(text)
    if not text or max(names) > len(lines):
        return ""
    agreements = []
    for number, used in names.items():
        # Compilers decorate names, as in `twice(i1;`. Built-ins tell no shader from another.
        words = {x for name in used for x in _IDENTIFIER.findall(name) if not x.startswith("gl_")}
        if words:
            line = lines[number - 1]
            is_directive = line.lstrip().startswith("#")
            agreements.append(not is_directive and not words.isdisjoint(_IDENTIFIER.findall(line)))
    if not agreements:  # The names were stripped.
        if not any(re.search(rf"\b{re.escape(name)}\s*\(", text) for name in entry_points):
            return ""
        agreements = [bool(_CODE.search(lines[number - 1])) for number in names]
    # Not all: macros hide names, and compilers make up their own.
    return text if agreements.count(True) > agreements.count(False) else ""


def _shader_text(path: Path) -> str:
    """The name may be a link's, a pipe's, or that of something huge."""
    with suppress(OSError, RuntimeError):
        path = path.resolve()
        if path.is_file() and 0 < path.stat().st_size <= MAX_MODULE_BYTES:
            text = path.read_text("utf-8-sig", "replace")
            if path.suffix.lower() in _SUFFIXES or _GLSL_START.match(text):
                return text
    return ""
