"""The loader's manifest for this driver: where it was installed, and its registration."""

import csv
import os
import sys
from pathlib import Path

from vkscope.manifest.document import LIBRARY_NAME, MANIFEST_NAME, document


class ManifestError(Exception):
    """The message is one line that says what is wrong."""


def _installed(name: str) -> Path:
    # Importing importlib.metadata would be a third of the time that `vkscope run` takes to start.
    for folder in map(Path, sys.path):
        for record in folder.glob("vkscope-*.dist-info/RECORD"):
            for file, *_ in filter(None, csv.reader(record.read_text("utf-8").splitlines())):
                if file.endswith(f"/{name}") and (path := (folder / file).resolve()).is_file():
                    return path
    raise ManifestError(f"{name} is not installed: install vkscope again with pip, which builds it")


def find() -> Path:
    return _installed(MANIFEST_NAME)


def library() -> Path:
    return _installed(LIBRARY_NAME)


def libpython() -> str | None:
    """The shared Python that the driver would start in a C program, asked of the shim itself."""
    import ctypes

    locate = ctypes.CDLL(str(library())).vkscope_libpython
    locate.restype = ctypes.c_char_p
    path = locate()
    return os.fsdecode(path) if path else None


def registration() -> Path:
    """Where the loader looks for this user's drivers."""
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data_home, "vulkan", "icd.d", MANIFEST_NAME)


def register() -> Path:
    # A copy, not a link: the loader resolves a relative library_path from the link's folder.
    text, path = document(str(library())), registration()
    staged = path.with_suffix(".new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.write_text(text)
        return staged.replace(path)
    except OSError as error:
        raise ManifestError(f"cannot write {path}: {error.strerror}") from error


def unregister() -> Path | None:
    """Remove the registration and return its path, if there was one."""
    path = registration()
    try:
        path.unlink()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ManifestError(f"cannot remove {path}: {error.strerror}") from error
    return path
