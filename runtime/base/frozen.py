"""`@frozen`: a dataclass that is quick to define and to make, and that only mypy holds frozen.

`dataclass(frozen=True)` compiles six methods for each class, and every process pays that for a
hundred classes as the driver starts. This compiles only `__init__`. Public classes do not use it.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

Instance = TypeVar("Instance")


def _shown(self: Any) -> str:
    members = [f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr]
    return f"{type(self).__qualname__}({', '.join(members)})"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[Instance]) -> type[Instance]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or one would be made from the signature.
    made: Any = dataclass(eq=False, repr=False)(cls)
    key = attrgetter("__class__", *[each.name for each in fields(made) if each.compare])
    methods = {
        "__eq__": lambda self, other: type(other) is type(self) and key(self) == key(other),
        "__hash__": lambda self: hash(key(self)),
        "__repr__": _shown,
    }
    for name in methods.keys() - vars(cls).keys():
        setattr(cls, name, methods[name])
    return cls
