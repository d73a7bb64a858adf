import json

import pytest

from tests import harness
from vkscope import manifest
from vkscope.runtime.capabilities.features import API_VERSION


@pytest.fixture
def data_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    return tmp_path


def loader_lists_vkscope():
    summary = harness.run("env", "-u", "VK_DRIVER_FILES", "vulkaninfo", "--summary").stdout
    return any("deviceName" in line and "vkscope" in line for line in summary.splitlines())


def test_the_manifest_names_the_library_beside_it_and_the_devices_version():
    driver = json.loads(manifest.find().read_text())["ICD"]
    assert manifest.find().parent / driver["library_path"] == manifest.library()
    assert driver["api_version"].startswith(f"{API_VERSION >> 22}.{API_VERSION >> 12 & 0x3FF}.")


def test_the_loader_finds_a_registered_driver_beside_the_systems(data_home):
    path = manifest.register()
    assert loader_lists_vkscope()
    assert manifest.unregister() == path
    assert list(path.parent.iterdir()) == []
    assert manifest.unregister() is None


def test_a_folder_that_cannot_be_written_is_named(data_home):
    (data_home / "vulkan").write_text("a file in the way")
    with pytest.raises(manifest.ManifestError, match=f"cannot write {data_home}"):
        manifest.register()
