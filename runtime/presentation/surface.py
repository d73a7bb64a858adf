"""Where presented images go.

Creating or destroying a surface never talks to the window system. The loader creates one in every
installed driver, and applications often destroy theirs after closing the connection.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.errors import DriverError
from vkscope.runtime.base.monitor import Monitor
from vkscope.runtime.base.named import Named

if TYPE_CHECKING:
    from vkscope.runtime.presentation.screenshots import Screenshots

Extent = tuple[int, int]  # width, height


class SurfaceLostError(DriverError):
    result = "VK_ERROR_SURFACE_LOST_KHR"


class Surface(Named):
    """A headless surface. A window system's is a subclass, whose methods raise SurfaceLostError."""

    kind = "surface"
    swapchain: Named | None = None  # the one that is not retired
    monitor: Monitor | None = None  # of that one's device
    screenshots: Screenshots | None = None

    def is_supported(self) -> bool:
        return True

    def extent(self) -> Extent | None:
        """The window's size at this moment, or None if the swapchain chooses the size."""
        return None

    def show(self, pixels: NDArray[np.uint8]) -> None:
        """Returns when `pixels`, indexed by row, column and red, green, blue, may be reused."""
