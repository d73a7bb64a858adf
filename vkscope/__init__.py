"""A Vulkan driver that you can see into."""
