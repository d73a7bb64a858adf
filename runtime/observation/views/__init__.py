"""What plugins are handed: read-only views of memory, commands, shaders and their execution.

Tools speak SPIR-V. A name without an underscore, in a class that `vkscope` exports, is public. So
what the driver needs of a view is in an object of its own, which the view is given: `Reflection`
and `Requests` behind a shader, `Reachable` behind a dispatch, `Progress` behind an invocation.
"""
