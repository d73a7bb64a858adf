"""What the tools must know of each shading language's compilers."""

from vkscope import Language, Member, Shader, Symbol

_SWITCHES = {
    Language.GLSL: "compile with -g",
    Language.HLSL: "compile with -g for glslang, or -Zi for DXC",
    Language.SLANG: "compile with -g, or give SlangPy's device "
    'compiler_options={"debug_info": slangpy.SlangDebugInfoLevel.standard}',
    Language.WGSL: "set wgpu's Debug instance flag: in Python, first call "
    'wgpu.backends.wgpu_native.extras.set_instance_extras(flags=["Debug"])',
}
_MADE_UP_MEMBERS = ("__member0", "@data")  # Slang's and glslang's


def switch_for_lines(language: Language) -> str:
    """Empty where the compiler is not known."""
    return f"for source lines, {_SWITCHES[language]}" if language in _SWITCHES else ""


def missing_switch(shader: Shader) -> str:
    """Empty if it has lines."""
    has_lines = any(each.location for each in shader.instructions)
    return "" if has_lines else switch_for_lines(shader.language)


def wrapped(symbol: Symbol) -> Member | None:
    """What the source calls by the symbol's name, if the compiler has put a block around that."""
    members = (symbol.type.element or symbol.type).members
    if len(members) != 1 or symbol.segment.scope != "device":
        return None
    # A block has names for neither itself nor its member only if the module has none at all.
    is_nameless = members[0].name == "_0" and not symbol.name.startswith("%")
    return members[0] if is_nameless or members[0].name in _MADE_UP_MEMBERS else None
