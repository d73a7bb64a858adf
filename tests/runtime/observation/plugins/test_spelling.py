"""A method that was meant as a callback is never ignored."""

import sys

import pytest

import vkscope
from tests import harness

EMPTY = "void main() {}"


def kernel_with(plugin_class):
    return vkscope.Kernel(harness.compile_glsl(EMPTY), plugins=[plugin_class()])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("memory_stored", "memory_store"),
        ("memoryStore", "memory_store"),
        ("on_memory_load", "memory_load"),
        ("memory_write", "memory_store"),
        ("dispatch_end", "dispatch_complete"),
        ("begin_dispatch", "dispatch_begin"),
        ("instruction_execute", "instruction_executed"),
        ("instrument_shader", "instrument"),
        ("Close", "close"),
    ],
)
def test_a_near_miss_is_refused_with_the_right_spelling(written, meant):
    base = type("Base", (vkscope.Plugin,), {written: lambda self, *arguments: None})
    with pytest.raises(vkscope.InvalidUsageError, match=f"Mine has {written}, .* spelt {meant}\\."):
        kernel_with(type("Mine", (base,), {}))


def test_a_callback_that_would_only_make_a_coroutine_is_refused():
    class Mine(vkscope.Plugin):
        async def dispatch_begin(self, dispatch): ...

    with pytest.raises(vkscope.InvalidUsageError, match="would never run"):
        kernel_with(Mine)


def test_a_plugins_own_methods_and_data_may_have_such_names():
    seen = []

    class Mine(vkscope.Plugin):
        memory_stores = 0

        def dispatch_begin(self, dispatch):
            self.batch_completed(dispatch)

        def batch_completed(self, dispatch):
            seen.append(dispatch)

        def memory_loads(self): ...
        def memory_size(self, memory): ...
        def _memory_stored(self, memory): ...

    kernel_with(Mine).dispatch()
    assert len(seen) == 1


def test_a_run_with_a_near_miss_fails(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(
        "import vkscope\nclass Mine(vkscope.Plugin):\n    def memory_stored(self, *_): ...\n"
    )
    program = harness.dispatch_command(harness.compile_glsl(EMPTY), tmp_path / "out")
    command = sys.executable, "-m", "vkscope", "run", "--plugin", plugin, "--", *program
    done = harness.run(*command, check=False)
    assert done.returncode != 0
    assert "the callback is spelt memory_store." in done.stderr
