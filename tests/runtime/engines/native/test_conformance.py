"""The conformance cases pass on the native engine, which compiles them all."""

import re
import sys

from tests import harness

GROUPS = ["compute.", "memory.", "spirv_assembly.", "subgroups."]


def test_every_shader_case_passes_and_every_pipeline_compiles():
    patterns = [word for group in GROUPS for word in ("-k", group)]
    command = sys.executable, "-m", "vkscope", "cts", "--engine", "native", "-v", *patterns
    child = harness.start(*command, VKSCOPE_VERBOSE=1)
    printed, _ = child.communicate()  # The runner has a timeout for each case.
    assert printed.endswith(" 0 failed, 0 skipped\n"), re.findall(r"FAIL .*", printed)
    native, total = map(int, re.search(r"(\d+) of (\d+) pipelines ran natively", printed).groups())
    assert native == total > 250
