"""Our own conformance cases, grouped as the Khronos CTS groups its own.

Every expected value follows from the Vulkan and SPIR-V specifications, and nothing that they leave
undefined is executed or compared, so the cases hold for any driver and any subgroup size.

`assembly`, `shader`, `operands` and `precision` declare no case: they let a table of instructions
and references become one shader, `matrices` does so for cooperative ones, and `recent` spells what
an old assembler lacks. `waivers` lists the little that lavapipe is excused from.
"""
