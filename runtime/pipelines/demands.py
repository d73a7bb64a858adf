"""What a shader asks of a device beyond the capabilities that it declares.

A capability often stands for several features, and some features have none. The answers are plain
values, since the cache keeps them.
"""

from collections.abc import Iterator, Mapping

from vkscope.runtime.compiler.ir.details import ImageAccess
from vkscope.runtime.compiler.ir.operations import IMAGE_SAMPLE
from vkscope.runtime.compiler.ir.scalars import BOOL
from vkscope.runtime.compiler.ir.stages import Stage, StageInput, StageOutput
from vkscope.runtime.compiler.lowering import matrices
from vkscope.runtime.compiler.lowering.shader import Shader
from vkscope.runtime.compiler.lowering.types import (
    ArrayType,
    CooperativeMatrixType,
    PointerType,
    ScalarType,
    Type,
)
from vkscope.runtime.compiler.spirv import grammar
from vkscope.runtime.compiler.spirv.instruction import Instruction, decode
from vkscope.runtime.compiler.spirv.module import Module
from vkscope.runtime.pipelines.block_layouts import layout_features

# A feature, a property or a limit; how much of it; and a noun phrase, with {} for a limit's amount.
Demand = tuple[str, int, str]
# Its use, as "A", "B" or "C"; rows; columns; and its component, such as "float16" or "int8".
Matrix = tuple[str, int, int, str]
# A, B, C and the result; whether each is taken as signed; and whether the sum saturates.
Product = tuple[tuple[Matrix, ...], tuple[bool, ...], bool]
# The set and binding of an image, and those of its sampler.
Sampling = tuple[tuple[int, int], tuple[int, int]]

_MODES = {
    "LocalSizeId": "maintenance4",
    "MaximallyReconvergesKHR": "shaderMaximalReconvergence",
    "SubgroupUniformControlFlowKHR": "shaderSubgroupUniformControlFlow",
}
_FLOAT_CONTROLS = ("DenormPreserve", "RoundingModeRTE", "SignedZeroInfNanPreserve")
_ATOMIC_MEMORY = {"Workgroup": "Shared", "Image": "Image"}  # and any other is a buffer
_FLOAT_ATOMICS = {
    "OpAtomicFAddEXT": "AtomicAdd",
    "OpAtomicFMaxEXT": "AtomicMinMax",
    "OpAtomicFMinEXT": "AtomicMinMax",
}
_BROADCASTS = ("OpGroupNonUniformBroadcast", "OpGroupNonUniformQuadBroadcast")
_MEMORY_SCOPES = {"OpControlBarrier": 1, "OpMemoryBarrier": 0}  # An atomic's is its second operand.
_EXTENDED_TYPES = ("int8", "int16", "int64", "float16")
_IMAGE_OPERANDS = {  # where they begin
    each.name: position
    for each in grammar.OPCODES.values()
    for position, kind in enumerate(each.operands)
    if kind.startswith("ImageOperands")
}
_IDS_BEFORE_OFFSET = {"Bias": 1, "Lod": 1, "Grad": 2}
_COMPONENTS_IN_A_LOCATION = 4
_FOR_STORAGE = 2  # an image type's `Sampled`
_IMAGE_KINDS = {  # by `Dim`: sampled, and for storage
    5: ("UniformTexelBuffer", "StorageTexelBuffer"),
    6: ("InputAttachment", "InputAttachment"),
}


def demands_of(shader: Shader) -> tuple[tuple[int, int, int], list[Demand]]:
    """Its workgroup's size and, for each name, the first that asks the most."""
    most: dict[str, Demand] = {}
    sources = _of_declarations, _of_instructions, _of_descriptor_indices, _of_program
    for demand in (each for source in sources for each in source(shader)):
        name, amount, _ = demand
        if name not in most or abs(amount) > abs(most[name][1]):
            most[name] = demand
    return shader.local_size, list(most.values())


def _instructions(shader: Shader) -> Iterator[Instruction]:
    return (each for function in shader.functions for each in function.instructions())


def _type_of(shader: Shader, result_id: int) -> Type:
    return shader.types[shader.module.type_ids[result_id]]


def _named(instruction: Instruction) -> str:
    place = f" at {instruction.location}" if instruction.location else ""
    return f"{instruction.opname}{place}"


def _of_declarations(shader: Shader) -> Iterator[Demand]:
    module, entry_id = shader.module, shader.functions[-1].definition.result_id
    # The module keeps one of each mode, and a float control comes once for each width.
    for instruction in decode(module.code):
        if instruction.opname.startswith("OpType"):
            break
        if instruction.opname.startswith("OpExecutionMode") and instruction.operands[0] == entry_id:
            mode = grammar.EXECUTION_MODES[instruction.operands[1]]
            if mode in _MODES:
                yield _MODES[mode], 1, f"the execution mode {mode}"
            elif mode in _FLOAT_CONTROLS and instruction.operands[2:]:
                yield f"shader{mode}Float{instruction.operands[2]}", 1, f"the execution mode {mode}"
    for variable in shader.variables:
        if grammar.STORAGE_CLASSES[variable.operands[0]] == "Workgroup" and variable.operands[1:]:
            name = module.name_of(variable.result_id)
            yield "shaderZeroInitializeWorkgroupMemory", 1, f"an initialiser for shared {name}"
    for feature, block in layout_features(shader):
        yield feature, 1, f"the block {module.name_of(block.type_id)} tightly packed"


def _of_instructions(shader: Shader) -> Iterator[Demand]:
    for instruction in _instructions(shader):
        opname = instruction.opname
        if opname.startswith("OpAtomic"):
            names = [*_of_atomic(shader, instruction), *_of_scope(shader, instruction.operands[1])]
        elif opname.startswith("OpGroupNonUniform"):
            names = [*_of_group_operation(shader, instruction)]
        elif opname in _MEMORY_SCOPES:
            names = [*_of_scope(shader, instruction.operands[_MEMORY_SCOPES[opname]])]
        else:
            names = []
        yield from ((name, 1, _named(instruction)) for name in names)
        if opname in _IMAGE_OPERANDS:
            yield from _of_texel_offsets(shader, instruction)


def _of_descriptor_indices(shader: Shader) -> Iterator[Demand]:
    """Compilers leave out the capabilities for these."""
    module = shader.module
    declarations = {each.result_id: each for each in module.declarations}
    kinds = {x.result_id: _kind_in_array(module, declarations, x) for x in shader.variables}
    for instruction in _instructions(shader):
        if instruction.opname.endswith("AccessChain") and instruction.operands[1:]:
            base, index = instruction.operands[:2]
            ids = index, instruction.result_id
            is_non_uniform = any("NonUniform" in module.decorations.get(x, {}) for x in ids)
            if kinds.get(base) and index not in shader.constants and not is_non_uniform:
                what = f"an index into {module.name_of(base)} that is not constant"
                yield f"shader{kinds[base]}ArrayDynamicIndexing", 1, what


def _kind_in_array(
    module: Module, declarations: Mapping[int, Instruction], variable: Instruction
) -> str | None:
    """The features' word for its elements, if it is an array of descriptors."""
    if "Binding" not in module.decorations.get(variable.result_id, {}):
        return None
    array = declarations[declarations[variable.type_id].operands[1]]
    if not array.opname.endswith("Array"):
        return None
    element = declarations[array.operands[0]]
    if element.opname == "OpTypeStruct":
        is_uniform = grammar.STORAGE_CLASSES[variable.operands[0]] == "Uniform"
        is_uniform &= "BufferBlock" not in module.decorations.get(element.result_id, {})
        return "UniformBuffer" if is_uniform else "StorageBuffer"
    if element.opname == "OpTypeSampledImage":
        element = declarations[element.operands[0]]
    if element.opname != "OpTypeImage":
        return "SampledImage"
    is_storage = element.operands[5] == _FOR_STORAGE
    return _IMAGE_KINDS.get(element.operands[1], ("SampledImage", "StorageImage"))[is_storage]


def _of_texel_offsets(shader: Shader, instruction: Instruction) -> Iterator[Demand]:
    mask, *ids = instruction.operands[_IMAGE_OPERANDS[instruction.opname] :] or (0,)
    flags = [name for bit, name in grammar.IMAGE_OPERANDS.items() if mask & bit]
    if not any("Offset" in each for each in flags):
        return
    offsets = shader.constants.get(ids[sum(_IDS_BEFORE_OFFSET.get(each, 0) for each in flags)])
    kind = "TexelGatherOffset" if "Gather" in instruction.opname else "TexelOffset"
    what = f"{_named(instruction)} with an offset of {{}}"
    for offset in offsets if isinstance(offsets, list) else ():
        if offset.constant:
            amount = int.from_bytes(offset.constant.tobytes(), "little", signed=True)
            yield f"{'min' if amount < 0 else 'max'}{kind}", amount, what


def _of_scope(shader: Shader, scope_id: int) -> Iterator[str]:
    scope = shader.constants[scope_id]
    if isinstance(scope, list) and grammar.SCOPES.get(int(scope[0].constant)) == "Device":
        yield "vulkanMemoryModelDeviceScope"


def _of_atomic(shader: Shader, instruction: Instruction) -> Iterator[str]:
    pointer = _type_of(shader, instruction.operands[0])
    assert isinstance(pointer, PointerType)
    memory = _ATOMIC_MEMORY.get(pointer.storage_class, "Buffer")
    if isinstance(target := shader.types[pointer.pointee_id], ScalarType):
        if target.kind.is_float:
            operations = _FLOAT_ATOMICS.get(instruction.opname, "Atomics")
            yield f"shader{memory}Float{8 * target.size}{operations}"
        elif target.size == 8:
            yield f"shader{memory}Int64Atomics"


def _of_group_operation(shader: Shader, instruction: Instruction) -> Iterator[str]:
    opname, operands = instruction.opname, instruction.operands
    yield "subgroupSupportedStages"
    if "Quad" in opname and shader.stage is Stage.VERTEX:
        yield "subgroupQuadOperationsInAllStages"
    value = _type_of(shader, operands[1] if opname.endswith("AllEqual") else instruction.result_id)
    component = value.element if isinstance(value, ArrayType) else value
    if isinstance(component, ScalarType) and _component(component) in _EXTENDED_TYPES:
        yield "shaderSubgroupExtendedTypes"
    if opname in _BROADCASTS and operands[2] not in shader.constants:
        yield "subgroupBroadcastDynamicId"
    if opname == "OpGroupNonUniformRotateKHR" and operands[3:]:
        yield "shaderSubgroupRotateClustered"


def _of_program(shader: Shader) -> Iterator[Demand]:
    stage = shader.stage
    if stage is Stage.COMPUTE:
        yield "maxComputeSharedMemorySize", shader.shared_size, "{} bytes of shared memory"
        return
    for instruction in shader.program.instructions:
        detail = instruction.detail
        if isinstance(detail, StageInput) and stage is Stage.FRAGMENT:
            yield from _of_location("maxFragmentInputComponents", detail.slot.place)
        elif isinstance(detail, StageOutput):
            for slot in detail.slots:
                if stage is Stage.VERTEX:
                    yield from _of_location("maxVertexOutputComponents", slot.place)
                elif isinstance(slot.place, int):
                    yield "maxFragmentOutputAttachments", slot.place + 1, "{} output locations"


def _of_location(limit: str, place: int | str) -> Iterator[Demand]:
    if isinstance(place, int):
        what = f"location {place}, which ends at component {{}}"
        yield limit, _COMPONENTS_IN_A_LOCATION * (place + 1), what


def _component(scalar: ScalarType) -> str:
    if scalar.kind is BOOL:
        return "bool"
    kind = "bfloat" if scalar.is_bfloat else "float" if scalar.kind.is_float else "int"
    return f"{kind}{8 * scalar.size}"


def matrices_of(shader: Shader) -> tuple[frozenset[Matrix], frozenset[Product]]:
    """The cooperative matrices that it loads and stores, and its products."""

    def matrix(result_id: int) -> Matrix:
        of = _type_of(shader, result_id)
        assert isinstance(of, CooperativeMatrixType)
        assert isinstance(of.element, ScalarType)
        return "ABC"[of.use.value], of.rows, of.columns, _component(of.element)

    moved, products = set(), set()
    for instruction in _instructions(shader):
        if instruction.opname == matrices.MULTIPLY_ADD:
            ids = *instruction.operands[:3], instruction.result_id
            if all(isinstance(_type_of(shader, each), CooperativeMatrixType) for each in ids):
                (flags,) = instruction.operands[3:4] or (0,)
                *signs, saturates = (bool(flags >> bit & 1) for bit in range(len(ids) + 1))
                products.add((tuple(map(matrix, ids)), tuple(signs), saturates))
        elif instruction.opname in matrices.COOPERATIVE:
            moved.add(matrix(matrices.Transfer.of(instruction).matrix_id))
    return frozenset(moved), frozenset(products)


def samplings_of(shader: Shader) -> frozenset[Sampling]:
    """Those that filter texels, which a fetch, a gather and a depth comparison do not."""
    samples = (each for each in shader.program.instructions if each.operation is IMAGE_SAMPLE)
    return frozenset(
        (access.image.binding, access.sampler.binding)
        for access in (each.detail_as(ImageAccess) for each in samples)
        if access.image.binding and access.sampler.binding
        if "reference" not in dict(access.arguments)
    )
