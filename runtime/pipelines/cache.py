"""Pipeline caches.

Compiled code is kept in the user's own cache, since an application's file is no place to take it
from. So the data is the standard header alone. Initial data is never read: no blob, ours or another
driver's, can affect a result. The UUID is the format's version.
"""

import struct

from vkscope.runtime.base.named import Named
from vkscope.runtime.capabilities.description import PIPELINE_CACHE_UUID

_HEADER = struct.Struct("<4I16s")
_HEADER_VERSION_ONE = 1


class PipelineCache(Named):
    kind = "pipeline cache"

    def data(self, vendor_id: int, device_id: int) -> bytes:
        return _HEADER.pack(
            _HEADER.size, _HEADER_VERSION_ONE, vendor_id, device_id, PIPELINE_CACHE_UUID
        )
