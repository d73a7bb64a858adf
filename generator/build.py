"""Produces the built parts of the driver. Each replaces its predecessor in one step."""

import contextlib
import hashlib
import io
import json
import os
import runpy
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cffi

from generator import declarations
from generator.tables import Reduction, stored

ROOT = Path(__file__).resolve().parent.parent
SHIM = ROOT / "icd" / "shim"
IN_PLACE = ROOT / "icd" / "generated"
# By path: importing the package would need its run-time dependencies.
MANIFEST = runpy.run_path(str(ROOT / "manifest" / "document.py"))

IMPORT_MARK = "libvkscope_imported.so"  # `import vkscope` loads it, for the shim to see
BRIDGE = "libvkscope_bridge.so"
DETACH = "libvkscope_detach.so"  # starts LLVM's process
PLACEHOLDER = "@" * 4096  # room for libpython's path among the bridge's dependencies

COMPILE = [
    "-std=gnu11",
    "-O1",
    "-Wall",
    "-Wextra",
    "-D_GNU_SOURCE=",
    "-fPIC",
    "-fvisibility=hidden",
    f'-DIMPORT_MARK_NAME="{IMPORT_MARK}"',
    f'-DBRIDGE_NAME="{BRIDGE}"',
    f'-DPLACEHOLDER_MARK="{PLACEHOLDER[:16]}"',
]
LINK = ["-shared", "-pthread", "-Wl,-z,defs", "-ldl", "-lm"]
# Python cannot be unloaded, so neither can the libraries that started it.
PERMANENT = "-Wl,-z,nodelete"


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then move into `folder` under running processes' feet."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        yield Path(staging)
        for path in Path(staging).iterdir():
            path.replace(folder / path.name)


def _compile(output: Path, *arguments: str | Path) -> Path:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    subprocess.run([*compiler, *COMPILE, "-o", output, *arguments, *LINK], check=True)
    return output


def _empty_library(output: Path, name: str) -> Path:
    return _compile(output, f"-Wl,-soname,{name}", "-xc", os.devnull)


def _bridge(scratch: Path) -> bytes:
    placeholder = _empty_library(scratch / "placeholder.so", PLACEHOLDER)
    # It redefines libc's functions, and needs a tail call.
    options = ["-fno-builtin", "-O2", "-s", f"-Wl,-soname,{BRIDGE}", "-Wl,--no-as-needed"]
    source = SHIM / "bridge" / "bridge.c"
    return _compile(scratch / BRIDGE, PERMANENT, *options, source, placeholder).read_bytes()


def build(generated: Path, share: Path) -> None:
    """Write the bindings and tables to `generated`, and the library and manifest to `share`."""
    tables = Reduction().tables()
    tables["version"] = hashlib.sha256(json.dumps(tables["commands"]).encode()).hexdigest()[:16]
    with (
        tempfile.TemporaryDirectory() as scratch,
        replacing(generated) as modules,
        replacing(share) as data,
    ):
        gates = Path(scratch, "gates.c")
        embedded = (SHIM / "bootstrap.py").read_bytes(), _bridge(Path(scratch))
        gates.write_text(declarations.gates_source(tables, *embedded))
        gates.with_suffix(".h").write_text(declarations.gates_header(tables))
        options = [f"-I{SHIM}", f"-I{scratch}", PERMANENT]
        _compile(data / MANIFEST["LIBRARY_NAME"], *options, gates, *sorted(SHIM.glob("*.c")))
        _empty_library(modules / IMPORT_MARK, IMPORT_MARK)
        _compile(modules / DETACH, SHIM / "detach" / "detach.c")
        (data / MANIFEST["MANIFEST_NAME"]).write_text(MANIFEST["document"]())

        ffi = cffi.FFI()
        ffi.cdef(declarations.cffi_declarations(tables))
        ffi.set_source("bindings", None)
        bindings = modules / "bindings.py"
        with contextlib.redirect_stdout(io.StringIO()):
            ffi.emit_python_code(str(bindings))
        bindings.write_text(f"# mypy: ignore-errors\n{bindings.read_text()}")
        (modules / "registry.pickle").write_bytes(stored(tables))
