"""The device: SPIR-V, the lane IR, its interpreter, memory, images, commands and plugin events.

Nothing here knows of cffi or of Vulkan's C structs, so Python alone can drive it.
"""
