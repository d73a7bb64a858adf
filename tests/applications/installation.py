"""Installing applications into the cache.

Each has a folder of its own, so their dependencies cannot clash. A folder's stamp is written last
and records all that went into it: one that is unfinished or out of date is made again.
"""

import hashlib
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

from tests.applications.catalogue import LAVAPIPE
from tests.harness import ROOT

CACHE = ROOT / ".cache" / "applications"


class InstallationError(Exception):
    """The message says what failed."""


@dataclass(frozen=True)
class Program:
    command: tuple[str | Path, ...]
    folders: tuple[Path, ...] = ()  # to go in front of PATH


def install(application, cache=CACHE):
    prefix = _conda(application.conda, cache) if application.conda else None
    folder = cache / application.name
    folders = (folder / "bin", *([prefix / "bin"] if prefix else []))
    if application.libraries:
        inputs = (application.libraries, prefix, application.source.read_text())
        _make(folder, inputs, lambda: _compile(application, folder, prefix))
        return Program((folder / application.name,), folders)
    inputs = (application.wheels, sys.prefix, sys.version)
    _make(folder, inputs, lambda: _create_environment(folder, application.wheels))
    return Program((folder / "bin" / "python", application.source), folders)


def install_lavapipe(cache=CACHE):
    """Its manifest."""
    return next(_conda(LAVAPIPE, cache).glob("share/vulkan/icd.d/lvp_icd*.json"))


def _make(folder, inputs, build):
    stamp = folder / "stamp"
    digest = hashlib.sha256(repr((folder, inputs)).encode()).hexdigest()
    if stamp.is_file() and stamp.read_text() == digest:
        return
    print(f"Installing into {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    build()
    stamp.write_text(digest)


def _call(*command):
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise InstallationError(f"{command[0]} is not on PATH: install it and try again") from None
    if done.returncode:
        raise InstallationError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout


def _conda(package, cache):
    prefix = cache / "conda" / package.partition("=")[0]
    command = ["micromamba", "create", "--yes", "--quiet", "--root-prefix", cache / "micromamba"]
    command += ["--prefix", prefix, "--override-channels", "--channel", "conda-forge", package]
    _make(prefix, package, lambda: _call(*command))
    return prefix


def _create_environment(folder, wheels):
    """A virtual environment on top of ours, which supplies NumPy and vkscope."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    lines = [f"import site; site.addsitedir({each!r})\n" for each in site.getsitepackages()]
    (packages / "parent.pth").write_text("".join(lines))
    if wheels:
        _call(folder / "bin" / "python", "-m", "pip", "install", "--only-binary=:all:", *wheels)


def _compile(application, folder, prefix):
    folder.mkdir(parents=True)
    if prefix:
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        flags += ["-Wl,--allow-shlib-undefined", *(f"-l{each}" for each in application.libraries)]
    else:
        _mend_vkfft(folder)
        libraries = _call("pkg-config", "--libs", *application.libraries).split()
        flags = [f"-I{folder}", "-I/usr/include/glslang/Include"]
        flags += ["-Wl,--start-group", *libraries, "-Wl,--end-group"]
    compiler = os.environ.get("CXX", "g++")
    _call(compiler, application.source, "-o", folder / application.name, "-pthread", *flags)


def _mend_vkfft(folder):
    """Debian 12's header fills glslang's limits by position, and predates nine of them."""
    header = Path("/usr/include/vkFFT.h")
    if header.is_file():
        text = re.sub(r"/\* \.maxDualSourceDrawBuffersEXT", "0," * 9 + r"\g<0>", header.read_text())
        (folder / header.name).write_text(text)
