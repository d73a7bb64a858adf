"""From one entry point of a module, with its constants specialised, to the lane IR.

Calls are inlined and composites become their scalars, so what remains is one scalar program.
Each module here handles a family of opcodes, and registers them with `context.lowers`.
"""
