"""The table's undefined cases reach the lanes that SPIR-V says they do, and no others."""

from tests.runtime.observation.tools import WORDS, both_ways, find, kernel, words
from vkscope import DefinednessOf

# For n = -1, 0, 1, 2, and x the same as a float.
UNDEFINED_FOR = {
    "n % 3": [-1],
    "7 % (2 * n - 1)": [-1, 0],
    "n / 3": [],
    "clamp(5, n, 1)": [2],
    "clamp(5u, uint(n), 1u)": [-1, 2],
    "clamp(x, x, 1.0)": [2],
    "sign(n)": [],
    "smoothstep(0.0, 1.0, x)": [],
    "bitfieldExtract(id, 31, n)": [-1, 2],
    "bitfieldExtract(n, 31 + n, 0)": [2],
    "bitfieldInsert(id, id, n, 32)": [-1, 1, 2],
    "pow(x, 2.0)": [-1],
    "pow(abs(x), x)": [0],
    "x > 0 ? log(x) : 0.0": [],
    "mix(0.0, log(x), x > 0)": [],
    "log2(x)": [-1, 0],
    "sqrt(x)": [-1],
    "asin(x)": [2],
    "refract(vec2(1, 0), vec2(0, 1), x).x": [],
}


@both_ways
def test_a_result_is_tagged_exactly_where_it_is_undefined(optimize):
    stores = "".join(f"words[id] = floatBitsToUint(float({each}));" for each in UNDEFINED_FOR)
    source = f"{WORDS} void main() {{ int n = int(id) - 1; float x = n; {stores} }}"
    found = []

    def note(tags):
        found.append([] if tags is None else [n - 1 for n, tag in enumerate(tags[:, 0]) if tag])

    def instrument(shader):
        shader.watch_undefined_results(shader.instructions)
        for store in find(shader, "OpStore", segment="storage"):
            store.insert_before(note, DefinednessOf(store.sources[1]))

    kernel(source, optimize=optimize, instrument=instrument).dispatch(words(0, 0, 0, 0))
    assert dict(zip(UNDEFINED_FOR, found, strict=True)) == UNDEFINED_FOR
