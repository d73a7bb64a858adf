"""Images and texel buffers, through shaders and through transfer commands."""
