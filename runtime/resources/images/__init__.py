"""Images: formats, their layout in memory, views, samplers and lane-wide texel access.

`formats` is the one table. `texels` converts by it, `image` lays texel blocks out in memory, `view`
finds them, and `access` is what a shader's image instructions call. `region` serves the transfer
commands. Within the package, texels travel as one array of shape (stored components, lanes).
"""
