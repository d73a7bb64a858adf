"""Bytes on disk by a digest, for any number of processes of one user.

What is read here gets executed, so a folder or file that anyone else could have written is never
used. An entry appears whole, by a rename, after a checksum that also covers its name. No fault of
the disk is an error: the entry is simply not there.

Entries are spread over buckets, each with its share of the limit, so that making room reads only a
small folder. The entry used longest ago goes first. Each user has buckets of their own, so root's
never stand in the way of the folder's owner.
"""

import hashlib
import os
import re
import resource
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

from vkscope.runtime.base import messages
from vkscope.runtime.base.frozen import frozen

LIMIT_BYTES = 512 << 20
BUCKETS = 64

_CHECKSUM_SIZE = hashlib.sha256().digest_size
_OUR_NAMES = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")  # an entry, or one being written
_BLOCK_BYTES = 4096  # the least that a file takes


def _require_private(descriptor: int) -> None:
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError


def _checksum(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(key + content).digest()


@contextmanager
def _opened(path: Path | str, flags: int, folder: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)
    try:
        _require_private(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


@lru_cache(4 * BUCKETS)
def _bucket_path(folder: Path, user: int, number: int) -> Path:
    """Each new path would churn the table of interned strings, and so each thread's heap."""
    return folder / f"code-{user}-{number:02}"


@frozen
class DiskCache:
    """Keys are SHA-256 digests."""

    folder: Path
    limit: int = LIMIT_BYTES

    def get(self, key: bytes) -> bytes | None:
        with (
            suppress(OSError),
            _opened(self._bucket(key), os.O_DIRECTORY) as bucket,
            _opened(key.hex(), os.O_RDONLY, bucket) as entry,
        ):
            stored = os.read(entry, min(os.fstat(entry).st_size, self.limit // BUCKETS))
            content = stored[_CHECKSUM_SIZE:]
            if stored[:_CHECKSUM_SIZE] == _checksum(key, content):
                with suppress(OSError):
                    os.utime(entry)
                return content
        return None

    def put(self, key: bytes, content: bytes) -> None:
        stored = _checksum(key, content) + content
        room = self.limit // BUCKETS - max(len(stored), _BLOCK_BYTES)
        # Writing past this limit would raise SIGXFSZ, which ends most hosts.
        largest_file, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if room < 0 or 0 <= largest_file < len(stored):
            return
        with suppress(OSError):
            self._make_bucket(key)
            with _opened(self._bucket(key), os.O_DIRECTORY) as bucket:
                _shrink(bucket, room)
                draft = f"{key.hex()}.{os.urandom(8).hex()}"
                with _opened(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, bucket) as entry:
                    os.write(entry, stored)
                os.replace(draft, key.hex(), src_dir_fd=bucket, dst_dir_fd=bucket)

    def _bucket(self, key: bytes) -> Path:
        return _bucket_path(self.folder, os.geteuid(), key[0] % BUCKETS)

    def _make_bucket(self, key: bytes) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            self._bucket(key).mkdir(0o700, exist_ok=True)
        except PermissionError:
            if self.folder.stat().st_uid != os.geteuid():
                _say_once(
                    f"compiled code is not kept, since {self.folder} belongs to another user: "
                    "set VKSCOPE_CACHE to a folder of your own, or to off"
                )
            raise


_say_once = cache(messages.say)


def _shrink(bucket: int, room: int) -> None:
    files = []
    for name in filter(_OUR_NAMES.fullmatch, os.listdir(bucket)):
        with suppress(FileNotFoundError):  # Another process is at it too.
            status = os.stat(name, dir_fd=bucket, follow_symlinks=False)
            files.append((status.st_mtime_ns, max(status.st_size, _BLOCK_BYTES), name))
    for _, size, name in sorted(files, reverse=True):
        room -= size
        if room < 0:
            with suppress(OSError):
                os.unlink(name, dir_fd=bucket)
