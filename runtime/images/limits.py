"""The device's limits on images and samplers."""

MAX_EXTENT = 16384  # 1D, 2D and cube images
MAX_EXTENT_3D = 2048
MAX_LAYERS = 2048
MAX_RESOURCE_SIZE = 1 << 31
MAX_TEXEL_BUFFER_ELEMENTS = 1 << 27
MAX_LOD_BIAS = 16.0
MAX_ANISOTROPY = 16.0
SAMPLE_COUNTS = 1 | 4  # as VkSampleCountFlags, in which each count is its own bit
ALIGNMENT = 16  # of an image in memory: the widest texel block
