"""`vkscope info`."""

import json

import pytest
from click.testing import CliRunner

from vkscope.cli import main

SHADER = """#version 450
layout(local_size_x_id = 0) in;
layout(binding = 2) buffer Values { float values[]; };
shared float tile[16];
void main() {
    values[1] = tile[0] * FACTOR; // \x1b[31m
}
"""


@pytest.fixture
def info(tmp_path):
    (tmp_path / "scale.comp").write_text(SHADER)
    return lambda *flags: CliRunner().invoke(main, ["info", str(tmp_path / "scale.comp"), *flags])


def test_the_text_has_sizes_symbols_and_source_as_text(info):
    printed = info("-DFACTOR=2", "--specialize", "0=16", "--instructions").output
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert lines[:12] == [
        "entry point main",
        "workgroup size 16 x 1 x 1",
        "shared 64 bytes",
        "private 0 bytes",
        "push constants 0 bytes",
        "read-only 0 bytes",
        "peak live values 1 x 32-bit",
        "instructions 6: 2 other, 1 load, 1 arithmetic, 1 store, 1 call",
        "",
        "segment address bytes symbol type",
        "storage set 0 binding 2 0+ Values Values",
        "shared 0 64 tile float32[16]",
    ]
    assert r"; scale.comp:6 values[1] = tile[0] * FACTOR; // \x1b[31m" in lines


def test_the_json_has_a_version_and_every_fact(info):
    record = json.loads(info("-DFACTOR=2", "--json").output)
    assert (record["format"], record["version"], record["shared_size"]) == ("vkscope-info", 1, 64)
    assert record["peak_live_values"] == {"32": 1}
    assert [(x["name"], x["binding"]) for x in record["symbols"]] == [
        ("Values", [0, 2]),
        ("tile", None),
    ]
    load, multiply = record["instructions"][1:3]
    assert (load["category"], load["segment"], load["float_width"]) == ("load", "shared", 32)
    assert multiply["location"] == {"file": "scale.comp", "line": 6}
    assert multiply["sources"][:1] == load["destinations"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "scale.comp:6: 'FACTOR' : undeclared identifier"),
        (("-DFACTOR", "--specialize", "0"), "--specialize needs ID=NUMBER"),
        (("-DFACTOR", "--specialize", "0=4096"), "the limit of 1024 invocations"),
    ],
)
def test_a_shader_that_cannot_be_described_ends_with_2(info, capfd, flags, message):
    assert info(*flags).exit_code == 2
    assert message in capfd.readouterr().err
