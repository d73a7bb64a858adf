"""AmberScript and VkScript, for compute and graphics pipelines.

Either parser turns a `Reader`'s words into a `Script`, without a device; `execution` runs it. Every
failure leaves here as `file:line: message`.
"""

from pathlib import Path

from vkscope.cts_subset.amber.amberscript import AmberScriptParser
from vkscope.cts_subset.amber.execution import execute
from vkscope.cts_subset.amber.reader import Location, Reader
from vkscope.cts_subset.amber.script import Script
from vkscope.cts_subset.amber.vkscript import VkScriptParser
from vkscope.cts_subset.harness import Instance


def load(path: Path, target: str = "spv1.0") -> Script:
    """`target` applies to shaders that do not name their own."""
    reader = Reader.open(path)
    with reader.blamed():
        sections = reader.advance() and reader.peek().startswith("[")
        script = (VkScriptParser if sections else AmberScriptParser)(reader, target).parse()
    if not script.commands and not script.pipelines:
        raise Location(path, 1).error("nothing to run: the file has no pipeline and no command")
    return script


def run_file(instance: Instance, path: Path, target: str = "spv1.0") -> None:
    """Return if the script passes; otherwise raise `Failure` or `Skip`."""
    execute(instance, load(path, target))
