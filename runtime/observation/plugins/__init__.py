"""Plugins: their public interface, finding them, and calling them. Nothing here needs NumPy."""
