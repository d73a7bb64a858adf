"""No state of the cache's folder gives a wrong answer or an error."""

import hashlib
import os
import pwd
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from vkscope.runtime.base.disk_cache import BUCKETS, DiskCache
from vkscope.runtime.base.settings import Settings


def key(number):
    """All in one bucket."""
    return b"\0" + hashlib.sha256(str(number).encode()).digest()[1:]


def file_of(cache, number):
    (path,) = cache.folder.glob(f"*/{key(number).hex()}")
    return path


@pytest.fixture
def cache(tmp_path):
    cache = DiskCache(tmp_path / "a" / "cache", limit=BUCKETS * 4 * 4096)
    cache.put(key(0), b"zero")
    return cache


def test_an_entry_comes_back_and_only_its_owner_can_reach_it(cache):
    assert (cache.get(key(0)), cache.get(key(1))) == (b"zero", None)
    for path in (cache.folder, *cache.folder.rglob("*")):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def replace_with(make):
    def damage(path):
        path.rename(moved := path.with_name("moved"))
        make(path, moved)

    return damage


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "changed": lambda path: path.write_bytes(path.read_bytes().replace(b"zero", b"hero")),
    "emptied": lambda path: path.write_bytes(b""),
    "writable by others": lambda path: path.chmod(0o666),
    "a link": replace_with(lambda path, moved: path.symlink_to(moved)),
    "a pipe": replace_with(lambda path, moved: os.mkfifo(path, 0o600)),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_missing_and_can_be_written_again(cache, damage):
    damage(file_of(cache, 0))
    assert cache.get(key(0)) is None
    cache.put(key(0), b"again")
    assert cache.get(key(0)) == b"again"


def test_an_entry_under_another_name_is_missing(cache):
    file_of(cache, 0).rename(file_of(cache, 0).with_name(key(1).hex()))
    assert cache.get(key(1)) is None


def test_a_folder_that_others_could_write_is_not_used(cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert cache.get(key(0)) is None
    (bucket := file_of(cache, 0).parent).chmod(0o777)
    cache.put(key(1), b"one")
    assert cache.get(key(0)) is None and len(list(bucket.iterdir())) == 1


def test_a_folder_that_cannot_be_made_holds_nothing(cache):
    blocked = DiskCache(file_of(cache, 0) / "folder")
    blocked.put(key(1), b"one")
    assert blocked.get(key(1)) is None


def test_a_host_that_may_write_no_file_lives_on(tmp_path):
    program = f"""if True:
        import pathlib, resource, signal
        from vkscope.runtime.base.disk_cache import DiskCache
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # as in a C program
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        DiskCache(pathlib.Path({str(tmp_path)!r})).put(bytes(32), b"entry")
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_what_was_used_longest_ago_makes_room_and_the_users_files_stay(cache):
    (own := file_of(cache, 0).with_name("notes.txt")).write_bytes(bytes(1 << 16))
    for number in range(4):
        cache.put(key(number), b"entry")
        os.utime(file_of(cache, number), (number, number))
    cache.get(key(0))
    cache.put(key(4), b"entry")
    cache.put(key(5), bytes(5 * 4096))
    assert [number for number in range(6) if cache.get(key(number))] == [0, 2, 3, 4]
    assert own.exists()


def test_writers_at_once_never_show_a_mixture(cache):
    def churn(byte):
        seen = set()
        for _ in range(50):
            cache.put(key(1), bytes([byte]) * 3000)
            seen.add(cache.get(key(1)))
        return seen

    with ThreadPoolExecutor(4) as pool:
        seen = set().union(*pool.map(churn, range(4))) - {None}
    assert seen and seen <= {bytes([byte]) * 3000 for byte in range(4)}


def test_another_users_home_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Settings().cache == tmp_path / ".cache" / "vkscope"
    if os.geteuid() == 0:
        os.chown(tmp_path, 1234, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    roots = Path(pwd.getpwuid(0).pw_dir, ".cache", "vkscope")
    assert Settings().cache == roots
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "not" / "yet"))
    assert Settings().cache == roots
    assert Settings.from_environment({"VKSCOPE_CACHE": str(tmp_path)}).cache == tmp_path


def test_a_folder_that_another_user_has_closed_is_named_once(cache, monkeypatch, capfd):
    def refuse_buckets(path, *arguments, **options):
        if path != cache.folder:
            raise PermissionError

    monkeypatch.setattr(Path, "mkdir", refuse_buckets)
    cache.put(key(1), b"one")
    assert capfd.readouterr().err == ""  # It is our own, and read-only.
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    cache.put(key(1), b"one")
    cache.put(key(2), b"two")
    (line,) = capfd.readouterr().err.splitlines()
    assert f"{cache.folder} belongs to another user" in line
