"""What the runner asks of a worker, and what comes back."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path


@dataclass(frozen=True)
class Job:
    """A built-in case by name or, with `script`, a file."""

    name: str
    script: Path | None = None
    target: str = "spv1.0"


class Status(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Result:
    """`output` is whatever the driver wrote meanwhile. Only vkscope counts its pipelines."""

    job: Job
    status: Status
    message: str = ""
    output: str = ""
    seconds: float = 0.0
    pipelines: int = 0
    native_pipelines: int = 0


# Answered with the device's name, to learn whether the driver loads at all.
IDENTIFY = Job("")


def readable(text: str) -> str:
    """Lines that are safe for a terminal and for XML."""
    return "".join(x if x.isprintable() or x == "\n" else ascii(x)[1:-1] for x in text.expandtabs())
