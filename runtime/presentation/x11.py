"""A surface on an X11 window: pixels are packed for its visual and sent in bands of rows.

Between presentations the server holds nothing of ours, so there is nothing to clean up.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.presentation.surface import Extent, Surface, SurfaceLostError
from vkscope.runtime.presentation.xcb import Connection, Visual

_BAND = 1 << 20  # bytes: small enough to stay in the cache, and to let the host's requests through


class X11Surface(Surface):
    def __init__(self, connection: Connection, window: int) -> None:
        super().__init__()
        self._connection = connection
        self._window = window

    @cached_property
    def _visual(self) -> Visual | None:
        return self._connection.visual_of(self._window)

    @cached_property
    def _context(self) -> int:
        return self._connection.generate_id()

    def is_supported(self) -> bool:
        return self._visual is not None

    def extent(self) -> Extent:
        return self._connection.extent(self._window)

    def show(self, pixels: NDArray[np.uint8]) -> None:
        connection, window, visual = self._connection, self._window, self._visual
        if visual is None:
            raise SurfaceLostError(f"X11 window {window:#x} has an unsupported visual")
        with connection.graphics_context(window, self._context):
            pitch = len(_pack(pixels[:1], visual))
            rows = max(min(connection.largest_image(), _BAND) // pitch, 1)
            for y in range(0, len(pixels), rows):
                band = pixels[y : y + rows]
                connection.put_image(
                    window,
                    self._context,
                    visual.depth,
                    y=y,
                    width=band.shape[1],
                    height=len(band),
                    data=_pack(band, visual),
                )


def _pack(pixels: NDArray[np.uint8], visual: Visual) -> bytes:
    """Bits of the depth that are in no mask are alpha, which is opaque."""
    height, width, _ = pixels.shape
    pixel_type = np.dtype(visual.pixel_type)
    padding = -width * pixel_type.itemsize % visual.row_alignment // pixel_type.itemsize
    alpha = (1 << visual.depth) - 1 - sum(visual.masks)
    packed = np.full((height, width + padding), alpha, np.uint32)
    for channel, mask in enumerate(visual.masks):
        values = pixels[..., channel].astype(np.uint32)
        lowest = mask & -mask
        if (largest := mask // lowest) != 255:
            values = (values * largest + 127) // 255
        packed[:, :width] |= values * lowest
    return packed.astype(pixel_type, copy=False).tobytes()
