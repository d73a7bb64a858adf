"""From SPIR-V to the lane IR, which both engines run."""
