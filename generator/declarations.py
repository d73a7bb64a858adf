"""C text from the tables: the structs for cffi, and a gate for each command.

Enums, flags and handles become plain integers, so neither needs Vulkan's or X's headers.
"""

from typing import Any

from generator.tables import Table

NOTICE = "/* Generated from the Vulkan registry. Do not edit. */"
LIBC = """
void *calloc(size_t, size_t);
void free(void *);
int fflush(void *);
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
struct vkscope_state { int closed, forked, in_flight; unsigned arrived; };
"""
GATE = """
{result} vkscope_gate_{name}({parameters}) {{
    struct visit visit;
    if (!vkscope_enter(&visit)) return {refusal};
    {keep}(({result} (*)({parameters}))vkscope_callbacks[{index}])({arguments});
    vkscope_leave(&visit);
    return {kept};
}}"""


def cffi_declarations(tables: Table) -> str:
    def member(field: list[Any]) -> str:
        name, type_name, pointers, *_, shape, _, _, bits = field
        suffix = f":{bits}" if bits else "".join(f"[{size}]" for size in shape)
        return f"{tables['scalars'].get(type_name, type_name)} {'*' * pointers}{name}{suffix};"

    structs = tables["structs"]
    tags = {name: f"{'union' if structs[name]['union'] else 'struct'} {name}" for name in structs}
    lines = [f"typedef {tag} {name};" for name, tag in tags.items()]
    lines += [
        f"{tag} {{ {' '.join(map(member, structs[name]['fields']))} }};"
        for name, tag in tags.items()
    ]
    return "\n".join([LIBC, *lines])


def _signature(tables: Table, name: str) -> dict[str, str]:
    def parameter(field: list[Any]) -> str:
        name, type_name, pointers, *_, shape, _, _, _ = field
        _, dispatchable = tables["handles"].get(type_name, (None, False))
        by_address = pointers or shape or dispatchable
        return f"void *{name}" if by_address else f"{tables['scalars'][type_name]} {name}"

    command = tables["commands"][name]
    return {
        "name": name,
        "result": tables["scalars"].get(command["result"], "void"),
        "parameters": ", ".join(map(parameter, command["fields"])),
        "arguments": ", ".join(field[0] for field in command["fields"]),
    }


def gates_header(tables: Table) -> str:
    prototype = "{result} vkscope_gate_{name}({parameters}), vkscope_native_{name}({parameters});"
    prototypes = [prototype.format_map(_signature(tables, name)) for name in tables["commands"]]
    return "\n".join([NOTICE, "#pragma once", '#include "gate.h"', *prototypes, ""])


def _array(content: bytes) -> str:
    return f"{{{', '.join(map(str, content))}, 0}}"


def gates_source(tables: Table, bootstrap: bytes, bridge: bytes) -> str:
    commands = tables["commands"]
    lines = [
        NOTICE,
        '#include "gates.h"',
        f'const char vkscope_table_version[] = "{tables["version"]}";',
        f"const char vkscope_bootstrap[] = {_array(bootstrap)};",
        f"char vkscope_bridge[] = {_array(bridge)};",
        f"const size_t vkscope_bridge_size = {len(bridge)};",
        f"EXPORT void *vkscope_callbacks[{len(commands)}];",
    ]
    for index, (name, command) in enumerate(commands.items()):
        signature = _signature(tables, name)
        returns = command["result"] != "void"
        refusal = {"void": "", "VkResult": "vkscope_refusal()"}.get(command["result"], "0")
        keep, kept = (f"{signature['result']} result = ", "result") if returns else ("", "")
        lines += [
            GATE.format(**signature, index=index, refusal=refusal, keep=keep, kept=kept),
            f"extern __typeof__(vkscope_native_{name}) vkscope_native_{name}",
            '    __attribute__((weak, visibility("hidden")));',
        ]
    for kind in ("gate", "native"):
        functions = ", ".join(f"vkscope_{kind}_{name}" for name in commands)
        lines.append(f"EXPORT void *const vkscope_{kind}s[] = {{{functions}}};")
    return "\n".join([*lines, ""])
