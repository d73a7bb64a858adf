"""The conformance subset. It reaches a driver only through the Khronos loader, so any will do.

`harness` drives Vulkan, `case` declares the built-in `cases`, `amber` reads and runs script files,
and `runner` spreads either kind over worker processes.
"""
