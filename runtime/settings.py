"""The driver's settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    plugins: tuple[str, ...] = ()
    subgroup_size: int = 32
    timeout: float | None = None
    optimize: bool = True
    verbose: bool = False
