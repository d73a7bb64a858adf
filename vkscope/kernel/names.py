"""The ways in which a caller may name each binding, used by the entry point or not."""

from vkscope.runtime.compiler.spirv.grammar import STORAGE_CLASSES
from vkscope.runtime.compiler.spirv.module import Module

Binding = tuple[int, int]


def bindings_by_key(module: Module) -> dict[object, set[Binding]]:
    """By set and binding, by variable, by block, and by the members of a nameless block."""
    declarations = {each.result_id: each for each in module.declarations}
    keys: dict[object, set[Binding]] = {}
    for variable in module.declarations:
        decorations = module.decorations.get(variable.result_id, {})
        if variable.opname == "OpVariable" and {"DescriptorSet", "Binding"} <= decorations.keys():
            binding = decorations["DescriptorSet"][0], decorations["Binding"][0]
            block = declarations[declarations[variable.type_id].operands[1]]
            if block.opname.endswith("Array"):
                block = declarations[block.operands[0]]
            own = module.names.get(variable.result_id)
            members = () if own else range(len(block.operands))
            names = [module.member_names.get((block.result_id, n)) for n in members]
            for key in filter(None, (binding, own, module.names.get(block.result_id), *names)):
                keys.setdefault(key, set()).add(binding)
    return keys


def declares_push_constants(module: Module) -> bool:
    return any(
        each.opname == "OpVariable" and STORAGE_CLASSES.get(each.operands[0]) == "PushConstant"
        for each in module.declarations
    )
