"""Seeded GLSL shaders with nested, divergent control flow, and one right answer.

Values are unsigned integers, loops are counted, indices are masked, and no expression has a side
effect, so nothing is undefined. A condition depends on the workgroup, on the local index, on both
or on neither, since the engine keeps those in different shapes. Barriers and subgroup operations
stand only where the whole workgroup arrives, or one `if` below that.
"""

import math
import random
from dataclasses import dataclass, replace

RESULTS = 4  # words that each invocation owns
TOTALS = 16  # words that all of them update atomically, before those

_SIZES = [(1, 1, 1), (2, 1, 1), (7, 1, 1), (8, 1, 1), (16, 1, 1), (64, 1, 1), (4, 3, 2), (96, 1, 1)]
_COUNTS = [(1, 1, 1), (2, 1, 1), (5, 1, 1), (3, 2, 2), (19, 1, 1), (20, 3, 1)]
_MANY_INVOCATIONS = 70_000  # several batches

_PRELUDE = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;
const uint WIDTH = gl_WorkGroupSize.x * gl_WorkGroupSize.y * gl_WorkGroupSize.z;
const uint TABLE[4] = uint[](3u, 141u, 59u, 2653u);
layout(binding = 0) buffer Results {{ uint totals[{}]; uint results[]; }};
shared uint tile[WIDTH];
shared uint tally;
uint group, lane, own, trace;
bool noted(uint value) {{ trace = trace * 31u + value; return (value & 2u) == 0u; }}
"""
_LOCALS = "uint c = lane, d = group, list[4] = uint[](a, b, 5u, lane); uvec2 pair = uvec2(b, 1u);"
_DIGEST = "a + 3u * b + 5u * c + 7u * d + (list[0] ^ list[1]) + list[2] * list[3] + pair.x - pair.y"


@dataclass(frozen=True)
class Shader:
    source: str
    groups: tuple[int, int, int]
    words: int


@dataclass(frozen=True)
class _Place:
    """What a statement may do where it stands."""

    depth: int
    leave: str | None = None  # the statement that returns
    jumps: tuple[str, ...] = ()
    counters: tuple[str, ...] = ()
    together: bool = False  # the whole workgroup is here


def generate(seed):
    return _Generator(seed).shader()


class _Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._pick = self._random.choice
        self._size, self._groups = self._pick(_SIZES), self._pick(_COUNTS)
        self._is_large = seed % 8 == 7
        if self._is_large:
            self._groups = (_MANY_INVOCATIONS // math.prod(self._size) // 3, 3, 1)
        self._functions = []
        self._loops = 0

    def shader(self):
        text = _PRELUDE.format(*self._size, TOTALS)
        for name in ("first", "second"):
            body = self._block(_Place(2, f"return {_DIGEST};"))
            text += f"uint {name}(uint a, inout uint b) {{\n{_LOCALS}\n{body}return {_DIGEST};}}\n"
            self._functions.append(name)
        finish = f"results[own] = {_DIGEST}; results[own + 1u] = trace;"
        text += f"""void main() {{
            uvec3 id = gl_WorkGroupID, count = gl_NumWorkGroups;
            group = id.x + count.x * (id.y + count.y * id.z);
            lane = gl_LocalInvocationIndex;
            own = (group * WIDTH + lane) * {RESULTS}u;
            trace = 0u;
            uint a = gl_GlobalInvocationID.x * 2654435761u + gl_LocalInvocationID.y, b = 9u;
            {_LOCALS}
            {self._block(_Place(3, together=True), 3)}
            {self._block(_Place(3, f"{{ {finish} return; }}"), 2)}
            {finish}
        }}"""
        invocations = math.prod(self._size) * math.prod(self._groups)
        return Shader(text, self._groups, TOTALS + RESULTS * invocations)

    def _number(self, end=8):
        return f"{self._random.randrange(end)}u"

    def _value(self, place, depth=2):
        if not depth or self._random.random() < 0.25:
            leaves = ["a", "b", "c", "d", "lane", "group", "pair.y", self._number(1000)]
            return self._pick([*leaves, *place.counters])
        x, y = self._value(place, depth - 1), self._value(place, depth - 1)
        return self._pick(
            [
                f"({x} {self._pick('+-*^|&')} {y})",
                f"({x} {self._pick('+-*^')} {y})",
                f"({x} {self._pick('/%')} ({y} % 13u + 1u))",
                f"({x} {self._pick(['<<', '>>'])} ({y} & 31u))",
                f"{self._pick(['min', 'max'])}({x}, {y})",
                f"uint(int({x}) >> 3)",
                f"({x} < {y} ? {y} : d)",
                f"{self._pick(['list', 'TABLE'])}[{x} & 3u]",
                f"pair[{x} & 1u]",
            ]
        )

    def _selector(self, place, together=False):
        """A value of one of the shapes."""
        shapes = ["group", "(group >> 1)", "gl_NumWorkGroups.x"]
        if not together:
            shapes += ["lane", "(lane >> 1)", "(lane + group)", "own", self._value(place)]
        return f"({self._pick(shapes)} + {self._pick([self._number(), *place.counters])})"

    def _condition(self, place, together=False):
        x = self._selector(place, together)
        tests = [f"{x} % {self._pick('235')}u {self._pick(['==', '!='])} 0u", f"{x} < 7u"]
        test = self._pick([*tests, tests[0], f"{x} {self._pick(['==', '!='])} {self._number()}"])
        if together or self._random.random() < 0.7:
            return test
        other = self._pick([self._condition(place), f"noted({self._value(place)})"])
        return f"({test}) {self._pick(['&&', '||'])} ({other})"

    def _block(self, place, fewest=1):
        kinds = [self._assignment] * 2 + [self._effect]
        if place.depth:
            kinds += [self._branch, self._branch, self._loop, self._loop, self._switch]
        if place.together:
            kinds += [self._exchange, self._exchange, self._subgroup]
        elif place.jumps or place.leave:
            kinds += [self._jump] * 2
        count = self._random.randint(fewest, fewest + 2)
        return "".join(self._pick(kinds)(place) + "\n" for _ in range(count))

    def _inside(self, place, **changes):
        """Lanes that part from the rest of their workgroup may not jump past its barriers."""
        together = place.together and self._random.random() < 0.5
        return replace(place, depth=place.depth - 1, together=together, **changes)

    def _assignment(self, place):
        targets = [*"abcd", f"list[{self._value(place, 1)} & 3u]", "list[1]", "pair.x", "trace"]
        assign = f"{self._pick(targets)} {self._pick(['=', '+=', '^='])} {self._value(place)};"
        return self._pick([assign] * 5 + ["{ uint t = a; a = b; b = t; }", "pair = pair.yx;"])

    def _effect(self, place):
        value = self._value(place)
        update, first = self._pick([("Add", 0), ("Xor", 4), ("Max", 8), ("Or", 12)])
        # A loop that ends on an atomic's result would run the many workgroups one at a time.
        keep = "" if self._is_large else "c = "
        effects = [
            f"atomic{update}(totals[{first}u + ({self._selector(place)} & 3u)], {value});",
            f"{keep}atomic{self._pick(['Add', 'Exchange', 'Max'])}(results[own + 2u], {value});",
            f"results[own + 3u] += {value};",
        ]
        return self._pick(effects + [f"a = {name}({value}, d);" for name in self._functions])

    def _jump(self, place):
        jump = self._pick([*place.jumps, *place.jumps, *filter(None, [place.leave])])
        return f"if ({self._condition(place)}) {{ {self._assignment(place)} {jump} }}"

    def _branch(self, place):
        inside = self._inside(place)
        text = f"if ({self._condition(place, inside.together)}) {{\n{self._block(inside)}}}"
        return text + self._pick(["", f" else {{\n{self._block(inside)}}}"])

    def _loop(self, place):
        self._loops += 1
        n, inside = f"n{self._loops}", self._inside(place)
        limit = f"{self._selector(place, inside.together)} % 4u"
        jumps = () if inside.together else ("break;", "continue;")
        body = self._block(replace(inside, jumps=jumps, counters=(*place.counters, n)))
        return self._pick(
            [
                f"for (uint {n} = 0u; {n} < {limit}; {n}++) {{\n{body}}}",
                f"{{ uint {n} = 0u; do {{ {n}++;\n{body}}} while ({n} < {limit}); }}",
                f"{{ uint {n} = 0u; while (true) {{ if ({n}++ > {limit}) break;\n{body}}} }}",
            ]
        )

    def _switch(self, place):
        inside = replace(place, depth=place.depth - 1, together=False)
        inside = replace(inside, jumps=("break;", *place.jumps))
        labels = [*(f"case {n}u:" for n in range(5)), "default:"]
        cases = [
            f"{label}\n{self._block(inside)}{self._pick(['break;', 'break;', ''])}\n"
            for label in self._random.sample(labels, self._random.randint(1, 3))
        ]
        return f"switch ({self._selector(place)} % 5u) {{\n{''.join(cases)}}}"

    def _exchange(self, place):
        return f"""tile[lane] = {self._value(place)}; if (lane == 0u) tally = group; barrier();
            if ({self._condition(place)}) atomicAdd(tally, tile[{self._value(place)} % WIDTH]);
            b += tile[{self._selector(place)} % WIDTH]; barrier(); c ^= tally; barrier();"""

    def _subgroup(self, place):
        if self._size[1] > 1:  # drivers cut such workgroups into subgroups in different ways
            return self._exchange(place)
        value = self._value(place)
        operation = self._pick(
            [
                f"subgroup{self._pick(['', 'Inclusive', 'Exclusive'])}Add({value})",
                f"subgroup{self._pick(['Min', 'Max', 'Xor', 'BroadcastFirst'])}({value})",
                f"subgroupBallot({value} % 3u == 0u).x",
                f"uint(subgroup{self._pick(['All', 'Any'])}({value} % 3u == 0u))",
            ]
        )
        return f"if ({self._pick(['true', self._condition(place)])}) d += {operation}; barrier();"
