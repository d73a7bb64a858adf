"""What every test uses: the drivers' manifests, the compilers, and child processes.

A driver under test runs in a child process, so that settings, stderr and the exit status belong to
one test and a crash fails only that test. A missing tool raises: nothing here skips.
"""

import functools
import hashlib
import inspect
import os
import platform
import re
import runpy
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from vkscope import manifest

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
KERNELS = EXAMPLES / "kernels"
TIMEOUT = 120  # seconds: only to turn a hang into a failure

_scratch = tempfile.TemporaryDirectory(prefix="vkscope-tests-")
SCRATCH = Path(_scratch.name)
# Both reach every child and every worker of pytest-xdist. The same shaders run on each engine and
# on lavapipe, and OpenBLAS's idle threads spin as NumPy starts.
os.environ.setdefault("CTS_SHADER_CACHE", str(SCRATCH / "shaders"))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@functools.cache
def vkscope_manifest():
    return manifest.find()


@functools.cache
def lavapipe_manifest():
    names = (f"lvp_icd.{platform.machine()}.json", "lvp_icd.json")  # Debian 12's, Debian 13's
    found = [path for name in names if (path := Path("/usr/share/vulkan/icd.d", name)).exists()]
    assert found, "lavapipe is missing: install mesa-vulkan-drivers"
    return found[0]


def environment(driver=None, **variables):
    """For a child that sees only `driver` (by default vkscope) and none of the user's settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("VK_", "VKSCOPE_"))}
    # Containers often set this, and each child would then compile the whole driver again.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    chosen = {"VK_DRIVER_FILES": driver or vkscope_manifest(), "VKSCOPE_VERIFY_IR": 1, **variables}
    return inherited | {name: str(value) for name, value in chosen.items()}


def start(*command, driver=None, cwd=None, **variables):
    """A running child with piped, text streams. Other keywords are environment variables."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    words = [str(word) for word in command]
    return subprocess.Popen(
        words, env=environment(driver, **variables), cwd=cwd, text=True, **pipes
    )


def finish(child, check=True):
    """Wait for a child from `start`. Unless `check` is false, it must exit with 0."""
    with child:
        try:
            stdout, stderr = child.communicate(timeout=TIMEOUT)
        finally:
            child.kill()
    assert not (check and child.returncode), f"exit status {child.returncode}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(child.args, child.returncode, stdout, stderr)


def run(*command, check=True, **options):
    return finish(start(*command, **options), check)


def python_command(program, *arguments):
    """The command for a Python host: source text, or a top-level function and its arguments."""
    if callable(program):
        file, name = inspect.getfile(program), program.__name__
        program = f"import runpy; runpy.run_path({file!r})[{name!r}](*{arguments!r})"
        arguments = ()
    prelude = f"import sys; sys.path.append({str(ROOT)!r})\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(program), *arguments]


def run_python(program, *arguments, **options):
    return run(*python_command(program, *arguments), **options)


def _build(source, suffix, *command):
    """Run `command SOURCE -o OUTPUT` once for each source, given as a path or as text."""
    digest = hashlib.sha256(repr((source, command)).encode()).hexdigest()[:16]
    output = SCRATCH / digest
    if not output.exists():
        if isinstance(source, str):
            output.with_suffix(suffix).write_text(source)
            source = output.with_suffix(suffix)
        words = [command[0], source, "-o", output, *command[1:]]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
    return output


def build_c(source, *flags):
    """The path of a C host's executable. It may include the headers in tests/."""
    return _build(source, ".c", "cc", "-O1", f"-I{ROOT}/tests", "-pthread", *flags, "-lvulkan")


def compile_glsl(source, *flags, target="vulkan1.3"):
    """The path of a compute shader's SPIR-V. Text may leave out its `#version`."""
    if isinstance(source, str) and "#version" not in source:
        source = "#version 460\n" + source
    return _build(source, ".comp", "glslangValidator", "-V", "--target-env", target, *flags)


def assemble(source, target="vulkan1.3"):
    """The path of the SPIR-V that `source` spells out."""
    return _build(source, ".spvasm", "spirv-as", "--target-env", target)


def dispatch_command(shader, output, *, groups=(1, 1), words=1024, fill="index", repeats=1):
    """The command that runs examples/dispatch.c on a SPIR-V file."""
    return [build_c(EXAMPLES / "dispatch.c"), shader, *groups, words, fill, repeats, output]


def kernel_command(name, output, repeats=1):
    """The command that runs one of examples/kernels at the size that its header asks for."""
    source = KERNELS / f"{name}.comp"
    header = dict(re.findall(r"^// (groups|words|fill): (.*)$", source.read_text(), re.MULTILINE))
    header["groups"] = header["groups"].split()
    shader = compile_glsl(source, "-g", target="vulkan1.1")
    return dispatch_command(shader, output, repeats=repeats, **header)


def kernel_agrees(name, result, expected):
    """Whether two outputs match: integers exactly, floats within 1e-4 of the largest."""
    import numpy as np

    if "uint dst[]" in (KERNELS / f"{name}.comp").read_text():
        return result == expected
    got, wanted = np.frombuffer(result, np.float32), np.frombuffer(expected, np.float32)
    return np.allclose(got, wanted, rtol=0, atol=1e-4 * abs(wanted).max())


def hosted(*requirements, **options):
    """Run a test in a Python host of its own, given a device with these features and extensions.

    The device is the conformance harness's. The test fails if the driver says anything.
    """

    def decorate(test):
        def in_parent():
            file = inspect.getfile(test)
            assert run_python(_host, file, test.__name__, requirements, **options).stderr == ""

        in_parent.in_child = test
        return in_parent

    return decorate


def _host(file, name, requirements):
    from vkscope.cts_subset.harness import Device, Instance

    with Instance() as instance, Device(instance, *requirements) as device:
        runpy.run_path(file)[name].in_child(device)
