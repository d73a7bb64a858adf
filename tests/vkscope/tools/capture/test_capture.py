"""Capturing, and replaying through the loader on vkscope and on lavapipe."""

import json
import sys
import zipfile

import numpy as np
import pytest

import vkscope
from tests import harness
from tests.vkscope.tools.capture import scenes

SCALED = 1 + 2 * np.arange(16) + 0.5
VKSCOPE = sys.executable, "-m", "vkscope"
SAME = "the outputs are the same as the captured ones\n"


def command(*words, **options):
    return harness.run(*VKSCOPE, *words, check=False, **options)


def capture(folder, scene, *arguments, options=()):
    program = harness.python_command(scene, *arguments)
    done = command("capture", "-o", folder, *options, "--", *program)
    assert done.returncode == 0, done.stderr
    return sorted(folder.iterdir())


def findings(folder, *words):
    report = folder / "findings.json"
    done = command("check", "--json", report, *words)
    assert done.returncode == 1, done.stderr
    return json.loads(report.read_text())["findings"], done.stderr


def replays_the_same_everywhere(path):
    checked = command("check", "--", *VKSCOPE, "replay", path)
    assert (checked.returncode, checked.stdout) == (0, SAME), checked.stderr
    elsewhere = command("replay", path, "--driver", harness.lavapipe_manifest())
    assert elsewhere.stdout == SAME and "llvmpipe" in elsewhere.stderr, elsewhere.stderr


def holds(path, content):
    with zipfile.ZipFile(path) as archive:
        return any(content in archive.read(name) for name in archive.namelist())


@pytest.fixture(scope="module")
def scaled(tmp_path_factory):
    (path,) = capture(tmp_path_factory.mktemp("scaled"), scenes.scale, (16, 16))
    return path


def test_buffers_replay_the_same_and_only_their_bound_ranges_are_saved(scaled):
    assert scaled.name == "pipeline1-dispatch1.vkcap"
    assert not holds(scaled, scenes.SECRET)
    replays_the_same_everywhere(scaled)


def test_python_opens_it_as_arrays_and_a_kernel(scaled):
    opened = vkscope.Capture(scaled)
    target = opened.names["dst"]
    assert opened.inputs()[target].tolist() == [1] * 16
    assert opened.outputs()[target].tolist() == SCALED.tolist()
    arguments = opened.arguments()
    opened.kernel().dispatch(**arguments)
    assert arguments["bindings"][target].tolist() == SCALED.tolist()


def test_a_mended_shader_says_how_the_outputs_differ(scaled, tmp_path):
    mended = tmp_path / "mended.comp"
    mended.write_text(scenes.SCALE.replace("+ bias", "+ (i < 13 ? bias : 2.5)"))
    done = command("replay", scaled, "--shader", mended, "--expect-same")
    assert done.returncode == 1
    assert done.stdout.splitlines()[1] == (
        "  dst: 3 of 16 float32 values differ, first at [13]: 27.5 in the capture, 29.5 now; "
        "by up to 2"
    )


def test_a_wgsl_shader_takes_the_bindings_in_their_order(scaled, tmp_path):
    mended = tmp_path / "mended.wgsl"
    mended.write_text("""
        @group(0) @binding(1) var<storage, read> src: array<f32>;
        @group(0) @binding(7) var<storage, read_write> dst: array<f32>;
        @compute @workgroup_size(8) fn scale(@builtin(global_invocation_id) id: vec3u) {
            dst[id.x] += src[id.x] * 2 + 0.5;
        }""")
    assert command("replay", scaled, "--shader", mended).stdout == SAME


def test_a_shader_with_other_bindings_is_refused(scaled, tmp_path):
    other = tmp_path / "other.comp"
    other.write_text(scenes.SCALE.replace("binding = 1", "binding = 5"))
    done = command("replay", scaled, "--shader", other)
    assert done.returncode == 2 and "binding 5, where the capture has nothing" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--subgroup-size", "1"], "it needs subgroups of 1"),
        (["--driver", __file__], "is not a driver's manifest"),
        (["--amber", "/dev/null", "--expect-same"], "--amber runs nothing"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(scaled, options, message):
    done = command("replay", scaled, *options)
    assert done.returncode == 2 and message in done.stderr


def test_an_amber_script_passes_on_lavapipe_and_spares_other_files(scaled, tmp_path):
    script = tmp_path / "bug.amber"
    assert command("replay", scaled, "--amber", script).returncode == 0
    assert "EXPECT" in script.read_text()
    done = command("cts", script, "--driver", harness.lavapipe_manifest())
    assert "1 passed" in done.stdout, done.stdout
    script.write_text("#!amber\n# The user's own\n")
    assert "will not overwrite" in command("replay", scaled, "--amber", script).stderr


def test_dispatches_are_chosen_by_number_and_no_file_is_replaced(tmp_path):
    taken = tmp_path / "pipeline1-dispatch2.vkcap"
    taken.write_text("the user's")
    options = "--pipeline", "1", "--dispatch", "2"
    second, _ = capture(tmp_path, scenes.scale, (16, 8, 16), options=options)
    assert taken.read_text() == "the user's"
    assert vkscope.Capture(second).groups == (1, 1, 1)
    assert vkscope.Capture(second).inputs()[0, 1].tolist() == SCALED.tolist()


def test_a_choice_that_matches_nothing_fails(tmp_path):
    program = harness.python_command(scenes.scale)
    done = command("capture", "-o", tmp_path, "--pipeline", "blur*", "--", *program)
    assert done.returncode == 1 and "the pipelines were 1" in done.stderr


def test_findings_come_again_with_the_same_bytes_unwritten(tmp_path):
    folder, program = tmp_path / "captures", harness.python_command(scenes.scale, (8, 24, 24), 12)
    found, said = findings(tmp_path, "--capture", folder, "--", *program)
    (path,) = folder.iterdir()
    assert path.name == "pipeline1-dispatch2.vkcap" and f"saved as {path}" in said
    assert vkscope.Capture(path).unwritten()[0, 1].tolist() == [False] * 12 + [True] * 4
    again, _ = findings(tmp_path, "--", *VKSCOPE, "replay", path)
    assert [(x["kind"], x["locations"]) for x in again] == [
        (x["kind"], x["locations"]) for x in found
    ]


def test_a_dispatch_that_times_out_is_saved_as_it_began(tmp_path):
    program = harness.python_command(scenes.endless)
    findings(tmp_path, "--timeout", "0.2", "--capture", tmp_path / "captures", "--", *program)
    opened = vkscope.Capture(*(tmp_path / "captures").iterdir())
    assert opened.inputs()[0, 0].tolist() == [8]
    with pytest.raises(vkscope.CaptureError, match="no outputs"):
        opened.outputs()


def test_an_uninitialized_value_comes_again(tmp_path):
    (path,) = capture(tmp_path, scenes.scale, (16,), 12)
    (found,), _ = findings(tmp_path, "--", *VKSCOPE, "replay", path)
    assert (found["kind"], found["count"]) == ("uninitialized", 4)


def test_images_views_and_samplers_replay_the_same(tmp_path):
    (path,) = capture(tmp_path, scenes.images)
    assert not holds(path, scenes.SECRET)
    opened = vkscope.Capture(path)
    target, unwritten = opened.outputs()[0, 2]
    # Layer 1 of level 1 starts at 16. Row 2 is mirrored to 3, and column 2 is the border.
    assert target[2, 1].tolist() == [230.5, 230.5, 200.5, 201.5] and unwritten is None
    assert target[0, 2, 0] == 301.5
    with pytest.raises(vkscope.CaptureError, match="the sampler of layers"):
        opened.arguments()
    replays_the_same_everywhere(path)


def test_integers_too_say_how_far_they_are_off(tmp_path):
    (path,) = capture(tmp_path, scenes.linked_list)
    (mended := tmp_path / "mended.comp").write_text(
        scenes.LIST.replace("+= atomic", "+= 1 + atomic")
    )
    assert (
        "6 in the capture, 9 now; by up to 3" in command("replay", path, "--shader", mended).stdout
    )


def test_device_addresses_are_followed_and_replay_the_same(tmp_path):
    (path,) = capture(tmp_path, scenes.linked_list)
    assert not holds(path, scenes.SECRET)
    assert vkscope.Capture(path).outputs()[0, 0].tolist() == [6]
    replays_the_same_everywhere(path)
    refused = command("replay", path, "--amber", tmp_path / "list.amber")
    assert refused.stderr == "vkscope: Amber cannot express device addresses\n"


def test_a_stray_address_is_the_same_in_a_replay(tmp_path):
    program = harness.python_command(scenes.linked_list, 4)
    found, _ = findings(tmp_path, "--capture", tmp_path / "captures", "--", *program)
    again, _ = findings(tmp_path, "--", *VKSCOPE, "replay", *(tmp_path / "captures").iterdir())
    assert [x["message"] for x in again] == [x["message"] for x in found]
    assert "0x700000000008" in found[0]["message"]


def test_matrices_replay_only_on_a_driver_that_has_their_shape(tmp_path):
    (path,) = capture(tmp_path, scenes.matrix)
    assert vkscope.Capture(path).outputs()[0, 1].tolist() == list(range(256))
    assert command("replay", path).stdout == SAME
    elsewhere = command("replay", path, "--driver", harness.lavapipe_manifest())
    assert elsewhere.returncode == 2 and "needs cooperative" in elsewhere.stderr  # It has 8 by 8.
    script = tmp_path / "copy.amber"
    assert command("replay", path, "--amber", script).returncode == 0
    checked = command("check", "--", *VKSCOPE, "cts", script)
    assert checked.returncode == 0 and "1 passed" in checked.stdout, checked.stderr
