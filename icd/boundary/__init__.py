"""The boundary between C and Python, derived from the Vulkan registry.

An entry point is a plain function with its command's name, in any module of `vkscope.icd`. It
serves every alias of that name. A command that we advertise and nobody wrote refuses loudly.

    @entry_point
    def vkCreateBuffer(device: Device, info: Struct) -> Buffer:
        return Buffer(info.size, info.usage & constants.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)

Inputs arrive by position, in the specification's order, without `pAllocator`, the outputs, and
the counts of arrays. Parameters and the members of a `Struct` are converted alike:

    handle                      its object; None for VK_NULL_HANDLE where that is legal
    number, enum, flags, bool   int or float (`constants.name_of("VkFormat", value)` names one)
    struct, union, or pointer   a `Struct` view; None for an optional NULL
    string                      str or None
    array, counted or fixed     a list; empty for an optional NULL
    const void* with a size     bytes; so is `pCode`
    other pointers              the address, an int (a template's `pData`, `pUserData`, `dpy`)
    void* with a size           a writable memoryview (vkGetQueryPoolResults)

A `Struct` converts a member each time that it is read, so a pointer or handle that the
specification says is ignored may be garbage: just do not read it. A view dies with the call:
keep values, never views. A stale or mistyped handle raises InvalidUsageError. For raw data there
are `Struct.at(type_name, address)`, `handle_at(type_name, address)`, `bytes_at(address, size)`,
`lookup(type_name or VkObjectType, raw_handle)` and `handle_of(object)`. Outputs that an input
struct points to are written with `Struct.fill` and `Struct.write`.

Outputs are returned (a tuple, if the command has several):

    handle                      any object. vkCreate* and vkAllocate* make a new handle; other
                                commands reuse the object's. An object that has a `native_handle`
                                gets that number. Dispatchable objects belong to one instance.
    array of new handles        a list. A DriverError in it gives VK_NULL_HANDLE, its line and the
                                result. If the function raises, every handle is VK_NULL_HANDLE.
    number, address, VkBool32   an int (vkMapMemory, vkGetBufferDeviceAddress)
    count and array             the whole list, or bytes: the two calls and VK_INCOMPLETE are done
                                here. Bytes that do not fit are not written at all.
    struct                      a mapping, or an object with attributes, by member name

A missing member is zero. A nested struct comes from the value under its member's name (a tuple
will do: `"maxExtent": (1, 1, 1)`), and a struct in the pNext chain from the value under its
type's name; failing that, both are filled from the same flat record. A fixed array sets its own
count, and so does a str for a sized pointer, by the two-call idiom. Chained structs of versions
and extensions that we do not advertise are left alone.

Results: VK_SUCCESS is the default. For any other code without a message, a command with outputs
returns `Result(constants.VK_TIMEOUT)` or `Result(code, outputs)`, and one with none the bare code.
A DriverError becomes its VkResult and one line (none if it has no message). After an error in a
vkCmd*, vkEndCommandBuffer is not called and returns that error.

Lifetimes: vkDestroy* and vkFree* release their handles afterwards, with the handles that those own
(a pool's sets and command buffers, a device's objects), and so does vkResetDescriptorPool.
Destroying VK_NULL_HANDLE does not reach the function, and a vkDestroy* with nothing else to do
need not be written.

What is advertised is read from `vkscope.runtime.capabilities.features`: API_VERSION,
INSTANCE_EXTENSIONS and DEVICE_EXTENSIONS. What is enabled is noted here, for GetProcAddr.
`registry` has the tables of extensions, features and SPIR-V capabilities, and `shim` reaches the C
library.
"""

from vkscope.icd.boundary.calls import entry_point
from vkscope.icd.boundary.handles import Memo, handle_of, lookup
from vkscope.icd.boundary.results import Result
from vkscope.icd.boundary.structs import Struct, bytes_at, handle_at

__all__ = [
    "Memo",
    "Result",
    "Struct",
    "bytes_at",
    "entry_point",
    "handle_at",
    "handle_of",
    "lookup",
]
