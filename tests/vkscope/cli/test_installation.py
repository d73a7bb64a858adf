from click.testing import CliRunner

from tests import harness
from vkscope import manifest
from vkscope.cli.doctor import doctor
from vkscope.manifest.document import MANIFEST_NAME, document


def test_the_manifests_path_is_all_that_a_program_needs(cli, transfer_host):
    [path] = cli("manifest").stdout.splitlines()
    plugin = "VKSCOPE_PLUGINS=vkscope.tools.trace"
    done = harness.run("env", "-i", f"VK_DRIVER_FILES={path}", plugin, transfer_host, cwd="/")
    assert "command_begin     #1 vkCmdCopyBuffer" in done.stderr


def test_the_loader_finds_the_driver_only_while_it_is_registered(cli, tmp_path):
    def found():
        command = ("env", "-u", "VK_DRIVER_FILES", "vulkaninfo", "--summary")
        return "= vkscope" in harness.run(*command, XDG_DATA_HOME=tmp_path).stdout

    cli("register", XDG_DATA_HOME=tmp_path)
    assert found()
    cli("unregister", XDG_DATA_HOME=tmp_path)
    assert not found()
    assert "not registered" in cli("unregister", XDG_DATA_HOME=tmp_path).stdout


def test_doctor_loads_the_driver(cli):
    assert "the loader finds vkscope" in cli("doctor").stdout


def test_doctor_names_what_is_broken_and_the_remedy(cli, tmp_path):
    (tmp_path / "libvulkan.so.1").write_text("not a library")
    done = cli("doctor", check=False, LD_LIBRARY_PATH=tmp_path)
    assert done.returncode == 1
    assert done.stdout.startswith("failed  loader")
    assert "apt install libvulkan1" in done.stdout


def test_doctor_notices_a_registration_that_another_installation_left(cli, tmp_path):
    cli("register", XDG_DATA_HOME=tmp_path)
    assert "ok      registration" in cli("doctor", XDG_DATA_HOME=tmp_path).stdout
    (tmp_path / "vulkan/icd.d" / MANIFEST_NAME).write_text(document("/removed/library.so"))
    assert "is not of this installation" in cli("doctor", XDG_DATA_HOME=tmp_path).stdout


def test_doctor_goes_on_when_the_library_is_missing(monkeypatch):
    monkeypatch.setattr(manifest, "LIBRARY_NAME", "removed.so")
    done = CliRunner().invoke(doctor)
    assert done.exit_code == 1
    assert "failed  manifest       removed.so is not installed" in done.stdout
    assert "Install vkscope again" in done.stdout
