"""WGSL, Slang and HLSL in every tool, each through its real compiler."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import vkscope
from tests import harness
from tests.vkscope.languages.hosts import values
from vkscope.tools.check.checker import Checker

HERE = Path(__file__).parent
SUFFIXES = ("wgsl", "slang", "hlsl")
WGSL, SYNC = "workgroupBarrier();", "GroupMemoryBarrierWithGroupSync();"
BOUNDS, RACE, UNSET = "out-of-bounds", "data-race", "uninitialized"
DIVERGENCE, UNDEFINED = "barrier-divergence", "undefined-result"

# What is replaced, with what, the kind of finding, a text on a line that it names, and its words.
BUGS = {
    "scan.wgsl": [
        (f"{WGSL} // before", "//", RACE, "tile[l] += left", "workgroupBarrier()"),
        ("l >= step)", "true)", BOUNDS, "let left", "read of shared tile:"),
        ("src[i], i <", "src[i + 1u], i <", BOUNDS, "let first", "arrayLength()"),
        ("if i < arrayLength(&dst) {", "{", BOUNDS, "dst[i] =", "write of dst[250]"),
        ("let count = l + 1u", "let count = l", UNDEFINED, "sum /= count", "division by zero"),
        ("tile[l] = first;", "if l > 0u { tile[l] = first; }", UNSET, "var<workgroup>", "zeros"),
    ],
    "sort.wgsl": [
        ("l < 4u {", "l <= 4u {", BOUNDS, "atomicStore", "index 4 is outside its 4 elements"),
        (f"{WGSL} // once all have moved", "", RACE, "key = keys[l]", "workgroupBarrier()"),
        ("key >> shift", "key >> (shift * 8u)", UNDEFINED, "key >> ", "shift"),
        ("l < 4u {", "l == 1u {", UNSET, "var<workgroup> counts", "counts"),
    ],
    "matmul.wgsl": [
        ("k < TILE", "k <= TILE", BOUNDS, "sum +=", "its value reaches a buffer"),
        ("right[l.y][l.x] =", "right[l.y][l.x + 1u] =", BOUNDS, "right[l.y]", "guard"),
        (f"{WGSL} // before", "//", RACE, "sum +=", "workgroupBarrier()"),
        (f"{WGSL} // before", f"if l.x < 4u {{ {WGSL} }} //", DIVERGENCE, "l.x < 4u", "only 32"),
    ],
    "scan.slang": [
        (f"{SYNC} // before", "//", RACE, "tile[l] += left", "GroupMemoryBarrierWithGroupSync()"),
        ("l >= step ? tile[l - step] : 0", "tile[l - step]", BOUNDS, "uint left", "index -1"),
        ("if (i < dst.getCount()) ", "", BOUNDS, "dst[i] =", "write of dst[250]"),
        ("l + 1);", "l);", UNDEFINED, "total / count", "division by zero"),
        ("tile[l] = first;", "if (l > 0) tile[l] = first;", UNSET, "groupshared", "tile"),
    ],
    "sort.slang": [
        ("l < 4)", "l <= 4)", BOUNDS, "counts[l] = 0", "index 4 is outside its 4 elements"),
        (f"{SYNC} // once all have moved", "", RACE, "key = keys[l]", "GroupMemoryBarrier"),
        ("key >> shift", "key >> shift * 8", UNDEFINED, "key >> ", "shift"),
        ("l < 4)", "l == 1)", UNSET, "groupshared uint counts", "counts"),
    ],
    "matmul.slang": [
        ("k < TILE", "k <= TILE", BOUNDS, "sum +=", "index 8"),
        ("left[l.y][l.x] =", "if (l.x < 7) left[l.y][l.x] =", UNSET, "sum +=", "shared left"),
        (f"{SYNC} // once", "//", RACE, "sum +=", "GroupMemoryBarrier"),
        (f"{SYNC} // before", f"if (l.x < 4) {SYNC} //", DIVERGENCE, "l.x < 4", "only 32"),
    ],
    "scan.hlsl": [
        (f"{SYNC} // before", "//", RACE, "tile[l] += left", "GroupMemoryBarrierWithGroupSync()"),
        ("if (i < count) dst", "dst", BOUNDS, "dst[i] =", "GetDimensions()"),
        ("/ (l + 1)", "/ l", UNDEFINED, "dst[i] =", "division by zero"),
    ],
}  # fmt: skip


def expected(name):
    src = values(name)
    if "scan" in name:
        rows = np.pad(src, (0, 6)).reshape(4, 64).cumsum(axis=1) // np.arange(1, 65, dtype="u4")
        return rows.ravel()[:250]
    if "sort" in name:
        return np.sort(src.reshape(4, 64)).ravel()
    return (src.reshape(16, 16) @ src.reshape(16, 16)).ravel()


@pytest.fixture
def tool(tmp_path):
    """Runs a tool on copies of the shaders."""
    for name in BUGS:
        shutil.copy(HERE / name, tmp_path)

    def run(*options, files):
        host = (sys.executable, HERE / "hosts.py", *files)
        command = (sys.executable, "-P", "-m", "vkscope", *options, "--", *host)
        return harness.run(*command, cwd=tmp_path, check=False, VKSCOPE_ENGINE="interpreter")

    return run


def named(suffix):
    return [name for name in BUGS if name.endswith(suffix)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_planted_bug_is_found_at_its_line_and_the_correct_shaders_are_silent(
    tool, tmp_path, suffix
):
    planted = {}
    for name in named(suffix):
        for number, (old, new, *wanted) in enumerate(BUGS[name]):
            text, file = (HERE / name).read_text(), f"bug{number}_{name}"
            assert text.count(old) == 1
            (tmp_path / file).write_text(text.replace(old, new))
            planted[file] = wanted
    done = tool("check", "--json", "found.json", files=[*named(suffix), *planted])
    report = json.loads((tmp_path / "found.json").read_text())
    assert report["coverage"]["dispatches"] == len(planted) + len(named(suffix)), done.stderr
    found = {}
    for finding in report["findings"]:
        (file,) = {Path(x["file"]).name for x in finding["locations"] if x["file"]}
        found.setdefault(file, []).append(finding)
    assert found.keys() == planted.keys()
    for file, (kind, text, words) in planted.items():
        lines = (tmp_path / file).read_text().splitlines()
        assert any(
            each["kind"] == kind
            and any(x["line"] and text in lines[x["line"] - 1] for x in each["locations"])
            and words in f"{each['message']} {each['advice']}"
            for each in found[file]
        ), found[file]
    for name in named(suffix):
        assert np.array_equal(np.fromfile(tmp_path / f"{name}.out", np.uint32), expected(name))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_profile_has_a_line_for_every_instruction(tool, tmp_path, suffix):
    tool("profile", "--json", "counts.json", "--html", "page.html", files=named(suffix))
    kernels = json.loads((tmp_path / "counts.json").read_text())["kernels"]
    assert len(kernels) == len(named(suffix))
    for kernel in kernels:
        assert sum(x["counts"]["executed"] for x in kernel["lines"]) == kernel["counts"]["executed"]
        (source,) = {x["file"] for x in kernel["lines"]}
        texts = kernel["sources"][source].split("\n")
        assert not any(texts[x["line"] - 1].startswith("//") for x in kernel["lines"])


@pytest.mark.parametrize(("suffix", "switch"), [("wgsl", '["Debug"]'), ("slang", '"debug_info"')])
def test_without_lines_a_finding_names_the_switch(tool, tmp_path, suffix, switch):
    old, new, *_ = BUGS[f"matmul.{suffix}"][0]
    (path := tmp_path / f"matmul.{suffix}").write_text(path.read_text().replace(old, new))
    done = tool("check", files=["--plain", path])
    assert "out-of-bounds read" in done.stderr and switch in done.stderr


def test_on_a_device_without_robust_buffers_the_guards_of_buffers_are_seen_through(tool, tmp_path):
    old, new, *_ = BUGS["scan.wgsl"][3]
    (tmp_path / "bug_scan.wgsl").write_text((HERE / "scan.wgsl").read_text().replace(old, new))
    limits = {"VkPhysicalDeviceProperties": {"limits": {"maxPerStageDescriptorStorageBuffers": 16}}}
    profile = {
        "profiles": {"VP_TEST": {"api-version": "1.3.0", "capabilities": ["device"]}},
        "capabilities": {"device": {"properties": limits}},
    }
    (tmp_path / "device.json").write_text(json.dumps(profile))
    done = tool("check", "--device-profile", "device.json", files=["scan.wgsl", "bug_scan.wgsl"])
    assert "index 250 is outside its 250 elements" in done.stderr
    assert "vkscope: 1 finding\n" in done.stderr


def debugged(tool, tmp_path, name, *commands):
    (tmp_path / "script").write_text("\n".join(commands))
    answers = tool("debug", "-x", "script", files=[name]).stderr.split("(vkscope) ")[1:]
    return [[" ".join(line.split()) for line in each.splitlines()[1:]] for each in answers]


def test_wgsl_has_its_lets_its_arrays_and_its_lines_in_the_debugger(tool, tmp_path):
    commands = [
        "tb 13 invocation 67 if step == 32",
        "r",
        *"nnnnnnn",
        "info locals",
        "p src[5] + 1u",
    ]
    _, _, *steps, local, element = debugged(tool, tmp_path, "scan.wgsl", *commands)
    assert [int(each[0].split()[0]) for each in steps] == [14, 15, 11, 17, 19, 20, 21]
    src = values("scan")
    total = src[64:68].sum()
    names = {"i": 67, "first": src[67], "sum": total // 4, "total": total, "count": 4}
    assert local == [f"{name} = {value}" for name, value in names.items()]
    assert element[0] == f"src[5] + 1u = {src[5] + 1}"


@pytest.mark.parametrize(("name", "line"), [("scan.slang", 21), ("scan.hlsl", 20)])
def test_slang_and_hlsl_have_their_names_in_the_debugger(tool, tmp_path, name, line):
    commands = [f"tb {line} invocation 67", "r", "p uint2(i, g.x + l)", "p src[i] == first", "next"]
    *_, ids, element, step = debugged(tool, tmp_path, name, *commands)
    assert (ids, element) == (["uint2(i, g.x + l) = {67, 70}"], ["src[i] == first = true"])
    assert not step[0].startswith("5 ")  # in the call that Slang has inlined


def test_a_kernel_keeps_the_bindings_of_wgsl_and_sees_through_its_guards_natively(monkeypatch):
    monkeypatch.setenv("VKSCOPE_ENGINE", "native")
    text = (HERE / "scan.wgsl").read_text().replace("tile[l] = first", "tile[l + SKEW] = first")
    dst, checker = values("scan"), Checker()
    options = {"specialization": {"SKEW": 1}, "plugins": [checker]}
    with vkscope.Kernel(f"override SKEW = 0u;\n{text}", **options) as kernel:
        kernel.dispatch(bindings={0: values("scan"), 2: dst}, groups=4)
    (finding,) = checker.findings
    assert (finding.kind, finding.locations[0].line, finding.count) == (BOUNDS, 11, 4)


def test_a_kernel_reads_slang_with_its_neighbours_as_an_editor_may_save_them(tmp_path):
    (tmp_path / "steps.slang").write_text("public uint stepped(uint x) { return x + 1; }")
    source = """import steps;
        RWStructuredBuffer<uint> data;
        [numthreads(4, 1, 1)]
        void add(uint i: SV_DispatchThreadID) { data[i] = stepped(i * BY); }"""
    (path := tmp_path / "ADD.SLANG").write_text(source, "utf-8-sig", newline="\r\n")
    kernel = vkscope.Kernel(path, defines={"BY": 3})
    kernel.dispatch(data=(data := np.zeros(4, np.uint32)))
    assert data.tolist() == [1, 4, 7, 10]
    assert str(path) in kernel.shader.sources


@pytest.mark.parametrize(
    "source",
    [
        "@compute @workgroup_size(1)\nfn main() { let a = misspelt; }",
        '[shader("compute")] [numthreads(1, 1, 1)]\nvoid main() { uint a = misspelt; }',
        "[numthreads(1, 1, 1)]\nvoid main() { uint a = misspelt; }",
    ],
)
def test_a_kernel_passes_on_what_the_compiler_says(source):
    with pytest.raises(vkscope.CompileError, match=r"(?s)cannot compile kernel\.\w+:.*misspelt"):
        vkscope.Kernel(source)
