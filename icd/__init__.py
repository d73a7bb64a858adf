"""The Vulkan API: translates the application's structs into runtime objects and commands.

Every module in this folder is imported without being listed anywhere, and its `@entry_point`
functions are found by name. `vkscope.icd.boundary` says how to write one.
"""
