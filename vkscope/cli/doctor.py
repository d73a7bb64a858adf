"""`vkscope doctor`: checks each link from an application to the driver, and says how to mend it."""

import ctypes
import subprocess
import sys
from dataclasses import dataclass
from enum import Enum

import click

from vkscope import manifest
from vkscope.cli import first_device
from vkscope.manifest.document import document
from vkscope.running.environment import driver_environment
from vkscope.running.refusal import RefusalError
from vkscope.runtime.base.errors import DriverError
from vkscope.runtime.base.messages import printable

_PATIENCE_SECONDS = 60
_REINSTALL = "Install vkscope again with pip, which builds the driver's library with `cc`."


class Verdict(Enum):
    """The value is its colour. Only FAILED fails the command."""

    OK = "green"
    NOTE = "yellow"
    FAILED = "red"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    text: str
    remedy: str = ""


def _loader() -> Finding:
    try:
        loader = ctypes.CDLL(first_device.LOADER)
        version = ctypes.c_uint32()
        loader.vkEnumerateInstanceVersion(ctypes.byref(version))
    except (OSError, AttributeError) as error:
        return Finding(Verdict.FAILED, str(error), "sudo apt install libvulkan1")
    packed = version.value
    return Finding(Verdict.OK, f"Vulkan {packed >> 22}.{packed >> 12 & 0x3FF}.{packed & 0xFFF}")


def _libpython() -> Finding:
    if found := manifest.libpython():
        return Finding(Verdict.OK, str(found))
    return Finding(
        Verdict.FAILED,
        "this Python has no shared library, so only Python programs can load the driver",
        f"sudo apt install libpython3.{sys.version_info.minor}, "
        "or install vkscope under a Python built with --enable-shared.",
    )


def _manifest() -> Finding:
    manifest.library()
    return Finding(Verdict.OK, str(manifest.find()))


def _driver() -> Finding:
    try:
        environment = driver_environment({})
    except manifest.ManifestError:
        return Finding(Verdict.NOTE, "not tried, since there is no manifest")
    except (DriverError, RefusalError) as error:
        return Finding(Verdict.FAILED, str(error), "Correct that VKSCOPE_* variable, or unset it.")
    remedy = "Mend what failed above. `VK_LOADER_DEBUG=all vkscope run -- vulkaninfo` says more."
    try:
        done = subprocess.run(
            [sys.executable, "-P", first_device.__file__],
            env=environment,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Finding(Verdict.FAILED, f"no answer in {_PATIENCE_SECONDS} s", remedy)
    if done.returncode:
        cause = "; ".join(done.stderr.splitlines()[-2:]) or f"exit status {done.returncode}"
        return Finding(Verdict.FAILED, cause, remedy)
    return Finding(Verdict.OK, f"the loader finds {done.stdout.strip()}")


def _page_tracking() -> Finding:
    from vkscope.runtime.resources.memory.tracking.page_table import best_page_table

    remedy = "That takes Linux 6.7, and a sandbox that allows userfaultfd and /proc/self/pagemap."
    try:
        table = best_page_table()
    except OSError as error:
        return Finding(Verdict.NOTE, f"plugins see no loads through pointers: {error}", remedy)
    loads = f"plugins see loads through pointers to {table.granularity >> 10} KiB"
    if table.sees_stores:
        return Finding(Verdict.OK, loads)
    return Finding(Verdict.NOTE, f"{loads}, but miss stores that change nothing", remedy)


def _registration() -> Finding:
    path = manifest.registration()
    if not path.exists():
        return Finding(Verdict.OK, "not registered, which is optional")
    if path.read_bytes() == document(str(manifest.library())).encode():
        return Finding(Verdict.OK, str(path))
    return Finding(
        Verdict.NOTE,
        f"{path} is not of this installation",
        "`vkscope register` replaces it, and `vkscope unregister` removes it.",
    )


_CHECKS = {
    "loader": _loader,
    "libpython": _libpython,
    "manifest": _manifest,
    "driver": _driver,
    "page tracking": _page_tracking,
    "registration": _registration,
}


@click.command()
def doctor() -> None:
    """Check the installation, and say how to mend what is missing."""
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    verdicts = set()
    for name, check in _CHECKS.items():
        try:
            finding = check()
        except manifest.ManifestError as error:
            finding = Finding(Verdict.FAILED, str(error), _REINSTALL)
        verdicts.add(finding.verdict)
        label = (f"{finding.verdict.name.lower():<8}", f"bold {finding.verdict.value}")
        console.print(Text.assemble(label, (f"{name:<15}", "bold"), printable(finding.text)))
        if finding.remedy:
            console.print(Text(f"{'':<23}{finding.remedy}"))
    sys.exit(int(Verdict.FAILED in verdicts))
