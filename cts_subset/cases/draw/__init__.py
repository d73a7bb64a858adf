"""Vertex and fragment shaders, and the fixed functions around them."""
