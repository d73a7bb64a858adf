import dataclasses

import pytest

from vkscope.runtime.base.errors import InitializationError
from vkscope.runtime.base.settings import OPTIONS, DeviceType, Engine, Settings


def test_every_setting_has_an_option():
    fields = [each.name for each in dataclasses.fields(Settings) if each.name != "given"]
    assert [each.name for each in OPTIONS] == fields


def test_empty_variables_leave_the_defaults():
    assert Settings.from_environment({each.variable: "" for each in OPTIONS}) == Settings()


@pytest.mark.parametrize(
    ("variable", "text", "expected"),
    [
        ("PLUGINS", "a.py::b.c", ("a.py", "b.c")),
        ("SUBGROUP_SIZE", " 128", 128),
        ("TIMEOUT", "0.5", 0.5),
        ("TIMEOUT", "0", None),
        ("ENGINE", "interpreter", Engine.INTERPRETER),
        ("DEVICE_TYPE", "CPU", DeviceType.CPU),
        ("OPTIMIZE", "0", False),
        ("PAGE_TRACKING", "off", False),
        ("VERBOSE", "True", True),
    ],
)
def test_a_variable_sets_its_field(variable, text, expected):
    settings = Settings.from_environment({f"VKSCOPE_{variable}": text})
    assert getattr(settings, variable.lower()) == expected


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        *(("SUBGROUP_SIZE", text) for text in ("2", "48", "256", "many")),
        *(("TIMEOUT", text) for text in ("-1", "nan", "inf", "5s")),
        ("ENGINE", "gpu"),
        ("OPTIMIZE", "2"),
    ],
)
def test_a_bad_value_is_refused_by_name(variable, text):
    with pytest.raises(InitializationError, match=f"^VKSCOPE_{variable} must be .*, not '{text}'$"):
        Settings.from_environment({f"VKSCOPE_{variable}": text})
