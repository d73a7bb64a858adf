"""Where each scalar of a block lies in its buffer, under each set of layout rules."""

import re
from dataclasses import dataclass

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.glsl import glsl
from vkscope.cts_subset.harness import Buffer, Device, run

INNER = {"s": "float", "m": "mat2x3", "v": "vec2"}
OUTER = {"a": "float", "b": "vec3", "c": "float[3]", "d": "mat3x2[2]", "e": "Inner[2]", "f": "vec4"}
STRUCTURES = {"Inner": INNER, "Outer": OUTER}
DECLARATIONS = "".join(
    f"struct {name} {{ {' '.join(f'{kind} {member};' for member, kind in members.items())} }};"
    for name, members in STRUCTURES.items()
)


@dataclass(frozen=True)
class Layout:
    """In words: an alignment, a size, and the offset of each scalar by its GLSL suffix."""

    alignment: int
    size: int
    offsets: dict[str, int]


def _up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _sequence(parts: dict[str, Layout], rules: str) -> Layout:
    """A structure of these parts, or an array of them, whose strides come out the same."""
    end, offsets = 0, dict[str, int]()
    least = 4 if rules == "std140" else 1
    for name, part in parts.items():
        start = _up(end, max(part.alignment, least if name.startswith("[") else 1))
        offsets |= {name + suffix: start + offset for suffix, offset in part.offsets.items()}
        end = start + part.size
    alignment = max(least, *(part.alignment for part in parts.values()))
    return Layout(alignment, _up(end, alignment), offsets)


def _layout(kind: str, rules: str, row_major: bool) -> Layout:
    if found := re.fullmatch(r"(\w+)\[(\d)\]", kind):
        element = _layout(found[1], rules, row_major)
        return _sequence({f"[{n}]": element for n in range(int(found[2]))}, rules)
    if kind in STRUCTURES:
        members = STRUCTURES[kind].items()
        return _sequence({f".{name}": _layout(k, rules, row_major) for name, k in members}, rules)
    if kind.startswith("mat"):
        count, length = (kind[5], kind[3]) if row_major else (kind[3], kind[5])
        vectors = _layout(f"vec{length}[{count}]", rules, row_major)
        offsets = {s[3:] + s[:3] if row_major else s: at for s, at in vectors.offsets.items()}
        return Layout(vectors.alignment, vectors.size, offsets)
    if kind == "float":
        return Layout(1, 1, {"": 0})
    size = int(kind[3])
    return Layout(
        1 if rules == "scalar" else _up(size, 2), size, {f"[{n}]": n for n in range(size)}
    )


@case(
    lambda rules, **_: {
        "scalar": ["scalarBlockLayout"],
        "std430": ["uniformBufferStandardLayout"],
    }.get(rules, []),
    rules=("std140", "std430", "scalar"),
    order=("column_major", "row_major"),
)
def nested_structures(device: Device, rules: str, order: str) -> None:
    """Read scalar by scalar from a uniform buffer, and stored whole in a storage buffer."""
    layout = _layout("Outer[2]", rules, order == "row_major")
    paths = [suffix[3:] for suffix in layout.offsets if suffix.startswith("[0]")]
    blocks = f"""{DECLARATIONS}
        layout(binding = 1, {rules}, {order}) uniform Source {{ Outer source[2]; }};
        layout(binding = 2, {rules}, {order}) buffer Target {{ Outer target[]; }};
    """
    body = "target[i] = source[i]; uint zero = i / 2;" + "".join(
        f"results[i * {len(paths)} + {n}] = uint(source[i]{path.replace('[', '[zero + ')});\n"
        for n, path in enumerate(paths)
    )
    words, offsets = np.arange(layout.size, dtype=np.float32), [*layout.offsets.values()]
    source = glsl(body, blocks, size=(2,), extensions="EXT_scalar_block_layout")
    uniform = Buffer(device, words).descriptor("uniform")
    read, stored = run(device, source, np.zeros(len(offsets), np.uint32), uniform, words * 0 - 1)
    expect.equal(read, offsets, "offsets read")
    expect.equal(stored, np.where(np.isin(words, offsets), words, -1), "words stored")


@case(
    lambda bits: [f"uniformAndStorageBuffer{bits}BitAccess", f"storagePushConstant{bits}"],
    "scalarBlockLayout",
    bits=(8, 16),
)
def narrow_storage_without_narrow_arithmetic(device: Device, bits: int) -> None:
    blocks = f"""
        layout(push_constant) uniform Push {{ int{bits}_t pushed[64]; }};
        layout(binding = 1, scalar) uniform Source {{ uint{bits}_t source[64]; }};
    """
    extensions = f"EXT_shader_{bits}bit_storage EXT_scalar_block_layout"
    source = glsl(
        "results[i] = int(pushed[i]) * uint(source[63 - i]);", blocks, extensions=extensions
    )
    data = np.arange(-32, 32, dtype=f"i{bits // 8}")
    uniform = Buffer(device, data).descriptor("uniform")
    (got,) = run(device, source, np.zeros(64, np.int32), uniform, push=data)
    expect.equal(got, data.astype(int) * data.view(f"u{bits // 8}")[::-1])
