"""What tools see of a shader and of its execution.

Tools speak SPIR-V. The calls that they insert become probes when the shader is lowered again, and
the per-invocation callbacks are built on those calls. A name here without an underscore, in a class
that `vkscope` exports, is public.
"""
