"""Every SPIR-V instruction of a compute shader, but for those on subgroups and images."""
