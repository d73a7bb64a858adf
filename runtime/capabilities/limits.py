"""Every limit of the device. `description` reports them, and other layers enforce them."""

# Buffers, descriptors and dispatches.
BUFFER_ALIGNMENT = 16
MAX_BOUND_SETS = 32
MAX_BUFFER_RANGE = 2**31 - 1
MAX_DESCRIPTORS = 2**20
MAX_INLINE_BLOCK_SIZE = 4096
MAX_PUSH_CONSTANTS_SIZE = 256
MAX_PUSH_DESCRIPTORS = 32
MAX_WORKGROUP_COUNT = (2**31 - 1, 65535, 65535)

# Shaders.
MAX_MODULE_BYTES = 16 << 20
MAX_SCALAR_OPERATIONS = 1_000_000
MAX_WORKGROUP_INVOCATIONS = 1024
MAX_SHARED_BYTES = 64 << 10
MAX_PRIVATE_BYTES = 1 << 30  # of a whole workgroup, which is the smallest batch
MAX_INLINED_INSTRUCTIONS = 500_000
MAX_COMPOSITE_SCALARS = 1 << 18
MAX_GROUP_DECORATIONS = 1_000_000
MATRIX_SIDES = (8, 16, 32)  # of cooperative ones
MAX_TYPE_DEPTH = 128
MAX_NESTING = 1023  # of constructs and calls together
# A larger program is interpreted: LLVM's time grows faster than its input.
MAX_COMPILED_OPERANDS = 250_000
MAX_COMPILED_LINES = 300_000  # of LLVM's text
# What LLVM may take for one program, in a process of its own: processor time and address space.
LLVM_SECONDS, LLVM_SECONDS_PER_LINE = 10.0, 0.3e-3
LLVM_BYTES, LLVM_BYTES_PER_LINE = 1 << 30, 8 << 10

# Images and samplers.
MAX_EXTENT = 16384  # 1D, 2D and cube images
MAX_EXTENT_3D = 2048
MAX_LAYERS = 2048
MAX_RESOURCE_SIZE = 1 << 31
MAX_TEXEL_BUFFER_ELEMENTS = 1 << 27
MAX_LOD_BIAS = 16.0
MAX_ANISOTROPY = 16.0
SAMPLE_COUNTS = 1 | 4  # as VkSampleCountFlags, in which each count is its own bit
IMAGE_ALIGNMENT = 16  # of an image in memory: the widest texel block

# Rasterisation.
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
