"""Presented frames as PNG files, named for their surface's series and their place in it.

A file is only ever created, never replaced. Creating a series' first file is what claims its
number, so processes that share a folder need no other agreement.
"""

from __future__ import annotations

import io
import re
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.PngImagePlugin  # Now, since a frame may be saved while Python shuts down.
from numpy.typing import NDArray

from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.messages import say

NAME = re.compile(r"(\d+)-\d+\.png")


class Screenshots:
    """One surface's series, which goes on through all of its swapchains."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            names = [NAME.fullmatch(path.name) for path in self._folder.iterdir()]
        except OSError as error:
            raise InitializationError(self._complaint(error)) from None
        self._series = 1 + max((int(name[1]) for name in names if name), default=0)
        self._frame = 0
        self._failed = False

    def _complaint(self, error: OSError) -> str:
        return f"cannot save screenshots in {self._folder}: {error.strerror}"

    def save(self, pixels: NDArray[np.uint8]) -> None:
        """A failure is reported once and ends the series. The application carries on."""
        if self._failed:
            return
        encoded = io.BytesIO()
        PIL.Image.fromarray(pixels).save(encoded, "PNG", compress_level=1)
        try:
            while not self._create(encoded.getvalue()):
                self._series += 1
        except OSError as error:
            self._failed = True
            say(self._complaint(error))
        self._frame += 1

    def _create(self, content: bytes) -> bool:
        path = self._folder / f"{self._series:03}-{self._frame:06}.png"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        path.write_bytes(content)
        return True
