"""Evaluates an expression for all of a frame's lanes at once, by GLSL's rules."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from vkscope.tools.debug import CommandError, values
from vkscope.tools.debug.frame import Frame
from vkscope.tools.debug.meanings import Formula
from vkscope.tools.debug.syntax import Node, parse
from vkscope.tools.debug.values import Array, Place, Value, loaded


def _divide(left: Array, right: Array) -> Any:
    return left / right if left.dtype.kind == "f" else (left - np.fmod(left, right)) // right


def _in_all(truths: Array) -> Any:
    return truths.reshape(len(truths), -1).all(axis=1)


_UNARY: dict[str, Callable[..., Any]] = {"-": np.negative, "!": np.logical_not, "~": np.invert}
_BINARY: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _divide,
    "%": np.mod,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": lambda left, right: _in_all(left == right),
    "!=": lambda left, right: ~_in_all(left == right),
    "min": np.minimum,
    "max": np.maximum,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "floor": np.floor,
    "sqrt": np.sqrt,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "all": _in_all,
    "any": lambda truths: ~_in_all(truths == 0),
    "length": lambda vectors: np.linalg.norm(vectors.reshape(len(vectors), -1), axis=1),
    "floatBitsToUint": lambda floats: floats.astype(np.float32).view(np.uint32),
    "uintBitsToFloat": lambda bits: bits.astype(np.uint32).view(np.float32),
}
_SCALARS = {"bool": "?", "int": "i4", "uint": "u4", "float": "f4", "double": "f8"}
_SCALARS |= {"i32": "i4", "u32": "u4", "f32": "f4"}
_PREFIXES = {"b": "bool", "i": "int", "u": "uint", "": "float", "d": "double"}
# As GLSL, HLSL and WGSL spell them: the type of a component, and how many there are.
_VECTORS = {
    name: (_SCALARS[scalar], n)
    for prefix, scalar in _PREFIXES.items()
    for n in (2, 3, 4)
    for name in (f"{prefix}vec{n}", f"{scalar}{n}", f"vec{n}{scalar[0]}")
}


def evaluate(text: str, frame: Frame) -> Value:
    try:
        with np.errstate(all="ignore"):
            return _evaluate(parse(text), frame)
    except (TypeError, ValueError, OverflowError):
        raise CommandError(f'The operands in "{text}" do not fit their operation.') from None


def holds(condition: str, frame: Frame) -> Array:
    """For each of the frame's lanes."""
    return _truths(evaluate(condition, frame), frame)


def _truths(value: Value, frame: Frame) -> Array:
    if (array := loaded(value)).ndim != 1:
        raise CommandError("A condition must be a scalar: use any() or all().")
    return np.broadcast_to(array != 0, frame.lanes.shape)


def _evaluate(node: Node, frame: Frame) -> Value:
    def operand(number: int) -> Value:
        return _evaluate(node.operands[number], frame)

    match node.kind, node.text:
        case "number", text:
            return _number(text)
        case "name", "true" | "false":
            return np.array([node.text == "true"])
        case "name", name:
            return _named(name, frame)
        case "id", text:
            return frame.result(int(text)) if text.isdecimal() else _named(text, frame)
        case "member", name:
            return values.member(operand(0), name)
        case "index", _:
            return values.index(operand(0), loaded(operand(1)))
        case "unary", "&":
            return _place(operand(0), "&").addresses
        case "unary", "*":  # A logical pointer already stands for what it points at.
            return values.followed(_place(operand(0), "*"))
        case "unary", operator:
            return np.asarray(_UNARY[operator](loaded(operand(0))))
        case "binary", "@":
            count = loaded(operand(1)).item()
            if not 0 < count <= values.MOST_ELEMENTS:
                raise CommandError(f"After @ comes a count from 1 to {values.MOST_ELEMENTS}.")
            return _place(operand(0), "@").run(count)
        case "binary", "&&" | "||":
            truths = _truths(operand(0), frame).copy()
            if (open_ := truths if node.text == "&&" else ~truths).any():
                rest = frame.of(frame.lanes[open_])
                truths[open_.copy()] = _truths(_evaluate(node.operands[1], rest), rest)
            return truths
        case ("binary", _) | ("call", "min" | "max"):
            return _binary(node, frame)
    return _call(node.text, [loaded(_evaluate(each, frame)) for each in node.operands])


def _named(name: str, frame: Frame) -> Value:
    if isinstance(meaning := frame.named(name), Formula):
        try:
            return _evaluate(parse(meaning.text), replace(frame, local=meaning.local))
        except (CommandError, RecursionError):
            raise CommandError(
                f"{name} is {meaning.text}, which cannot be worked out here."
            ) from None
    return meaning


def _place(value: Value, operator: str) -> Place:
    if not isinstance(value, Place):
        raise CommandError(f"{operator} needs something in memory.")
    return value


def _number(text: str, as_float: Any = np.float32) -> Array:
    if not (integer := re.fullmatch(r"(0x[\da-f]+|\d+)(?:(u)|i?)", text)):
        return np.array([float(text.removesuffix("f"))], as_float)
    is_octal = re.fullmatch(r"0\d+", integer[1])
    number = int(integer[1], 8 if is_octal else 0)
    dtypes = ("u4", "u8") if integer[2] else ("i4", "u4", "i8", "u8")
    return np.array([number], next((x for x in dtypes if number <= np.iinfo(x).max), "u8"))


def _binary(node: Node, frame: Frame) -> Array:
    left, right = (loaded(_evaluate(each, frame)) for each in node.operands)
    if node.text == "*" and max(left.ndim, right.ndim) > 2 and min(left.ndim, right.ndim) > 1:
        raise CommandError("Matrices cannot be multiplied here.")
    common = max(left.dtype, right.dtype, key=lambda x: (x.kind == "f", x.itemsize, x.kind == "u"))
    if node.text in ("<<", ">>"):
        common = left.dtype
    elif left.dtype.kind == "f" and node.operands[1].kind == "number":  # so that x == 0.1 can hold
        right = _number(node.operands[1].text, common := left.dtype)
    if node.text in ("/", "%") and common.kind != "f" and not right.all():
        raise CommandError("Division by zero.")
    axes = max(left.ndim, right.ndim)
    left, right = (
        x.astype(common).reshape(x.shape + (1,) * (axes - x.ndim)) for x in (left, right)
    )
    return np.asarray(_BINARY[node.text](left, right))


def _call(name: str, arguments: list[Array]) -> Array:
    if vector := _VECTORS.get(name):
        lanes = max(map(len, arguments))
        columns = [np.broadcast_to(x.reshape(len(x), -1), (lanes, x[0].size)) for x in arguments]
        joined = np.hstack(columns).astype(vector[0])
        return np.broadcast_to(joined, (lanes, vector[1]))
    if name not in _SCALARS and name not in _FUNCTIONS:
        raise CommandError(f'No function "{name}". There are min, max, {", ".join(_FUNCTIONS)}.')
    (argument,) = arguments
    if name in _SCALARS:
        return argument.astype(_SCALARS[name])
    return np.asarray(_FUNCTIONS[name](argument))
