"""BC6H and BC7, the BPTC formats of the Khronos Data Format Specification.

Blocks arrive as their two 64-bit words, shape (2, lanes). The lanes are sorted out by their block's
mode, and each mode is a row of a table. A reserved mode decodes to zeros.
"""

import re
from dataclasses import dataclass

import numpy as np

from vkscope.runtime.resources.images.texels import Array, Lanes


def _subsets(patterns: str, bits: int) -> Array:
    """Each pattern lists the subset of a block's sixteen texels, from the lowest bits up."""
    numbers = np.array([[int(pattern, 16)] for pattern in patterns.split()])
    return np.asarray((numbers >> bits * np.arange(16)) & (1 << bits) - 1)


def _anchors(*rows: str) -> Array:
    """Texel 0 is the first subset's anchor. A row has another subset's, a digit a partition."""
    return np.array([[int(digit, 16) for digit in row] for row in ("0" * 64, *rows)])


# By the number of subsets.
_PARTITIONS = {
    1: np.zeros((1, 16), np.int64),
    2: _subsets(
        """cccc 8888 eeee ecc8 c880 feec fec8 ec80 c800 ffec fe80 e800 ffe8 ff00 fff0 f000
        f710 008e 7100 08ce 008c 7310 3100 8cce 088c 3110 6666 366c 17e8 0ff0 718e 399c
        aaaa f0f0 5a5a 33cc 3c3c 55aa 9696 a55a 73ce 13c8 324c 3bdc 6996 c33c 9966 0660
        0272 04e4 4e40 2720 c936 936c 39c6 639c 9336 9cc6 817e e718 ccf0 0fcc 7744 ee22""",
        bits=1,
    ),
    3: _subsets(
        """aa685050 6a5a5040 5a5a4200 5450a0a8 a5a50000 a0a05050 5555a0a0 5a5a5050
        aa550000 aa555500 aaaa5500 90909090 94949494 a4a4a4a4 a9a59450 2a0a4250
        a5945040 0a425054 a5a5a500 55a0a0a0 a8a85454 6a6a4040 a4a45000 1a1a0500
        0050a4a4 aaa59090 14696914 69691400 a08585a0 aa821414 50a4a450 6a5a0200
        a9a58000 5090a0a8 a8a09050 24242424 00aa5500 24924924 24499224 50a50a50
        500aa550 aaaa4444 66660000 a5a0a5a0 50a050a0 69286928 44aaaa44 66666600
        aa444444 54a854a8 95809580 96969600 a85454a8 80959580 aa141414 96960000
        aaaa1414 a05050a0 a0a5a5a0 96000000 40804080 a9a8a9a8 aaaaaa44 2a4a5254""",
        bits=2,
    ),
}
_ANCHORS = {
    1: _anchors(),
    2: _anchors("fffffffffffffffff282288f28228822ff6828ff28222ff66268ff22fffff22f"),
    3: _anchors(
        "33ff83ff88666533338f336a588685ff8f356a8ff3f5ffff3f55585a5a8dfc33",
        "f883ff38fffffff8f8f3f8f83f6affa8f3faa89a6f8f3668f3ffffffffff3ff8",
    ),
}


class _Reader:
    """Reads the fields of 128-bit blocks in order, from the lowest bit up."""

    def __init__(self, words: Array, position: int) -> None:
        self._low, self._high = words
        self._position = position

    def take(self, bits: int) -> Array:
        return self._pick(0, bits, bits)

    def choose(self, which: Array, count: int, bits: int) -> Array:
        """Of the next `count` fields, the one that each lane names."""
        return self._pick(which * bits, bits, count * bits)

    def weight(self, texel: Array, bits: int, subsets: int, partition: Array) -> Array:
        """A texel's index, as a weight out of 64. Anchors' indices lack their top bit."""
        anchors = _ANCHORS[subsets][:, partition]
        skipped = texel * bits - (anchors < texel).sum(axis=0)
        index = self._pick(skipped, bits - (anchors == texel).any(axis=0), 16 * bits - subsets)
        largest = (1 << bits) - 1
        return np.asarray((64 * index + largest // 2) // largest)

    def _pick(self, skipped: Lanes, bits: Lanes, consumed: int) -> Array:
        first = np.atleast_1d(self._position + skipped).astype(np.uint64)
        self._position += consumed
        # NumPy shifts everything out when the count is 64 or more, as a negative one wraps to be.
        window = self._low >> first | self._high << 64 - first | self._high >> first - 64
        field: Array = window.view(np.int64) & (1 << bits) - 1
        return field


def _interpolate(ends: Array, weight: Array) -> Array:
    mixed: Array = (ends[0] * (64 - weight) + ends[1] * weight + 32) >> 6
    return mixed


@dataclass(frozen=True, kw_only=True)
class _Bc7Mode:
    """How many bits each field has."""

    subsets: int = 1
    partition: int = 0
    rotation: int = 0
    selector: int = 0
    color: int
    alpha: int = 0
    parities: int = 0  # for each subset: 2 if its endpoints have their own lowest bits, 1 if shared
    index: int
    second_index: int = 0


_BC7_MODES = (
    _Bc7Mode(subsets=3, partition=4, color=4, parities=2, index=3),
    _Bc7Mode(subsets=2, partition=6, color=6, parities=1, index=3),
    _Bc7Mode(subsets=3, partition=6, color=5, index=2),
    _Bc7Mode(subsets=2, partition=6, color=7, parities=2, index=2),
    _Bc7Mode(rotation=2, selector=1, color=5, alpha=6, index=2, second_index=3),
    _Bc7Mode(rotation=2, color=7, alpha=8, index=2, second_index=2),
    _Bc7Mode(color=7, alpha=7, parities=2, index=4),
    _Bc7Mode(subsets=2, partition=6, color=5, alpha=5, parities=2, index=2),
)
_ROTATIONS = np.array([(0, 1, 2, 3), (3, 1, 2, 0), (0, 3, 2, 1), (0, 1, 3, 2)]).T


def decode_bc7(words: Array, texel: Array) -> Array:
    values = np.zeros((4, len(texel)), np.float32)
    for number, mode in enumerate(_BC7_MODES):  # a block's mode is its lowest bit that is set
        lanes = np.flatnonzero(words[0] & (2 << number) - 1 == 1 << number)
        if lanes.size:
            values[:, lanes] = _bc7(mode, _Reader(words[:, lanes], number + 1), texel[lanes]) / 255
    return values


def _bc7(mode: _Bc7Mode, reader: _Reader, texel: Array) -> Array:
    partition, rotation, selector = map(reader.take, (mode.partition, mode.rotation, mode.selector))
    which = 2 * _PARTITIONS[mode.subsets][partition, texel] + np.array([[0], [1]])
    widths = (mode.color, mode.color, mode.color, mode.alpha)
    channels = [reader.choose(which, 2 * mode.subsets, bits) for bits in widths]
    extra = min(mode.parities, 1)
    parity = reader.choose(which * mode.parities // 2, mode.subsets * mode.parities, extra)
    color_weight = alpha_weight = reader.weight(texel, mode.index, mode.subsets, partition)
    if mode.second_index:
        weights = color_weight, reader.weight(texel, mode.second_index, 1, partition)
        color_weight, alpha_weight = np.where(selector, weights[::-1], weights)
    values = np.full((4, len(texel)), 255)
    for channel, bits in enumerate(widths):
        if bits:
            ends = (channels[channel] << extra | parity) << 8 - bits - extra
            weight = color_weight if channel < 3 else alpha_weight
            values[channel] = _interpolate(ends | ends >> bits + extra, weight)
    return np.take_along_axis(values, _ROTATIONS[:, rotation], axis=0)


# For each mode's code, the endpoints' bits in the order in which they are stored. `g2:0-3` is bits
# 0 to 3 of the green of endpoint 2. The widths of endpoints and deltas follow from this.
_BC6H_MODES = {
    0b00: """g2:4 b2:4 b3:4 r0:0-9 g0:0-9 b0:0-9 r1:0-4 g3:4 g2:0-3 g1:0-4 b3:0 g3:0-3 b1:0-4 b3:1
        b2:0-3 r2:0-4 b3:2 r3:0-4 b3:3""",
    0b01: """g2:5 g3:4-5 r0:0-6 b3:0-1 b2:4 g0:0-6 b2:5 b3:2 g2:4 b0:0-6 b3:3 b3:5-4 r1:0-5 g2:0-3
        g1:0-5 g3:0-3 b1:0-5 b2:0-3 r2:0-5 r3:0-5""",
    0b00010: """r0:0-9 g0:0-9 b0:0-9 r1:0-4 r0:10 g2:0-3 g1:0-3 g0:10 b3:0 g3:0-3 b1:0-3 b0:10 b3:1
        b2:0-3 r2:0-4 b3:2 r3:0-4 b3:3""",
    0b00110: """r0:0-9 g0:0-9 b0:0-9 r1:0-3 r0:10 g3:4 g2:0-3 g1:0-4 g0:10 g3:0-3 b1:0-3 b0:10 b3:1
        b2:0-3 r2:0-3 b3:0 b3:2 r3:0-3 g2:4 b3:3""",
    0b01010: """r0:0-9 g0:0-9 b0:0-9 r1:0-3 r0:10 b2:4 g2:0-3 g1:0-3 g0:10 b3:0 g3:0-3 b1:0-4 b0:10
        b2:0-3 r2:0-3 b3:1-2 r3:0-3 b3:4-3""",
    0b01110: """r0:0-8 b2:4 g0:0-8 g2:4 b0:0-8 b3:4 r1:0-4 g3:4 g2:0-3 g1:0-4 b3:0 g3:0-3 b1:0-4
        b3:1 b2:0-3 r2:0-4 b3:2 r3:0-4 b3:3""",
    0b10010: """r0:0-7 g3:4 b2:4 g0:0-7 b3:2 g2:4 b0:0-7 b3:3-4 r1:0-5 g2:0-3 g1:0-4 b3:0 g3:0-3
        b1:0-4 b3:1 b2:0-3 r2:0-5 r3:0-5""",
    0b10110: """r0:0-7 b3:0 b2:4 g0:0-7 g2:5-4 b0:0-7 g3:5 b3:4 r1:0-4 g3:4 g2:0-3 g1:0-5 g3:0-3
        b1:0-4 b3:1 b2:0-3 r2:0-4 b3:2 r3:0-4 b3:3""",
    0b11010: """r0:0-7 b3:1 b2:4 g0:0-7 b2:5 g2:4 b0:0-7 b3:5-4 r1:0-4 g3:4 g2:0-3 g1:0-4 b3:0
        g3:0-3 b1:0-5 b2:0-3 r2:0-4 b3:2 r3:0-4 b3:3""",
    0b11110: """r0:0-5 g3:4 b3:0-1 b2:4 g0:0-5 g2:5 b2:5 b3:2 g2:4 b0:0-5 g3:5 b3:3 b3:5-4 r1:0-5
        g2:0-3 g1:0-5 g3:0-3 b1:0-5 b2:0-3 r2:0-5 r3:0-5""",
    0b00011: "r0:0-9 g0:0-9 b0:0-9 r1:0-9 g1:0-9 b1:0-9",
    0b00111: "r0:0-9 g0:0-9 b0:0-9 r1:0-8 r0:10 g1:0-8 g0:10 b1:0-8 b0:10",
    0b01011: "r0:0-9 g0:0-9 b0:0-9 r1:0-7 r0:11-10 g1:0-7 g0:11-10 b1:0-7 b0:11-10",
    0b01111: "r0:0-9 g0:0-9 b0:0-9 r1:0-3 r0:15-10 g1:0-3 g0:15-10 b1:0-3 b0:15-10",
}


def decode_bc6h(words: Array, texel: Array, signed: bool) -> Array:
    halves = np.zeros((3, len(texel)), np.uint16)
    for code, layout in _BC6H_MODES.items():
        bits = 2 if code < 2 else 5
        lanes = np.flatnonzero(words[0] & (1 << bits) - 1 == code)
        if lanes.size:
            halves[:, lanes] = _bc6h(layout, _Reader(words[:, lanes], bits), texel[lanes], signed)
    return halves.view(np.float16).astype(np.float32)


def _bc6h(layout: str, reader: _Reader, texel: Array, signed: bool) -> Array:
    subsets = 2 if "r3" in layout else 1
    ends = np.zeros((2 * subsets, 3, len(texel)), np.int64)
    widths = np.zeros((2 * subsets, 3, 1), np.int64)
    for channel, end, first, last in re.findall(r"(\w)(\d):(\d+)-?(\d*)", layout):
        place, first, last = (int(end), "rgb".index(channel)), int(first), int(last or first)
        widths[place] += abs(last - first) + 1
        if first <= last:
            ends[place] |= reader.take(last - first + 1) << first
        else:
            for bit in range(first, last - 1, -1):
                ends[place] |= reader.take(1) << bit
    bits = int(widths[0, 0, 0])
    if widths[1, 0, 0] < bits:  # the other endpoints are differences from the first
        ends[1:] = (ends[0] + _extend_sign(ends[1:], widths[1:])) & (1 << bits) - 1
    partition = reader.take(5 if subsets == 2 else 0)
    ends = np.where(_PARTITIONS[subsets][partition, texel], ends[-2:], ends[:2])
    weight = reader.weight(texel, 3 if subsets == 2 else 4, subsets, partition)
    if signed:
        ends = _extend_sign(ends, bits)
        mixed = _interpolate(np.sign(ends) * _unquantize(abs(ends), bits - 1, 15), weight)
    else:
        mixed = _interpolate(_unquantize(ends, bits, 16), weight)
    halves: Array = (mixed < 0) * 0x8000 | abs(mixed) * 31 >> (5 if signed else 6)
    return halves


def _extend_sign(values: Array, bits: Lanes) -> Array:
    return np.asarray(values << 64 - bits >> 64 - bits)


def _unquantize(magnitude: Array, bits: int, wanted: int) -> Array:
    if bits >= 15:
        return magnitude
    centred = (2 * magnitude + 1) << wanted - bits - 1
    return np.select(
        [magnitude == 0, magnitude >= (1 << bits) - 1], [0, (1 << wanted) - 1], centred
    )
