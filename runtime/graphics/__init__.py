"""The fixed-function half of a graphics pipeline, in the order that `drawing` runs it:

    assembly -> vertices -> clipping -> shapes -> scan -> fragments -> depth_stencil -> blending

Every step works on arrays whose last axis counts vertices, primitives or fragments. Those stay in
primitive order throughout, and come in pieces of bounded size however large the draw is.
"""
