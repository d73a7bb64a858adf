"""The capture file: a ZIP archive of one JSON document and plain bytes. Nothing in it is code."""

from __future__ import annotations

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np

from vkscope import Spans
from vkscope.tools.capture import validation
from vkscope.tools.capture.model import CaptureError, Description, Saved, Sparse
from vkscope.tools.capture.validation import DamageError

FORMAT, VERSION = "vkscope-capture", 1
MOST_DESCRIPTION_BYTES = 16 << 20
MOST_CODE_BYTES = 64 << 20
MOST_RUNS = 1 << 24  # in one member
_DESCRIPTION, _CODE = "capture.json", "shader.spv"
_EDGE = np.dtype("<i8")
_CHUNK = 1 << 24
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError


def write(saved: Saved, file: IO[bytes]) -> None:
    document = {"format": FORMAT, "version": VERSION, **dataclasses.asdict(saved.description)}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DESCRIPTION, json.dumps(document))
        archive.writestr(_CODE, saved.code)
        for name, part in _parts(saved):
            archive.writestr(f"{name}.spans", part.spans.edges.astype(_EDGE).tobytes())
            archive.writestr(f"{name}.bytes", part.data.data)


def _parts(saved: Saved) -> Iterator[tuple[str, Sparse]]:
    yield "push", saved.push
    for index, (before, after) in enumerate(zip(saved.inputs, saved.results, strict=True)):
        yield f"inputs/{index}", before
        yield f"results/{index}", after


def read(path: str | os.PathLike[str]) -> Saved:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            if not file.seekable():
                raise CaptureError(f"{path} is a stream: save the capture as a file")
            if file.read(2) != b"PK":
                raise CaptureError(f"{path} is not a vkscope capture")
            try:
                with zipfile.ZipFile(file) as archive:
                    return _read(archive, str(path))
            except (*_ZIP_ERRORS, DamageError, ValueError, OSError) as error:
                reason = "it is cut short" if "not a zip" in str(error) else error
                raise CaptureError(f"{path} is damaged: {reason}") from None
    except OSError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from None
    except MemoryError:
        raise CaptureError(f"there is not enough memory to open {path}") from None


def _read(archive: zipfile.ZipFile, path: str) -> Saved:
    has_description = _DESCRIPTION in archive.namelist()
    document = has_description and json.loads(_take(archive, _DESCRIPTION, MOST_DESCRIPTION_BYTES))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise CaptureError(f"{path} is not a vkscope capture")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise CaptureError(
            f"{path} is a capture of version {version}, and this vkscope reads up to version "
            f"{VERSION}: upgrade vkscope"
        )
    validation.require(version == VERSION, "it has no valid version")
    description = validation.parse(Description, document, "capture")
    validation.check(description)
    sizes = list(enumerate(each.size for each in description.resources))
    return Saved(
        description,
        validation.checked_code(bytes(_take(archive, _CODE, MOST_CODE_BYTES))),
        _sparse(archive, "push", description.push_size),
        tuple(_sparse(archive, f"inputs/{index}", size) for index, size in sizes),
        tuple(_sparse(archive, f"results/{index}", size) for index, size in sizes),
    )


def _take(archive: zipfile.ZipFile, name: str, most: int) -> bytearray:
    """In pieces, so that a member that lies about its size cannot take more memory than that."""
    try:
        member = archive.getinfo(name)
    except KeyError:
        raise DamageError(f"it has no {name}") from None
    size = member.file_size
    validation.require(size <= most, f"{name} has {size:,} bytes, and the limit is {most:,}")
    is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    validation.require(is_plain, f"{name} is neither stored nor deflated")
    content = bytearray()
    with archive.open(member) as file:
        while piece := file.read(_CHUNK):
            content += piece
    return content


def _sparse(archive: zipfile.ZipFile, name: str, size: int) -> Sparse:
    listed = _take(archive, f"{name}.spans", min(MOST_RUNS, size) * 2 * _EDGE.itemsize)
    validation.require(len(listed) % (2 * _EDGE.itemsize) == 0, f"{name}.spans is cut short")
    edges = np.frombuffer(listed, _EDGE).astype(np.int64)
    is_inside = bool(((edges >= 0) & (edges <= size)).all() and (np.diff(edges) > 0).all())
    validation.require(is_inside, f"{name}.spans are not in order within {size:,} bytes")
    spans = Spans.joining(edges[::2], edges[1::2])
    data = np.frombuffer(_take(archive, f"{name}.bytes", spans.size), np.uint8)
    validation.require(len(data) == spans.size, f"{name}.bytes is cut short")
    return Sparse(spans, data)
