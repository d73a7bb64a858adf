import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.harness")

# The same examples on every run, and no deadline: a busy machine must not fail a test.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ["VKSCOPE_VERIFY_IR"] = "1"  # as `harness.environment` does for children
