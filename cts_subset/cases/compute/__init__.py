"""Dispatches, workgroups, and the ways that data reaches a compute shader."""
