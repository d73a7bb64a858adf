"""The device's limits on rasterisation."""

SUBPIXEL_BITS = 8
PIXEL = 1 << SUBPIXEL_BITS  # in the units that vertices are snapped to
MAX_POINT_SIZE = 1024.0
MAX_LINE_WIDTH = 256.0
MAX_DISTANCES = 8  # clip and cull
MAX_LOCATIONS = 32

# The standard sample locations, by sample count: x, then y.
SAMPLE_LOCATIONS = {
    1: ((0.5,), (0.5,)),
    4: ((0.375, 0.875, 0.125, 0.625), (0.125, 0.375, 0.625, 0.875)),
}
