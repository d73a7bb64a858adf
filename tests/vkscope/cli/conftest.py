import sys
from pathlib import Path

import pytest

from tests import harness


@pytest.fixture
def transfer_host():
    return harness.build_c(Path(__file__).with_name("transfer_host.c"))


@pytest.fixture
def cli(tmp_path):
    """Runs `vkscope` in an empty folder, in an environment that names another driver."""

    def run(*arguments, launch=harness.run, **options):
        command = (sys.executable, "-P", "-m", "vkscope", *arguments)
        return launch(*command, driver=harness.lavapipe_manifest(), cwd=tmp_path, **options)

    return run
