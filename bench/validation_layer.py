"""Counts the bugs that `vkscope check` and Khronos's validation layer find, in the same pairs.

    python bench/validation_layer.py --layer PREFIX --peer LAVAPIPE_MANIFEST [GROUP]...

A pair is a program with a bug, and its mended twin. They are model-labelled. `reported/` has
programs after public bug reports, and the other groups are the scenes of the checker's tests.

The layer runs on the peer, once with synchronisation validation and once with GPU-AV. It has found
a bug if either run gives an error or a warning that the twin does not get. A pair is left out if
the peer cannot run its twin, as when that needs a second queue. `crashes` counts the bugs that
stopped the peer before the layer had said anything of them.
"""

import argparse
import json
import os
import re
import runpy
import signal
import sys
import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests import harness
from tests.vkscope.tools.check import scenes

REPORTED = Path(__file__).resolve().with_name("reported")
SCENE_FILES = {
    path.stem.removeprefix("test_"): path
    for path in sorted(Path(scenes.__file__).parent.glob("test_*.py"))
    if "scenes.tests(" in path.read_text()
}
RUNS = (
    {"VK_LAYER_VALIDATE_SYNC": 1, "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": 1},
    {"VK_LAYER_GPUAV_ENABLE": 1},
)
MESSAGE = re.compile(r"^Validation (?:Error|Warning): \[ (\S+) \]", re.MULTILINE)
ABOUT_THE_LAYER = re.compile(r"VALIDATION-SETTINGS|WARNING-Setting|\w+-GPU-Assisted")
NO_SUCH_QUEUE = "VUID-vkGetDeviceQueue-"
SECONDS = 30  # for a program on the peer, since some bugs hang it
SIDES = False, True  # whether it has the bug


@dataclass
class Verdicts:
    """What each tool said of a twin, and of its bug."""

    ours: list[set[str]]
    theirs: list[set[str]] = field(default_factory=lambda: [set(), set()])
    runs_on_peer: bool = True
    crashes_peer: bool = False

    def hear_layer(self, bug, output, status):
        self.theirs[bug] |= {x for x in MESSAGE.findall(output) if not ABOUT_THE_LAYER.match(x)}
        self.runs_on_peer &= bug or (status == 0 and NO_SUCH_QUEUE not in output)
        self.crashes_peer |= bug and status != 0


def kinds(findings):
    return {each["kind"] for each in findings if not each["is_note"]}


def reported_pairs():
    """The name of each, its options for `vkscope check`, and its two commands."""
    for mistaken in sorted(REPORTED.glob("*.bug.comp")):
        name, commands = mistaken.name.partition(".")[0], []
        for path in (REPORTED / f"{name}.ok.comp", mistaken):
            header = dict(re.findall(r"^// (\w+): (.*)$", path.read_text(), re.MULTILINE))
            shader = harness.compile_glsl(path, "-g", target="vulkan1.1")
            groups = header["groups"], 1
            commands.append(harness.dispatch_command(shader, os.devnull, groups=groups, words=1000))
        yield name, header.get("options", "").split(), commands
    host = harness.build_c(REPORTED / "cases.c")
    for name, *options in map(str.split, harness.run(host).stdout.splitlines()):
        yield name, options, [[host, name, side] for side in ("ok", "bug")]


def judge_reported(layer_runs):
    found, report = {}, harness.SCRATCH / "findings.json"
    for name, options, commands in reported_pairs():
        verdicts = found[name] = Verdicts([])
        for bug, command in zip(SIDES, commands, strict=True):
            check = sys.executable, "-m", "vkscope", "check", *options, "--json", report
            harness.run(*check, "--", *command, check=False, cwd=harness.SCRATCH)
            verdicts.ours.append(kinds(json.loads(report.read_text())["findings"]))
            for variables in layer_runs:
                limited = "timeout", SECONDS, "stdbuf", "-oL", *command
                done = harness.run(*limited, check=False, cwd=harness.SCRATCH, **variables)
                verdicts.hear_layer(bug, done.stdout, done.returncode)
    return found


def judge_scenes(file, layer_runs):
    own = {x: y for x, y in runpy.run_path(file)["SCENES"].items() if not y.is_note}
    options = {"not_finite": any(each.expected[0] == "not-finite" for each in own.values())}
    played = scenes.play(file, options, tuple(own))
    found = {name: Verdicts([*map(kinds, sides)]) for name, sides in played.items()}
    for variables in layer_runs:
        child = harness.start(*harness.python_command(_play_apart, file, [*own]), **variables)
        for name, *heard in json.loads(child.communicate()[0]):
            found[name].hear_layer(*heard)
    return found


def _play_apart(file, names):
    """Each side has a process of its own, which its bug may crash."""
    own, heard = runpy.run_path(file)["SCENES"], []
    for name, bug in ((name, bug) for name in names for bug in SIDES):
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            if not (child := os.fork()):
                os.dup2(output.fileno(), sys.stdout.fileno())
                os._exit(_play(own[name], bug))
            _, status = os.waitpid(child, 0)
            output.seek(0)
            heard.append((name, bug, output.read(), status))
    print(json.dumps(heard))


def _play(scene, bug):
    from vkscope.cts_subset.harness import Device, Instance

    signal.alarm(SECONDS)
    try:
        with Instance() as instance, Device(instance, *scene.requirements) as device:
            scene(device, bug)
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def print_row(group, pairs):
    compared = [each for each in pairs if each.runs_on_peer]
    columns = [len(pairs) - len(compared), len(compared)]
    for sides in ([each.ours for each in compared], [each.theirs for each in compared]):
        columns.append(sum(bool(bug - twin) for twin, bug in sides))
        columns.append(sum(bool(twin) for twin, _ in sides))
    columns.append(sum(x.crashes_peer and not x.theirs[1] - x.theirs[0] for x in compared))
    print(f"{group:20}" + "".join(f"{each:10}" for each in columns), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", default=["reported", *SCENE_FILES])
    parser.add_argument("--layer", type=Path, required=True, help="its prefix, with lib and share")
    parser.add_argument("--peer", required=True, metavar="MANIFEST")
    parser.add_argument("--verbose", action="store_true", help="say what each pair was told")
    options = parser.parse_args()
    layer = {
        "driver": options.peer,
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_PATH": options.layer / "share/vulkan/explicit_layer.d",
        "LD_LIBRARY_PATH": options.layer / "lib",
    }
    runs, everything = [layer | each for each in RUNS], []
    print(f"{'':40}{'vkscope':>20}{'the layer':>20}")
    titles = "left out", "pairs", *("bugs", "twins") * 2, "crashes"
    print(f"{'group':20}" + "".join(f"{each:>10}" for each in titles))
    for group in options.groups:
        is_reported = group == "reported"
        found = judge_reported(runs) if is_reported else judge_scenes(str(SCENE_FILES[group]), runs)
        print_row(group, found.values())
        everything += found.values()
        for name, verdicts in found.items() if options.verbose else ():
            print(f"  {name}: {verdicts}")
    print()
    for kind in sorted({kind for each in everything for kind in each.ours[1]}):
        print_row(kind, [each for each in everything if kind in each.ours[1]])
    print_row("all", everything)


if __name__ == "__main__":
    main()
