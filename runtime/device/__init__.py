"""The logical device and its queues."""
