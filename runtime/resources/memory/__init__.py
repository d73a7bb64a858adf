"""Allocations, their addresses, buffers, and the tracking of mapped pages."""
