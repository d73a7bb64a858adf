"""The few X11 requests that presenting needs, through libxcb, on the application's connection.

Every request is checked, so its error comes back to us. It never reaches the application's event
queue or Xlib's handler, which would end the process. An Xlib display is used only to find the XCB
connection under it.
"""

import contextlib
import ctypes
import functools
import os
import struct
from collections.abc import Iterator, Mapping
from ctypes import POINTER, c_char_p, c_int, c_int16, c_uint8, c_uint16, c_uint32, c_void_p
from typing import Any

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.base.frozen import frozen
from vkscope.runtime.presentation.surface import SurfaceLostError

_APPLICATIONS_NAMESPACE = 0  # LM_ID_BASE
_process = ctypes.CDLL(None)

_REPLY = c_void_p, c_uint32, POINTER(c_void_p)
# The result, then the parameters after the connection. A cookie is passed like its one uint32.
_SIGNATURES: Mapping[str, tuple[Any, ...]] = {
    "connection_has_error": (c_int,),
    "generate_id": (c_uint32,),
    "get_setup": (c_void_p,),
    "get_maximum_request_length": (c_uint32,),
    "request_check": (c_void_p, c_uint32),
    "get_geometry": (c_uint32, c_uint32),
    "get_geometry_reply": _REPLY,
    "get_window_attributes": (c_uint32, c_uint32),
    "get_window_attributes_reply": _REPLY,
    "create_gc_checked": (c_uint32, c_uint32, c_uint32, c_uint32, c_void_p),
    "free_gc_checked": (c_uint32, c_uint32),
    "put_image_checked": (
        *(c_uint32, c_uint8, c_uint32, c_uint32, c_uint16, c_uint16),
        *(c_int16, c_int16, c_uint8, c_uint8, c_uint32, c_char_p),
    ),
}

# The protocol's records, with only the fields that we read.
_SETUP_LENGTH = struct.Struct("=6xH")  # in words, after these eight bytes
_SETUP = struct.Struct("=24xH2xBBB9x")  # vendor's length, screens, pixmap formats, byte order
_PIXMAP_FORMAT = struct.Struct("=BBB5x")  # depth, bits per pixel, scanline pad
_SCREEN = struct.Struct("=39xB")  # depths
_DEPTH = struct.Struct("=BxH4x")  # depth, visuals
_VISUAL = struct.Struct("=IB3xIII4x")  # identifier, class, red, green and blue masks
_GEOMETRY = struct.Struct("=16xHH")  # width, height
_ATTRIBUTES = struct.Struct("=8xI")  # visual
_ERROR = struct.Struct("=xB")  # code

_TRUE_COLOR, _DIRECT_COLOR = 4, 5
_BAD_WINDOW, _BAD_DRAWABLE = 3, 9
_Z_PIXMAP = 2
_PUT_IMAGE_HEADER = 28  # bytes, with a big request's longer length


@frozen
class Visual:
    """How the server wants a window's pixels."""

    depth: int
    masks: tuple[int, ...]  # red, green, blue
    pixel_type: str  # for NumPy, with the server's byte order
    row_alignment: int  # in bytes


@functools.cache
def _function(library: str, name: str, result: Any, *parameters: Any) -> Any:
    """From the application's own copy: the driver may be in another linker namespace."""
    open_in = ctypes.CFUNCTYPE(c_void_p, ctypes.c_long, c_char_p, c_int)(("dlmopen", _process))
    if not (handle := open_in(_APPLICATIONS_NAMESPACE, library.encode(), os.RTLD_NOW)):
        raise SurfaceLostError(f"presenting to X11 needs {library}, which cannot be loaded")
    loaded = ctypes.CDLL(library, handle=handle)
    return ctypes.CFUNCTYPE(result, c_void_p, *parameters)((name, loaded))


def _take(record: struct.Struct, address: int) -> tuple[Any, ...]:
    """Read a reply or an error, which is ours to free."""
    fields = record.unpack(ctypes.string_at(address, record.size))
    _process.free(c_void_p(address))
    return fields


class Connection:
    """From an `xcb_connection_t *`."""

    def __init__(self, handle: int) -> None:
        if not handle:
            raise InvalidUsageError("the X11 connection is NULL")
        self._handle = handle

    def _address(self) -> int:
        return self._handle

    def _call(self, name: str, *arguments: object) -> Any:
        function = _function("libxcb.so.1", f"xcb_{name}", *_SIGNATURES[name])
        return function(self._address(), *arguments)

    def _check(self, window: int, error: int | None = None) -> None:
        if error:
            (code,) = _take(_ERROR, error)
            gone = code in (_BAD_WINDOW, _BAD_DRAWABLE)
            problem = "does not exist" if gone else f"refused a request with error {code}"
            raise SurfaceLostError(f"X11 window {window:#x} {problem}")
        if self._call("connection_has_error"):
            raise SurfaceLostError("the connection to the X server is lost")

    def _ask(self, request: str, record: struct.Struct, window: int) -> tuple[Any, ...]:
        error = c_void_p()
        reply = self._call(f"{request}_reply", self._call(request, window), ctypes.byref(error))
        if not reply:
            self._check(window, error.value)
            raise SurfaceLostError(f"the X server gave no answer about window {window:#x}")
        return _take(record, reply)

    def _tell(self, window: int, request: str, *arguments: object) -> None:
        cookie = self._call(f"{request}_checked", *arguments)
        self._check(window, self._call("request_check", cookie))

    def extent(self, window: int) -> tuple[int, int]:
        width, height = self._ask("get_geometry", _GEOMETRY, window)
        return width, height

    def visual_of(self, window: int) -> Visual | None:
        return self.visuals().get(*self._ask("get_window_attributes", _ATTRIBUTES, window))

    def visuals(self) -> dict[int, Visual]:
        """Those that we can present to, by identifier. A broken connection has none."""
        setup = self._call("get_setup")
        if not setup:
            return {}
        (words,) = _SETUP_LENGTH.unpack(ctypes.string_at(setup, _SETUP_LENGTH.size))
        return dict(_visuals(ctypes.string_at(setup, _SETUP_LENGTH.size + 4 * words)))

    def generate_id(self) -> int:
        return int(self._call("generate_id"))

    @contextlib.contextmanager
    def graphics_context(self, window: int, identifier: int) -> Iterator[None]:
        self._tell(window, "create_gc", identifier, window, 0, None)
        try:
            yield
        finally:
            self._tell(window, "free_gc", identifier)

    def largest_image(self) -> int:
        """The bytes that one `put_image` may carry. libxcb hangs up on a longer request."""
        return int(4 * self._call("get_maximum_request_length") - _PUT_IMAGE_HEADER)

    def put_image(
        self, window: int, context: int, depth: int, *, y: int, width: int, height: int, data: bytes
    ) -> None:
        place = width, height, 0, y, 0
        self._tell(window, "put_image", _Z_PIXMAP, window, context, *place, depth, len(data), data)


class XlibConnection(Connection):
    """From a `Display *`."""

    def _address(self) -> int:
        return int(_function("libX11-xcb.so.1", "XGetXCBConnection", c_void_p)(self._handle))


def _visuals(setup: bytes) -> Iterator[tuple[int, Visual]]:
    position = 0

    def read(record: struct.Struct, count: int = 1) -> list[tuple[Any, ...]]:
        nonlocal position
        start, position = position, position + count * record.size
        return list(record.iter_unpack(setup[start:position]))

    [(vendor_length, screens, formats, big_endian)] = read(_SETUP)
    position += vendor_length + -vendor_length % 4
    layouts = {depth: layout for depth, *layout in read(_PIXMAP_FORMAT, formats)}
    for _ in range(screens):
        [(depths,)] = read(_SCREEN)
        for _ in range(depths):
            [(depth, count)] = read(_DEPTH)
            for identifier, kind, *masks in read(_VISUAL, count):
                bits, pad = layouts[depth]
                if kind in (_TRUE_COLOR, _DIRECT_COLOR) and bits in (16, 32):
                    pixel_type = f"{'>' if big_endian else '<'}u{bits // 8}"
                    yield identifier, Visual(depth, tuple(masks), pixel_type, pad // 8)
