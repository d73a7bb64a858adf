"""The stored format. `version1.vkcap` is of `scenes.scale((16,), 12)`, and never changes."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import vkscope

FIXTURE = Path(__file__).with_name("version1.vkcap")


def altered(folder, change=None, **members):
    path = folder / "altered.vkcap"
    with zipfile.ZipFile(FIXTURE) as original, zipfile.ZipFile(path, "w") as archive:
        document = json.loads(original.read("capture.json"))
        if change:
            change(document)
        contents = {name: original.read(name) for name in original.namelist()}
        for name, content in (contents | {"capture.json": json.dumps(document)} | members).items():
            if content is not None:
                archive.writestr(name, content)
    return path


def test_version_1_opens_whole():
    capture = vkscope.Capture(FIXTURE)
    assert (capture.groups, capture.names) == ((2, 1, 1), {"src": (0, 0), "dst": (0, 1)})
    assert capture.push == np.float32(0.5).tobytes()
    assert capture.specialization == {3: np.float32(2).tobytes()}
    assert capture.inputs()[0, 0].tolist() == list(range(16))
    assert capture.unwritten()[0, 1].tolist() == [False] * 12 + [True] * 4
    assert capture.outputs()[0, 1][:12].tolist() == [1.5 + 2 * n for n in range(12)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.update(version=2), "version 2, .* upgrade vkscope"),
        (lambda x: x.update(format="other"), "is not a vkscope capture"),
        (lambda x: x.pop("groups"), "damaged: capture has no groups"),
        (lambda x: x.update(groups=[1, -1, 1]), "groups is out of range"),
        (lambda x: x.update(entry_point=7), "entry_point is not of type str"),
        (lambda x: x["resources"][0].update(size=1 << 40), "the limit is 17,179,869,184"),
        (lambda x: x["bindings"][0]["elements"][0].update(offset=4), "does not fit its resource"),
        (lambda x: x["bindings"][0]["elements"][0].update(resource=9), "does not fit its resource"),
        (lambda x: x["bindings"][0]["elements"][0].update(format="X"), "does not fit its resource"),
        (lambda x: x["bindings"][0].update(scalar="O"), "has an unknown type"),
    ],
)
def test_a_newer_or_inconsistent_description_is_refused(tmp_path, change, message):
    with pytest.raises(vkscope.CaptureError, match=message):
        vkscope.Capture(altered(tmp_path, change))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("capture.json", "[" * 100_000, "damaged"),
        ("shader.spv", b"text" * 8, "not SPIR-V"),
        ("inputs/0.bytes", None, "it has no inputs/0.bytes"),
        ("inputs/0.bytes", bytes(63), "cut short"),
        ("inputs/0.bytes", bytes(65), "the limit is 64"),
        ("inputs/0.spans", np.int64([8, 72]).tobytes(), "not in order within 64 bytes"),
    ],
    ids=range(6),
)
def test_a_wrong_member_is_refused(tmp_path, name, content, message):
    with pytest.raises(vkscope.CaptureError, match=message):
        vkscope.Capture(altered(tmp_path, **{name: content}))


def test_a_changed_byte_or_a_lost_end_is_refused_or_harmless(tmp_path):
    whole, path = FIXTURE.read_bytes(), tmp_path / "damaged.vkcap"
    original = vkscope.Capture(FIXTURE)
    for at in range(0, len(whole), 7):
        path.write_bytes(whole[:at])
        with pytest.raises(vkscope.CaptureError):
            vkscope.Capture(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :])
        try:
            opened = vkscope.Capture(path)
        except vkscope.CaptureError:
            continue
        assert opened.code == original.code
        assert opened.outputs()[0, 1].tobytes() == original.outputs()[0, 1].tobytes()
