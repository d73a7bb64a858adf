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


def specialization(module: Module, values: Mapping[Any, object]) -> dict[int, bytes]:
    """`values` are numbers or bytes, by constant_id or by name."""
    declarations = {each.result_id: each for each in module.declarations}
    known: dict[object, tuple[int, np.dtype[Any]]] = {}
    for result_id, constant in declarations.items():
        spec_id = module.decorations.get(result_id, {}).get("SpecId")
        if spec_id and (of := declarations.get(constant.type_id)) and of.opname in _DTYPES:
            bits, is_signed, *_ = *of.operands, 0, 0
            code = "i{}" if of.opname == "OpTypeInt" and is_signed else _DTYPES[of.opname]
            entry = spec_id[0], np.dtype(code.format(bits // 8))
            known[spec_id[0]] = known[module.names.get(result_id) or spec_id[0]] = entry
    packed: dict[int, bytes] = {}
    for key, value in values.items():
        if key in known:
            number, dtype = known[key]
            if number in packed:
                raise InvalidUsageError(f"specialisation constant {number} is given twice")
            packed[number] = _constant(value, dtype, f"specialisation constant {key!r}")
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
        return of.pack(_converted(value, of.dtype, what))
    data = bytearray(of.size)
    for offset, part, *rest in parts:
        data[offset : offset + part.size] = pack(part, rest[0], rest[1], address_of)
    return bytes(data)
