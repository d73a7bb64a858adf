"""Descriptor layouts, the sets that fill them, and the pools that account for sets."""
