"""A profile file: which profile is meant, and the blocks of capabilities that make it up."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from vkscope.runtime.base.frozen import frozen

MAX_FILE_BYTES = 16 << 20
_MOST_NAMED = 8
# vulkan.gpuinfo.org names the device nowhere else.
_EXPORTED_LABEL = re.compile(r"(.{1,255}) driver [\d.]+ on .*")
_JSON_NAMES = {dict: "an object", list: "a list", str: "a string"}

Json = dict[str, Any]
Kind = TypeVar("Kind", dict[str, Any], list[Any], str)


class ProfileError(Exception):
    """The message names the cause, and leaves the file's name to whoever catches it."""


@frozen
class Profile:
    name: str  # of the device, unless a block states it
    api_version: tuple[int, int, int]
    blocks: list[Json]
    bases: Sequence["Profile"] = ()  # those that it builds on


def shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."


def expect(value: object, kind: type[Kind], where: str) -> Kind:
    if not isinstance(value, kind):
        raise ProfileError(f"{where} must be {_JSON_NAMES[kind]}, not {shown(value)}")
    return value


def read(source: str) -> Profile:
    """`source` is a path, or PATH#NAME for one profile of several."""
    path, name = Path(source), ""
    if "#" in source and not path.exists():
        file, _, name = source.rpartition("#")
        path = Path(file)
    document = _load(path)
    names = list(document["profiles"])
    listed = ", ".join(names[:_MOST_NAMED]) + (", ..." if len(names) > _MOST_NAMED else "")
    if name and name not in names:
        raise ProfileError(f"it has no profile {name}, only {listed}")
    if not name and len(names) > 1:
        raise ProfileError(
            f"it has several devices or profiles ({listed}): choose one, as {path.name}#{names[0]}"
        )
    return _profile(path, document, name or names[0], ())


def _unique(members: list[tuple[str, Any]]) -> Json:
    merged: Json = {}
    for name, value in members:
        if name in merged and merged[name] != value:
            raise ProfileError(f"{shown(name)} comes twice with different values: keep one device")
        merged[name] = value
    return merged


def _load(path: Path) -> Json:
    try:
        if path.exists() and not path.is_file():
            raise ProfileError("it is not a regular file, which each process must read afresh")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ProfileError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        document = json.loads(path.read_bytes(), object_pairs_hook=_unique)
    except OSError as error:
        raise ProfileError(f"cannot read it: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise ProfileError(_syntax_fault(error)) from None
    except RecursionError:
        raise ProfileError("its JSON nests too deeply") from None
    except ValueError as error:
        raise ProfileError(f"it is not JSON: {error}") from None
    if isinstance(document, list) and len(document) > 1:
        raise ProfileError(f"it is a list of {len(document)} devices: give each a file of its own")
    for member in ("profiles", "capabilities"):
        if not isinstance(document, dict) or not document.get(member):
            raise ProfileError(
                f'it has no "{member}", so it is not Khronos profile JSON, as `vulkaninfo --json` '
                'and vulkan.gpuinfo.org\'s "Full JSON profile" write it'
            )
        expect(document[member], dict, f'"{member}"')
    return dict(document)


def _syntax_fault(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "it is empty"
    if error.msg == "Extra data" and error.doc[error.pos] == "{":
        return f"it has several devices: another starts at line {error.lineno}"
    return f"it is not JSON: {error.msg} at line {error.lineno}, column {error.colno}"


def _profile(path: Path, document: Json, name: str, dependents: tuple[str, ...]) -> Profile:
    if name in dependents:
        raise ProfileError(f"{name} builds on itself")
    entry = expect(document["profiles"][name], dict, name)
    text = expect(entry.get("api-version"), str, f'the "api-version" of {name}')
    if not (version := re.fullmatch(r"1\.(\d{1,3})(?:\.(\d{1,3}))?", text.strip())):
        raise ProfileError(f'the "api-version" of {name} must be like "1.3.204", not {shown(text)}')
    blocks, bases = [], []
    for base in expect(entry.get("profiles", []), list, f'the "profiles" of {name}'):
        base = expect(base, str, f'each of the "profiles" of {name}')
        bases.append(_profile(*_locate(path, document, base), base, (*dependents, name)))
    for choice in expect(entry.get("capabilities"), list, f'the "capabilities" of {name}'):
        # A list holds alternatives, of which a device needs any one.
        first = choice[0] if isinstance(choice, list) and choice else choice
        if (
            expect(first, str, f'each of the "capabilities" of {name}')
            not in document["capabilities"]
        ):
            raise ProfileError(
                f"{name} needs the capabilities {shown(first)}, which the file lacks"
            )
        blocks.append(expect(document["capabilities"][first], dict, f"capabilities.{first}"))
    exported = _EXPORTED_LABEL.fullmatch(str(entry.get("label")))
    api_version = 1, int(version[1]), int(version[2] or 0)
    return Profile(exported[1] if exported else name, api_version, blocks, bases)


def _locate(path: Path, document: Json, name: str) -> tuple[Path, Json]:
    """A profile that another builds on is in the same file, or in one of its own beside it."""
    if name in document["profiles"]:
        return path, document
    beside = path.parent / f"{name}.json"
    if not name.isidentifier() or not beside.is_file():
        raise ProfileError(f"it builds on the profile {name}: put {beside.name} beside it")
    try:
        other = _load(beside)
        if name not in other["profiles"]:
            raise ProfileError(f"it has no profile {name}")
    except ProfileError as error:
        raise ProfileError(f"it builds on {beside.name}, and {error}") from None
    return beside, other
