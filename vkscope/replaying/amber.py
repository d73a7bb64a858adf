"""A capture as one AmberScript file, which expects the outputs that were captured."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.replaying import words
from vkscope.tools.capture import arrays
from vkscope.tools.capture.model import BORDERS, Binding, CaptureError, Element, Saved

OPENING = "#!amber\n# Written by vkscope replay"
MOST_BYTES = 64 << 20
_VALUES_IN_A_LINE = 16
_KINDS = {"STORAGE_BUFFER": "storage", "UNIFORM_BUFFER": "uniform"}
# Amber's name for the feature behind each SPIR-V capability.
_FEATURES = {
    9: "Float16Int8Features.shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    22: "shaderInt16",
    39: "Float16Int8Features.shaderInt8",
    49: "shaderStorageImageExtendedFormats",
    55: "shaderStorageImageReadWithoutFormat",
    56: "shaderStorageImageWriteWithoutFormat",
    4433: "Storage16BitFeatures.storageBuffer16BitAccess",
    4434: "Storage16BitFeatures.uniformAndStorageBuffer16BitAccess",
    4435: "Storage16BitFeatures.storagePushConstant16",
    4441: "VariablePointerFeatures.variablePointersStorageBuffer",
    4442: "VariablePointerFeatures.variablePointers",
    4448: "Storage8BitFeatures.storageBuffer8BitAccess",
    4449: "Storage8BitFeatures.uniformAndStorageBuffer8BitAccess",
    4450: "Storage8BitFeatures.storagePushConstant8",
    5345: "VulkanMemoryModelFeatures.vulkanMemoryModel",
    5346: "VulkanMemoryModelFeatures.vulkanMemoryModelDeviceScope",
    words.COOPERATIVE_MATRIX: "CooperativeMatrixFeaturesKHR.cooperativeMatrix",
}
_SUBGROUP_CAPABILITIES = (*range(61, 69), words.COOPERATIVE_MATRIX)
_PHYSICAL_ADDRESSES = 5347


def _require(holds: object, what: str) -> None:
    if not holds:
        raise CaptureError(f"Amber cannot express {what}")


def script(saved: Saved, subgroup_size: int) -> str:
    return "".join(f"{line}\n" for line in _lines(saved, subgroup_size))


def _lines(saved: Saved, subgroup_size: int) -> Iterator[str]:
    described, code, entry_point = saved.description, saved.code, saved.description.entry_point
    header, _ = words.split(code)
    capabilities = words.capabilities(code)
    _require(_PHYSICAL_ADDRESSES not in capabilities, "device addresses")
    _require(not any(described.base), "a base workgroup")
    _require(re.fullmatch(r"[\w.]+", entry_point, re.ASCII), f"the entry point {entry_point!r}")
    size = sum(each.size for each in described.resources)
    if size > MOST_BYTES:
        raise CaptureError(f"a script holds up to {MOST_BYTES:,} bytes, and this has {size:,}")
    yield f"{OPENING}. Unwritten bytes are zero here."
    yield from (f"# {re.sub('[^ -~]', '?', each)}" for each in described.findings)
    features = [_FEATURES[each] for each in sorted(capabilities & _FEATURES.keys())]
    features += {"robustBufferAccess"}.intersection(described.features)
    if has_subgroups := not capabilities.isdisjoint(_SUBGROUP_CAPABILITIES):
        features.append("SubgroupSizeControl.subgroupSizeControl")
        yield "DEVICE_EXTENSION VK_EXT_subgroup_size_control"
    if words.COOPERATIVE_MATRIX in capabilities:
        yield "DEVICE_EXTENSION VK_KHR_cooperative_matrix"
    yield from (f"DEVICE_FEATURE {each}" for each in features)
    minor_version = header[words.VERSION_WORD] >> 8 & 0xFF
    yield f"\nSHADER compute shader SPIRV-HEX TARGET_ENV spv1.{minor_version}"
    yield from _block([f"0x{byte:02x}" for byte in code])
    expectations: list[str] = []
    for index in range(len(described.resources)):
        declaration, before = _declared(saved, index, after=False)
        yield f"\n{declaration} DATA"
        yield from _block(_spelt(before))
        if saved.results[index].spans and not described.resources[index].image:
            expectations += _expectations(saved, index)
    statements = []
    for binding in described.bindings:
        samplers = [each for each in binding.elements if each.sampler]
        for number, element in enumerate(samplers):
            yield _sampler(
                f"sampler{binding.set}_{binding.binding}_{number}",
                element,
                saved.border_kind(element),
            )
        statements.append(_bind(binding))
    if described.push_size:
        yield "\nBUFFER push DATA_TYPE uint32 DATA"
        yield from _block(_spelt(np.frombuffer(saved.push_bytes(), np.uint32)))
        statements.append("BIND BUFFER push AS push_constant")
    if has_subgroups:
        statements += ["SUBGROUP shader", f"  REQUIRED_SIZE {subgroup_size}", "END"]
    yield "\nPIPELINE compute pipeline"
    yield f"  ATTACH shader ENTRY_POINT {entry_point}{''.join(_constants(saved))}"
    yield from (f"  {each}" for each in statements)
    yield "END\n\nRUN pipeline {} {} {}".format(*described.groups)
    yield from expectations
    for index, resource in enumerate(described.resources):
        if resource.image and saved.results[index].spans:
            declaration, after = _declared(saved, index, after=True)
            yield f"\n{declaration.replace(' resource', ' expected', 1)} DATA"
            yield from _block(_spelt(after))
            yield f"EXPECT resource{index} EQ_BUFFER expected{index}"


def _block(values: list[str]) -> Iterator[str]:
    for start in range(0, len(values), _VALUES_IN_A_LINE):
        yield " ".join(values[start : start + _VALUES_IN_A_LINE])
    yield "END"


def _spelt(values: NDArray[Any]) -> list[str]:
    numbers = values.reshape(-1).tolist()
    if values.dtype.kind != "f":
        return list(map(str, numbers))
    _require(np.isfinite(values).all(), "a texel that is not finite")
    return [np.format_float_positional(each, trim="0") for each in numbers]


def _declared(saved: Saved, index: int, *, after: bool) -> tuple[str, NDArray[Any]]:
    """The statement that declares a resource, up to its data; and the values of that."""
    resource, contents = saved.description.resources[index], saved.contents(index, after=after)
    formats = {x.format for _, x in saved.elements() if x.resource == index and x.format}
    if not formats:
        scalar = "uint8" if len(contents) % 4 else "uint32"
        return f"BUFFER resource{index} DATA_TYPE {scalar}", contents.view(scalar)
    format = formats.pop()
    _require(not formats, "views of one resource in several formats")
    _require(arrays.PLAIN_FORMAT.fullmatch(format), f"the format {format}")
    values = arrays.texels(contents, format)
    if not (image := resource.image):
        return f"BUFFER resource{index} DATA_TYPE {format}", values
    is_plain = len(image.levels) == image.layers == image.samples == 1
    _require(is_plain, "the contents of an image with several levels, layers or samples")
    sides = zip(("WIDTH", "HEIGHT", "DEPTH"), image.extent[: image.dimensions], strict=False)
    extent = " ".join(f"{axis} {side}" for axis, side in sides)
    return f"IMAGE resource{index} FORMAT {format} DIM_{image.dimensions}D {extent}", values


def _expectations(saved: Saved, index: int) -> Iterator[str]:
    _, values = _declared(saved, index, after=True)
    size = values.itemsize
    for start, end in saved.results[index].spans.rounded_out(size).pieces(_VALUES_IN_A_LINE * size):
        listed = " ".join(_spelt(values[start // size : end // size]))
        yield f"EXPECT resource{index} IDX {start} EQ {listed}"


def _constants(saved: Saved) -> Iterator[str]:
    for constant in saved.description.specialization:
        value = bytes.fromhex(constant.value)
        _require(len(value) == 4, f"a specialisation constant of {len(value)} bytes")
        yield f" SPECIALIZE {constant.id} AS uint32 {int.from_bytes(value, 'little')}"


def _sampler(name: str, element: Element, kind: str) -> str:
    state = element.sampler
    assert state
    is_plain = not state.lod_bias and state.max_anisotropy <= 1 and state.border in BORDERS
    _require(is_plain and state.reduction == "WEIGHTED_AVERAGE", f"the state of {name}")
    options = {
        "MAG_FILTER": state.mag_filter,
        "MIN_FILTER": state.min_filter,
        **{f"ADDRESS_MODE_{x}": mode for x, mode in zip("UVW", state.address_modes, strict=True)},
        "BORDER_COLOR": f"{kind}_{BORDERS[state.border]}",
        "MIN_LOD": f"{state.min_lod:f}",
        "MAX_LOD": f"{state.max_lod:f}",
    }
    if state.compare != "ALWAYS":
        options |= {"COMPARE": "on", "COMPARE_OP": state.compare}
    _require(all(re.fullmatch(r"[\w.-]+", x) for x in options.values()), f"the state of {name}")
    listed = " ".join(f"{option} {value.lower()}" for option, value in options.items())
    return f"SAMPLER {name} {listed}{' UNNORMALIZED_COORDS' if state.unnormalized else ''}"


def _bind(binding: Binding) -> str:
    elements, sampler = binding.elements, f"sampler{binding.set}_{binding.binding}"
    slot = f"DESCRIPTOR_SET {binding.set} BINDING {binding.binding}"
    plural = "_ARRAY" if len(elements) > 1 else ""
    is_full = elements and all(each.is_written for each in elements)
    _require(is_full, f"the unwritten descriptors of {binding.name}")
    if binding.type == "SAMPLER":
        names = " ".join(f"{sampler}_{number}" for number in range(len(elements)))
        return f"BIND SAMPLER{plural} {names} {slot}"
    _require(all(x.resource is not None for x in elements), f"null descriptors in {binding.name}")
    for each in elements:
        is_plain = not each.view or (
            each.view.type in ("1D", "2D", "3D") and not arrays.swizzles(each)
        )
        _require(is_plain, f"the view of {binding.name}")
    names = " ".join(f"resource{each.resource}" for each in elements)
    kind = _KINDS.get(binding.type, binding.type.lower())
    if binding.type == "COMBINED_IMAGE_SAMPLER":
        _require(len({x.sampler for x in elements}) == 1, f"the samplers of {binding.name}")
        kind += f" SAMPLER {sampler}_0"
    if binding.type in _KINDS:
        offsets, sizes = (
            " ".join(map(str, x)) for x in zip(*((x.offset, x.size) for x in elements), strict=True)
        )
        slot += f" DESCRIPTOR_OFFSET {offsets} DESCRIPTOR_RANGE {sizes}"
    else:
        _require(not any(x.offset for x in elements), f"the offset of {binding.name}")
    return f"BIND BUFFER{plural} {names} AS {kind} {slot}"
