"""A wheel, built from the source distribution, works wherever it is installed."""

import pickle
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests import harness
from tests.icd.shim.hosts import BARE_PYTHON_HOST, run_c_host

BASE_PYTHON = Path(sys.executable).resolve()
MANIFEST = "share/vkscope/vkscope_icd.json"
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = (sys.executable, "-m", "hatchling", "build", "-d", folder, "-t")
    harness.run(*build, "sdist", cwd=harness.ROOT)
    (archive,) = folder.glob("*.tar.gz")
    harness.run(*PIP, "wheel", *OFFLINE, "--no-build-isolation", "-w", folder, archive)
    (built,) = folder.glob("*.whl")
    return built


def install(wheel, prefix, python, *options):
    """Dependencies are borrowed from this environment, without its .pth files."""
    harness.run(*PIP, "--python", python, "install", *OFFLINE, "--no-compile", *options, wheel)
    (record,) = prefix.glob("**/vkscope-*.dist-info")
    (record.parent / "borrowed.pth").write_text(sysconfig.get_path("platlib"))
    (manifest,) = prefix.glob(f"**/{MANIFEST}")
    return manifest


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed") / "with space é"
    harness.run(BASE_PYTHON, "-m", "venv", "--without-pip", "--copies", prefix)
    install(wheel, prefix, prefix / "bin/python")
    return prefix


@pytest.fixture
def copy(environment, tmp_path):
    return shutil.copytree(environment, tmp_path / "moved", symlinks=True)


def test_an_environment_serves_c_and_names_its_manifest(environment):
    found = harness.run(environment / "bin/vkscope", "manifest", cwd="/").stdout
    assert found == f"{environment / MANIFEST}\n"
    assert "vkscope" in run_c_host("name", driver=found.strip(), cwd="/").stdout


def test_a_c_host_reads_a_non_ascii_path_file_as_an_editable_install_leaves(copy, tmp_path):
    (package,) = copy.glob("lib/*/*/vkscope")
    (tmp_path / "josé").mkdir()
    package.rename(tmp_path / "josé/vkscope")
    (package.parent / "_editable.pth").write_text(str(tmp_path / "josé"), encoding="utf-8")
    done = run_c_host("name", driver=copy / MANIFEST, cwd="/")
    assert (done.stdout, done.stderr) == ("vkscope\n", "")


def test_a_prefix_without_a_python_of_its_own_serves_c(wheel, tmp_path):
    manifest = install(wheel, tmp_path, BASE_PYTHON, "--prefix", tmp_path, "--ignore-installed")
    assert "vkscope" in run_c_host("name", driver=manifest, cwd="/").stdout


def test_a_python_host_that_cannot_have_one_beside_it_lends_its_own(copy):
    (copy / "pyvenv.cfg").write_text(f"home = {copy}/bin\nversion = 3.99.0\n")
    report = "assert 'vkscope' in sys.modules and sys.path[: len(before)] == before"
    program = f"import sys; before = sys.path[:]\n{BARE_PYTHON_HOST}\n{report}"
    done = harness.run(BASE_PYTHON, "-I", "-S", "-c", program, driver=copy / MANIFEST)
    assert (done.stdout, done.stderr) == ("0\n", "")


def test_a_python_host_lends_its_own_if_only_that_has_the_dependencies(copy):
    (borrowed,) = copy.glob("lib/*/*/borrowed.pth")
    program = f"import sys; sys.path.append({borrowed.read_text()!r})\n{BARE_PYTHON_HOST}"
    borrowed.unlink()
    done = harness.run(BASE_PYTHON, "-I", "-S", "-c", program, driver=copy / MANIFEST)
    assert (done.stdout, done.stderr) == ("0\n", "")


def test_a_python_host_is_told_what_to_install_if_no_python_has_vkscope(copy):
    (library,) = copy.glob("lib/python3.*")
    library.rename(library.with_name("python3.99"))
    done = harness.run(BASE_PYTHON, "-I", "-S", "-c", BARE_PYTHON_HOST, driver=copy / MANIFEST)
    assert done.stdout == "-9\n"
    (line,) = done.stderr.splitlines()
    assert f"lacks vkscope: install vkscope for {BASE_PYTHON}" in line


def test_a_library_and_package_of_different_builds_are_refused(copy):
    (tables,) = copy.glob("lib/*/*/vkscope/icd/generated/registry.pickle")
    tables.write_bytes(pickle.dumps(pickle.loads(tables.read_bytes()) | {"version": "other"}))
    assert "different builds" in run_c_host("refused", driver=copy / MANIFEST).stderr


def test_a_python_without_its_shared_library_is_named(copy):
    (copy / "pyvenv.cfg").write_text(f"home = {copy}/bin\nversion = 3.99.0\n")
    (line,) = run_c_host("refused", driver=copy / MANIFEST).stderr.splitlines()
    assert "libpython3.99.so.1.0" in line
