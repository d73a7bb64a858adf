"""Ends a process whose own threads have all ended, as libc would but for the driver's."""

import ctypes
import time
from pathlib import Path

from vkscope.runtime.base import workers

LOOK_SECONDS = 0.25
_PROCESS = Path("/proc/self")


def watch() -> None:
    try:
        while not _only_workers_remain():
            time.sleep(LOOK_SECONDS)
    except OSError:  # There is no /proc.
        return
    ctypes.CDLL(None).exit(0)


def _only_workers_remain() -> bool:
    # A main thread that has ended stays as a zombie, and counts, until the process does.
    status = dict(
        line.partition(b":")[::2] for line in (_PROCESS / "status").read_bytes().split(b"\n")
    )
    if not status[b"State"].strip().startswith(b"Z"):
        return False
    others = {int(task.name) for task in (_PROCESS / "task").iterdir()} - workers.native_ids
    return others == {int(status[b"Pid"])}
