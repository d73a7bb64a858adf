"""`vkscope info`. Like the tools, it reads the shader through the public interface alone."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import vkscope
from vkscope.running.refusal import RefusalError
from vkscope.runtime.base.messages import printable, say

FORMAT_VERSION = 1


@click.command()
@click.argument("shader", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
@click.option("--instructions", is_flag=True, help="Also list each instruction with its facts.")
@click.option("--entry-point", metavar="NAME", help="Default: the only one, or else main.")
@click.option(
    "--specialize",
    metavar="ID=VALUE",
    multiple=True,
    help="Set a specialisation constant, by number or name. Repeatable.",
)
@click.option("-D", "defines", metavar="NAME=VALUE", multiple=True, help="Define a GLSL macro.")
def info(
    shader: Path,
    as_json: bool,
    instructions: bool,
    entry_point: str | None,
    specialize: Sequence[str],
    defines: Sequence[str],
) -> None:
    """Describe a compute shader without running it.

    SHADER is a file of SPIR-V, SPIR-V assembly or GLSL.
    """
    try:
        loaded = vkscope.Kernel(
            shader,
            entry_point=entry_point,
            specialization=dict(map(_constant, specialize)),
            defines={name: text or 1 for name, _, text in (x.partition("=") for x in defines)},
            plugins=(),
        ).shader
    except vkscope.CompileError as error:
        for line in str(error).splitlines():
            say(line)
        raise SystemExit(2) from None
    if as_json:
        click.echo(json.dumps(_record(loaded), indent=2))
        return
    for line in (*_summary(loaded), *(_listing(loaded) if instructions else ())):
        click.echo(printable(line))


def _constant(text: str) -> tuple[int | str, object]:
    key, _, value = text.partition("=")
    try:
        return int(key) if key.isdecimal() else key, json.loads(value)
    except ValueError:
        raise RefusalError(f"--specialize needs ID=NUMBER, true or false, not {text!r}") from None


def _symbols(shader: vkscope.Shader) -> list[vkscope.Symbol]:
    order = list(vkscope.Segment).index
    return sorted(shader.symbols.values(), key=lambda x: (order(x.segment), x.binding, x.address))


def _record(shader: vkscope.Shader) -> dict[str, Any]:
    return {
        "format": "vkscope-info",
        "version": FORMAT_VERSION,
        "entry_point": shader.entry_point,
        "local_size": shader.local_size,
        **asdict(shader.statistics),
        "symbols": [
            {"id": x.id, "name": x.name, "segment": x.segment, "type": str(x.type)}
            | {"size": x.type.size, "address": x.address, "binding": x.binding}
            for x in _symbols(shader)
        ],
        "instructions": [
            {"function": x.function.name, "block": x.block.label, "name": x.name}
            | {"disassembly": x.disassembly, "category": x.category, "segment": x.segment}
            | {"atomic_operation": x.atomic_operation, "is_coherent": x.is_coherent}
            | {"float_width": x.float_width, "sources": x.sources, "destinations": x.destinations}
            | {"location": x.location and asdict(x.location), "source_text": x.source_text}
            | {"reconverges_at": x.reconverges_at and x.reconverges_at.label}
            for x in shader.instructions
        ],
    }


def _summary(shader: vkscope.Shader) -> Iterator[str]:
    statistics = shader.statistics
    live = [f"{count} x {bits}-bit" for bits, count in statistics.peak_live_values.items()]
    categories = Counter(each.category for each in shader.instructions)
    mix = ", ".join(f"{count} {category}" for category, count in categories.most_common())
    yield from _table(
        [
            ("entry point", shader.entry_point),
            ("workgroup size", " x ".join(map(str, shader.local_size))),
            ("shared", f"{statistics.shared_size} bytes"),
            ("private", f"{statistics.private_size} bytes"),
            ("push constants", f"{statistics.push_constant_size} bytes"),
            ("read-only", f"{statistics.read_only_size} bytes"),
            ("peak live values", ", ".join(live) or "none"),
            ("instructions", f"{len(shader.instructions)}: {mix}"),
        ]
    )
    yield ""
    rows = [("segment", "address", "bytes", "symbol", "type")]
    for each in _symbols(shader):
        where = "set {} binding {}".format(*each.binding) if each.binding else str(each.address)
        members = each.type.members
        is_open = bool(members) and members[-1].type.kind == "array" and not members[-1].type.length
        rows.append(
            (
                each.segment,
                where,
                f"{each.type.size}{'+' if is_open else ''}",
                each.name,
                str(each.type),
            )
        )
    yield from _table(rows)


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _listing(shader: vkscope.Shader) -> Iterator[str]:
    location = None
    for function in shader.functions:
        yield from ("", f"function {function.name}")
        for each in function.instructions:
            if each.index == 0:
                yield f"  %{each.block.label}:"
            if each.location and each.location != location:
                yield f"    ; {each.location}  {(each.source_text or '').strip()}".rstrip()
            location = each.location
            facts = (
                each.category is not vkscope.Category.OTHER and each.category,
                each.segment,
                each.is_coherent and "coherent",
                each.float_width and f"float{each.float_width}",
                each.reconverges_at and f"reconverges at %{each.reconverges_at.label}",
            )
            notes = ", ".join(str(fact) for fact in facts if fact)
            yield f"    {each.disassembly:<56}  {notes}".rstrip()
