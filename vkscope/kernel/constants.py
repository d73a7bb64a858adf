"""Python values as the bytes of specialisation constants, push constants and uniform blocks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkscope.runtime.base.errors import InvalidUsageError
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.observation.views.types import Type

_DTYPES = {"OpTypeBool": "?", "OpTypeFloat": "f{}", "OpTypeInt": "u{}"}
_BOOL_SIZE = 4  # of a VkBool32


def _converted(value: object, dtype: np.dtype[Any], what: str) -> NDArray[Any]:
    """Refuses what would change on the way, except by a float's rounding."""
    try:
        given = np.asarray(value)
        if given.dtype.kind in "biuf" and given.shape == dtype.shape:
            with np.errstate(invalid="ignore", over="raise"):
                converted = given.astype(dtype.base)
            if converted.dtype.kind == "f" or (converted == given).all():
                return converted
    except (ValueError, FloatingPointError):
        pass
    wanted = f"{dtype.base} of shape {dtype.shape}" if dtype.shape else dtype
    raise InvalidUsageError(f"{what} is {wanted}, and cannot hold {value!r}")


def _as_bfloat(value: object, shape: tuple[int, ...], what: str) -> NDArray[np.uint16]:
    """The bits of numbers, rounded to nearest even."""
    floats = _converted(value, np.dtype((np.float32, shape)), what)
    bits = np.where(np.isnan(floats), np.float32("nan"), floats).view(np.uint32)
    return np.asarray((bits + (bits >> 16 & 1) + 0x7FFF) >> 16, np.uint16)


def specialization(module: Module, values: Mapping[Any, object]) -> dict[int, bytes]:
    """`values` are numbers or bytes, by constant_id or by name."""
    declarations = {each.result_id: each for each in module.declarations}
    known: dict[object, tuple[int, np.dtype[Any], bool]] = {}
    for result_id, constant in declarations.items():
        spec_id = module.decorations.get(result_id, {}).get("SpecId")
        if spec_id and (of := declarations.get(constant.type_id)) and of.opname in _DTYPES:
            bits, is_signed, *_ = *of.operands, 0, 0
            code = "i{}" if of.opname == "OpTypeInt" and is_signed else _DTYPES[of.opname]
            is_bfloat = of.opname == "OpTypeFloat" and len(of.operands) > 1
            entry = spec_id[0], np.dtype("u2" if is_bfloat else code.format(bits // 8)), is_bfloat
            known[spec_id[0]] = known[module.names.get(result_id) or spec_id[0]] = entry
    packed: dict[int, bytes] = {}
    for key, value in values.items():
        if key in known:
            number, dtype, is_bfloat = known[key]
            if number in packed:
                raise InvalidUsageError(f"specialisation constant {number} is given twice")
            what = f"specialisation constant {key!r}"
            if is_bfloat and not isinstance(value, bytes):
                value = _as_bfloat(value, (), what)
            packed[number] = _constant(value, dtype, what)
        elif isinstance(key, int) and isinstance(value, bytes):
            packed[key] = value  # Vulkan lets an application give ids that a module lacks.
        else:
            present = ", ".join(map(repr, known)) or "none"
            raise InvalidUsageError(f"no specialisation constant is {key!r}; there is {present}")
    return packed


def _constant(value: object, dtype: np.dtype[Any], what: str) -> bytes:
    size = _BOOL_SIZE if dtype.kind == "b" else dtype.itemsize
    if not isinstance(value, bytes):
        return _converted(value, dtype, what).tobytes().ljust(size, b"\0")
    if len(value) not in (size, dtype.itemsize):
        raise InvalidUsageError(f"{what} is {dtype}, which takes {size} bytes, not {len(value)}")
    return value


def pack(of: Type, value: Any, what: str, address_of: Callable[[Type, Any, str], int]) -> bytes:
    """A structure is a mapping with all its members. An array for a pointer gives its address."""
    parts: list[tuple[int, Type, Any, str]]
    if of.members:
        names = [member.name for member in of.members]
        if not isinstance(value, Mapping) or value.keys() != set(names):
            given = list(value) if isinstance(value, Mapping) else type(value).__name__
            raise InvalidUsageError(f"{what} needs a dictionary of {names}, not {given}")
        parts = [(x.offset, x.type, value[x.name], f"{what}.{x.name}") for x in of.members]
    elif of.kind == "array" and of.element:
        is_list = value.ndim > 0 if isinstance(value, np.ndarray) else isinstance(value, Sequence)
        if not is_list or isinstance(value, bytes) or len(value) != of.length:
            raise InvalidUsageError(f"{what} needs a list of {of.length} elements, not {value!r}")
        parts = [(n * of.stride, of.element, x, f"{what}[{n}]") for n, x in enumerate(value)]
    else:
        if of.kind == "pointer" and isinstance(value, np.ndarray):
            value = address_of(of, value, what)
        if of.is_bfloat:
            value = _as_bfloat(value, of.dtype.shape, what)
        return of.pack(_converted(value, of.dtype, what))
    data = bytearray(of.size)
    for offset, part, *rest in parts:
        data[offset : offset + part.size] = pack(part, rest[0], rest[1], address_of)
    return bytes(data)
