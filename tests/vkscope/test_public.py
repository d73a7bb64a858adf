"""The public interface is documented, and is all that the tools and the examples use."""

import ast
import enum
import inspect
import re
import textwrap

import pytest

import vkscope
from tests import harness

CLIENTS = sorted([*harness.ROOT.glob("vkscope/tools/**/*.py"), *harness.EXAMPLES.glob("*.py")])


def attributes(public):
    """Those of the class, and those that its instances are given."""
    if not inspect.isclass(public):
        return set()
    if issubclass(public, enum.Enum):
        return set(public.__members__)
    source = textwrap.dedent(inspect.getsource(public))
    assigned = {
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    }
    return {x for x in (*vars(public), *inspect.get_annotations(public), *assigned) if x[0] != "_"}


def test_every_public_name_is_documented():
    pages = "\n".join(page.read_text() for page in harness.ROOT.glob("docs/*.md"))
    code = re.findall(r"```.*?```|`[^`]+`", pages, re.DOTALL)
    documented = set(re.findall(r"\w+", " ".join(code)))
    missing = [name for name in vkscope.__all__ if name not in documented]
    for name in vkscope.__all__:
        missing += [f"{name}.{x}" for x in attributes(getattr(vkscope, name)) - documented]
    assert not missing, f"no page of docs/ has {', '.join(sorted(missing))}"


def private_uses(tree, own_names):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (x.name for x in node.names if x.name.startswith("vkscope."))
        elif isinstance(node, ast.ImportFrom) and node.module == "vkscope":
            yield from (x.name for x in node.names if x.name not in vkscope.__all__)
        elif isinstance(node, ast.ImportFrom):
            if re.match(r"vkscope\.(?!(tools|running)\b)", node.module or ""):
                yield node.module
        elif isinstance(node, ast.Attribute):
            if ast.unparse(node.value) == "vkscope" and node.attr not in vkscope.__all__:
                yield node.attr
            elif re.match(r"_[^_]", node.attr) and node.attr not in own_names:
                yield ast.unparse(node)


@pytest.mark.parametrize("path", CLIENTS, ids=lambda path: str(path.relative_to(harness.ROOT)))
def test_tools_and_examples_use_nothing_private(path):
    text = path.read_text()
    own_names = {"_exit", "_replace", "_asdict", *re.findall(r"(?:self\.|def )(_\w+)", text)}
    assert list(private_uses(ast.parse(text), own_names)) == []
