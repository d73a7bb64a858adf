import json
import signal
from pathlib import Path

from vkscope.cli.trace import Recording


def read(path):
    header, *events = map(json.loads, path.read_text().splitlines())
    return header, events


# Written from transfer_host.c and the documented format. It must never be changed.
HEADER, EVENTS = read(Path(__file__).with_name("trace-version-1.jsonl"))


def comparable(events):
    return [
        event | {"time": type(event["time"]), "process": type(event["process"])} for event in events
    ]


def test_a_trace_is_in_version_1_of_the_format(cli, tmp_path, transfer_host):
    cli("trace", "--output", "trace.jsonl", "--", transfer_host)
    header, events = read(tmp_path / "trace.jsonl")
    covered = {"processes": 1, "dispatches": 0, "draws": 0, "transfers": 1}
    added = {"coverage": covered, "incomplete": []}
    assert header == HEADER | {"command": [str(transfer_host)]} | added
    assert comparable(events) == comparable(EVENTS)


def test_processes_are_merged_in_order_and_a_crash_loses_nothing(cli, tmp_path, transfer_host):
    script = f"ulimit -c 0; {transfer_host} & {transfer_host}; wait; exec {transfer_host} crash"
    done = cli("trace", "-o", "trace.jsonl", "sh", "-c", script, check=False)
    assert done.returncode == -signal.SIGABRT
    _, events = read(tmp_path / "trace.jsonl")
    assert events == sorted(events, key=lambda event: event["time"])
    by_process = {}
    for event in events:
        by_process.setdefault(event["process"], []).append(event)
    expected = [EVENTS, EVENTS, EVENTS[:7]]
    assert list(map(comparable, by_process.values())) == list(map(comparable, expected))


def test_without_a_file_events_are_lines_on_stderr(cli, transfer_host):
    done = cli("trace", transfer_host)
    lines = [line.split("] ")[1] for line in done.stderr.splitlines() if "vkscope:" not in line]
    assert [line.split()[0] for line in lines] == [event["event"] for event in EVENTS]
    assert lines[1].endswith("memory 1, 8 bytes at offset 16, by pointer: 01000000 02000000")
    assert done.stdout == ""


def test_an_unwritable_output_is_refused_before_the_program_runs(cli):
    done = cli("trace", "-o", "absent/trace.jsonl", "echo", "ran", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot write absent/trace.jsonl" in done.stderr


def test_a_mistyped_program_leaves_an_earlier_trace_alone(cli, tmp_path):
    (tmp_path / "trace.jsonl").write_text(earlier := json.dumps(HEADER))
    assert cli("trace", "-o", "trace.jsonl", "./absent", check=False).returncode == 127
    assert (tmp_path / "trace.jsonl").read_text() == earlier


def test_a_growing_recording_gives_each_whole_line_once(tmp_path):
    recording = Recording(tmp_path)

    def take(limit=None):
        return [event["number"] for event in recording.new_events(limit)]

    def line(number):
        return json.dumps({"time": number, "number": number}) + "\n"

    (tmp_path / "a.trace").write_text(line(1) + line(3) + line(5)[:9])
    (tmp_path / "b.trace").write_text(line(2) + line(4))
    assert [take(1), take(2), take()] == [[1], [2, 3], [4]]
    (tmp_path / "a.trace").write_text(line(1) + line(3) + line(5))
    assert take() == [5]
