"""`vkscope replay`: runs a capture on whichever driver the loader finds."""

import json
import os
from pathlib import Path

import click

from vkscope import manifest
from vkscope.cli import output
from vkscope.cli.output import FILE, Output
from vkscope.replaying import amber, differences, mending
from vkscope.running.refusal import RefusalError
from vkscope.running.verdict import FAILED_STATUS
from vkscope.runtime.base import messages
from vkscope.tools.capture import file
from vkscope.tools.capture.model import CaptureError

_SCRIPT = output.Format("a script of vkscope replay", "".join(amber.OPENING.split()))
_DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_SIZES = [str(1 << power) for power in range(8)]


@click.command()
@click.argument("path", type=FILE, metavar="FILE")
@click.option("--shader", type=FILE, metavar="FILE", help="Run this shader in place of its own.")
@click.option(
    "--amber", "script", type=FILE, metavar="FILE", help="Write an Amber script, and run nothing."
)
@click.option(
    "--driver",
    type=FILE,
    metavar="MANIFEST",
    help="Run on this driver. The default is that of VK_DRIVER_FILES, or else vkscope.",
)
@click.option(
    "--subgroup-size",
    type=click.Choice(_SIZES),
    envvar="VKSCOPE_SUBGROUP_SIZE",
    metavar="N",
    help="In place of the captured one.",
)
@click.option("--expect-same", is_flag=True, help="Exit with 1 if the outputs differ.")
def replay(
    path: Path,
    shader: Path | None,
    script: Path | None,
    driver: Path | None,
    subgroup_size: str | None,
    expect_same: bool,
) -> None:
    """Run a captured dispatch, and say how its outputs differ from the captured ones."""
    if script and (driver or expect_same):
        raise RefusalError("--amber runs nothing, so it takes neither --driver nor --expect-same")
    try:
        saved = file.read(path)
        if shader:
            saved = mending.with_shader(saved, shader)
        described = saved.description
        size = int(subgroup_size) if subgroup_size else None
        if script:
            Output(script, _SCRIPT).write(amber.script(saved, size or described.subgroup_size))
            messages.say(f"wrote {script}")
            return
        _choose_driver(driver)
        from vkscope.replaying import execution  # which loads the Vulkan loader

        for caveat in described.caveats:
            messages.say(f"this capture is not exact: {caveat}")
        outputs = execution.replay(saved, size, messages.say)
    except CaptureError as error:
        raise RefusalError(str(error)) from None
    lines = list(differences.describe(saved, outputs))
    if not described.is_complete:
        summary = "it ran to its end; the capture has no outputs to compare with"
    else:
        summary = f"the outputs {'differ from' if lines else 'are the same as'} the captured ones"
    click.echo("\n".join(map(messages.printable, [summary, *(f"  {each}" for each in lines)])))
    if expect_same and (lines or not described.is_complete):
        click.get_current_context().exit(FAILED_STATUS)


def _choose_driver(driver: Path | None) -> None:
    if driver and not _is_manifest(driver):
        raise RefusalError(f"{driver} is not a driver's manifest")
    if driver or not any(map(os.environ.get, _DRIVER_VARIABLES)):
        chosen = driver.absolute() if driver else manifest.find()
        os.environ.update(dict.fromkeys(_DRIVER_VARIABLES, str(chosen)))


def _is_manifest(path: Path) -> bool:
    """Given anything else, the loader says that it is out of memory."""
    try:
        return bool(json.loads(path.read_bytes())["ICD"]["library_path"])
    except (OSError, ValueError, LookupError, TypeError):
        return False
