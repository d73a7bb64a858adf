"""The names of the formats that the device offers. `resources.images.formats` parses them."""

# Layouts, the numeric formats that each comes in, and the suffix of their names.
_FAMILIES = (
    ("R4G4", "UNORM", "_PACK8"),
    ("R4G4B4A4 B4G4R4A4 A4R4G4B4 A4B4G4R4", "UNORM", "_PACK16"),
    ("R5G6B5 B5G6R5 R5G5B5A1 B5G5R5A1 A1R5G5B5 A1B5G5R5", "UNORM", "_PACK16"),
    ("R8 R8G8 R8G8B8 B8G8R8 R8G8B8A8 B8G8R8A8", "UNORM SNORM UINT SINT SRGB", ""),
    ("A8B8G8R8", "UNORM SNORM UINT SINT SRGB", "_PACK32"),
    ("A2R10G10B10 A2B10G10R10", "UNORM SNORM UINT SINT", "_PACK32"),
    ("R16 R16G16 R16G16B16 R16G16B16A16", "UNORM SNORM UINT SINT SFLOAT", ""),
    ("R32 R32G32 R32G32B32 R32G32B32A32", "UINT SINT SFLOAT", ""),
    ("R64", "UINT SINT", ""),
    ("B10G11R11 E5B9G9R9", "UFLOAT", "_PACK32"),
    ("D16", "UNORM", ""),
    ("X8_D24", "UNORM", "_PACK32"),
    ("D32", "SFLOAT", ""),
    ("S8", "UINT", ""),
    ("D16 D24", "UNORM", "_S8_UINT"),
    ("D32", "SFLOAT", "_S8_UINT"),
    ("G8_B8R8_2PLANE_420 G8_B8_R8_3PLANE_420", "UNORM", ""),
    ("BC1_RGB BC1_RGBA BC2 BC3", "UNORM SRGB", "_BLOCK"),
    ("BC4 BC5", "UNORM SNORM", "_BLOCK"),
    ("BC6H", "UFLOAT SFLOAT", "_BLOCK"),
    ("BC7", "UNORM SRGB", "_BLOCK"),
)

FORMAT_NAMES = tuple(
    f"{layout}_{numeric}{suffix}"
    for layouts, numerics, suffix in _FAMILIES
    for layout in layouts.split()
    for numeric in numerics.split()
)
