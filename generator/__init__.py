"""Build time only: turns the Vulkan registry into the driver's bindings, tables and C gates."""
