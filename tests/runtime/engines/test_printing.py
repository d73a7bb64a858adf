"""debugPrintfEXT. The expected text is what C's printf gives."""

import pytest

from tests.runtime.shaders import WAYS, dispatch, every_way, glsl
from vkscope.runtime.base.errors import TimedOutError
from vkscope.runtime.base.settings import Engine, Settings


def printed(capfd, body, size=1, **options):
    code = glsl(f"""
        #extension GL_EXT_debug_printf : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = {size}) in;
        void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}""")
    dispatch(code, **options)
    stdout, stderr = capfd.readouterr()
    assert stdout == ""
    return [line.removeprefix("vkscope: printf: ") for line in stderr.splitlines()]


@every_way
def test_only_active_invocations_print(capfd, settings):
    body = 'if (i % 3u == 1u) debugPrintfEXT("at %u", i);'
    assert printed(capfd, body, 4, groups=2, settings=settings) == ["at 1", "at 4", "at 7"]


CONVERSIONS = [
    ('"%d %i %u %x %04X %o", -1, -2, -1, 255, 255, 8', ["-1 -2 4294967295 ff 00FF 10"]),
    ('"%f %.2e %g %6.1f|", 1.5, 1234.0, 0.25, -2.0', ["1.500000 1.23e+03 0.25   -2.0|"]),
    ('"%a %A %a %#o", 1.5, 1.0, 0.0, 8', ["0x1.8p+0 0X1P+0 0x0p+0 010"]),
    ('"%v3u and %1.1v2f", uvec3(1, 2, 3), vec2(0.5, 2)', ["1, 2, 3 and 0.5, 2.0"]),
    ('"%lu %ul %lx", 1ul << 40, 1ul << 40, 1ul << 40', [f"{2**40} {2**40} 10000000000"]),
    ('"%d %f %u", int8_t(-3), float16_t(0.5), true', ["-3 0.500000 1"]),
    ('"100%% {0} %u %u", 1', ["100% {0} 1 %u"]),
    (r'"two\nlines\n"', ["two", "lines"]),
    (r'"\x1b[31m"', [r"\x1b[31m"]),
]


@pytest.mark.parametrize(("arguments", "lines"), CONVERSIONS)
def test_conversions(capfd, arguments, lines):
    assert printed(capfd, f"debugPrintfEXT({arguments});") == lines


def test_a_shader_that_prints_for_ever_still_times_out(capfd):
    with pytest.raises(TimedOutError):
        body = 'while (i < 64u) debugPrintfEXT("again");'
        printed(capfd, body, 64, settings=Settings(engine=Engine.NATIVE, timeout=0.05))
    assert capfd.readouterr().err.count("again") < 1_000_000


def test_native_code_prints_the_same_text(capfd):
    body = "".join(f"debugPrintfEXT({arguments});" for arguments, _ in CONVERSIONS)
    expected = [line for _, lines in CONVERSIONS for line in lines]
    assert printed(capfd, body, settings=WAYS["native-optimised"]) == expected


@pytest.mark.parametrize("engine", [Engine.NATIVE, Engine.AUTO])
def test_each_message_comes_once_though_pages_fill_and_engines_change(capfd, engine):
    body = 'debugPrintfEXT("%u", i);'
    lines = printed(capfd, body, 64, groups=150, settings=Settings(engine=engine, cache=None))
    assert lines == list(map(str, range(64 * 150)))
