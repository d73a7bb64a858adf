"""A program for `vkscope doctor` to run: prints the name of the loader's first device."""

import ctypes
import struct
import sys

LOADER = "libvulkan.so.1"
_INSTANCE_CREATE_INFO = struct.pack("I60x", 1)  # Its sType, and every other member zero.
_PROPERTIES_SIZE = 1024  # More than a VkPhysicalDeviceProperties.
_DEVICE_NAME_OFFSET = 20


def _main() -> None:
    loader = ctypes.CDLL(LOADER)
    instance, device, count = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint32(1)
    if result := loader.vkCreateInstance(_INSTANCE_CREATE_INFO, None, ctypes.byref(instance)):
        sys.exit(f"vkCreateInstance returned {result}")
    result = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), ctypes.byref(device))
    if not device:
        sys.exit(f"vkEnumeratePhysicalDevices returned {result} and no device")
    properties = ctypes.create_string_buffer(_PROPERTIES_SIZE)
    loader.vkGetPhysicalDeviceProperties(device, properties)
    print(ctypes.string_at(ctypes.addressof(properties) + _DEVICE_NAME_OFFSET).decode())
    loader.vkDestroyInstance(instance, None)


if __name__ == "__main__":
    _main()
