"""Images: formats, their layout in memory, views, samplers and texel access.

Each rule is written once, on the `Number`s of `compiler.ir.numbers`, so it is either evaluated on
NumPy arrays or emitted as IR, with the same bits.

    formats, image, view, sampler       what the application made
    packing, compressed, bptc           between a texel's bits and its components
    texture                             what the rules need of a view
    access, sampling, footprint, cube   the image instructions
    ycbcr                               what sampling adds for planar formats
    texels, arrays                      the rules on arrays: for the interpreter, draws and copies
    region, transfers                   the transfer commands
"""
