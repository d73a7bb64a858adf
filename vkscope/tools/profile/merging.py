"""From what the processes left in a run's folder to a profile, in the documented format."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import vkscope
from vkscope.running.records import RecordReader, read_counters
from vkscope.tools.profile.plugin import SUFFIX

FORMAT = {"format": "vkscope-profile", "version": 1}
_LAUNCHES = ("dispatches", "workgroups", "invocations")

Record = dict[str, Any]


def merge(folder: Path, command: Sequence[str], status: int) -> Record:
    """Pipelines that differ in nothing but their number are one kernel."""
    counters_in = cache(read_counters)
    alike = defaultdict(list)
    for shader in chain(*RecordReader(folder, SUFFIX).unread().values()):
        file, first = shader["counters"]
        shader["counters"] = counters_in(file)[first:]
        alike[json.dumps(shader["identity"])].append(shader)
    kernels = [_kernel(shaders) for shaders in alike.values()]
    kernels.sort(key=lambda each: (-each["counts"].get("executed", 0), each["pipelines"]))
    return FORMAT | {
        "command": list(command),
        "status": status,
        "model": {
            "sector_bytes": vkscope.SECTOR_BYTES,
            "banks": vkscope.BANKS,
            "bank_bytes": vkscope.BANK_BYTES,
        },
        "counts": total(kernels),
        "kernels": kernels,
    }


def total(records: Iterable[Record]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for record in records:
        counts.update(record["counts"])
    return dict(sorted(counts.items()))


def _grouped(instructions: Sequence[Record], *keys: str) -> list[Record]:
    """The totals of those that have these keys and agree on them, hottest first."""
    groups = defaultdict(list)
    for each in instructions:
        if each[keys[-1]] and each["counts"]:
            groups[tuple(each[key] for key in keys)].append(each)
    records = [dict(zip(keys, x, strict=True)) | {"counts": total(groups[x])} for x in groups]
    return sorted(records, key=lambda each: -each["counts"].get("executed", 0))


def _in_helper(call: Record, length: int) -> Record:
    """The share that a call's line has of a function which the compiler made up."""
    counts = {x: call["counts"].get(x, 0) * length for x in ("executed", "issued")}
    return call | {"counts": {name: count for name, count in counts.items() if count}}


def _kernel(shaders: Sequence[Record]) -> Record:
    def counted(counter: int) -> int:
        return sum(each["counters"][counter] for each in shaders)

    first = shaders[0]
    instructions = first["instructions"]
    for each in instructions:
        counts = {name: counted(at) * factor for name, (at, factor) in each["counts"].items()}
        each["counts"] = {name: count for name, count in sorted(counts.items()) if count}
    helped = [_in_helper(each, each.pop("helper_length")) for each in instructions]
    return {
        **first["identity"],
        "pipelines": sorted({each["pipeline"] for each in shaders}),
        **{name: counted(first["launches"] + n) for n, name in enumerate(_LAUNCHES)},
        "counts": total(instructions),
        "opcodes": _grouped(instructions, "opcode"),
        "lines": _grouped([*instructions, *helped], "file", "line"),
        "instructions": instructions,
        "sources": first["sources"],
    }
