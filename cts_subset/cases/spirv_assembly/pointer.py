"""Pointers that differ between invocations: variable pointers and device addresses."""

import numpy as np

from vkscope.cts_subset import expect
from vkscope.cts_subset.case import case
from vkscope.cts_subset.cases.operands import INVOCATIONS, between, noise
from vkscope.cts_subset.cases.shader import Shader
from vkscope.cts_subset.harness import Buffer, Device

EACH = np.arange(INVOCATIONS, dtype=np.uint32)


def _two_buffers() -> Shader:
    shader = Shader("spv1.4")
    shader.capability("VariablePointers")
    shader.elements("left", 1, "u32", 4)
    shader.elements("right", 2, "u32", 4)
    shader.add("""
        OpDecorate %StorageBuffer_u32 ArrayStride 4
        %in_left = OpAccessChain %StorageBuffer_u32 %left %u32_0 %index
        %in_right = OpAccessChain %StorageBuffer_u32 %right %u32_0 %index
    """)
    return shader


@case(way=("select", "phi", "call", "variable"))
def chosen_between_buffers(device: Device, way: str) -> None:
    shader, left, right, which = _two_buffers(), noise("u32"), noise("u32", 1), noise("bool")
    condition = shader.value(which)
    shader.add("%chooser = OpTypeFunction %StorageBuffer_u32 %bool %StorageBuffer_u32")
    shader.function("""
        %choose = OpFunction %StorageBuffer_u32 None %chooser
        %wanted = OpFunctionParameter %bool
        %offered = OpFunctionParameter %StorageBuffer_u32
        %start = OpLabel
        %id = OpLoad %v3u32 %GlobalInvocationId
        %place = OpCompositeExtract %u32 %id 0
        %instead = OpAccessChain %StorageBuffer_u32 %right %u32_0 %place
        %choice = OpSelect %StorageBuffer_u32 %wanted %offered %instead
        OpReturnValue %choice
        OpFunctionEnd
    """)
    branch = f"""
        OpSelectionMerge %merge None
        OpBranchConditional {condition} %taken %merge
        %taken = OpLabel
        {{}}
        OpBranch %merge
        %merge = OpLabel
    """
    ways = {
        "select": f"%chosen = OpSelect %StorageBuffer_u32 {condition} %in_left %in_right",
        "call": f"%chosen = OpFunctionCall %StorageBuffer_u32 %choose {condition} %in_left",
        "phi": branch.format("")
        + "%chosen = OpPhi %StorageBuffer_u32 %in_left %taken %in_right %entry",
        "variable": "%held = OpVariable %Function_StorageBuffer_u32 Function\n"
        + "OpStore %held %in_right"
        + branch.format("OpStore %held %in_left")
        + "%chosen = OpLoad %StorageBuffer_u32 %held",
    }
    shader.add(ways[way])
    shader.check("OpLoad %chosen", gives=np.where(which, left, right))
    shader.add("OpStore %chosen %index")
    after = shader.run(device, left, right)
    expect.equal(after, [np.where(which, EACH, left), np.where(which, right, EACH)])


@case()
def arithmetic_and_comparison(device: Device) -> None:
    shader, data = _two_buffers(), noise("u32")
    target = between("s32", 0, INVOCATIONS)
    target[::3] = EACH[::3]
    step = target - EACH.astype(np.int32)
    moved = shader.emit("StorageBuffer_u32", "OpPtrAccessChain %in_left", step)
    shader.check("OpLoad", moved, gives=data[target])
    shader.check("OpPtrDiff", moved, "%in_left", gives=step)
    shader.check("OpPtrEqual", moved, "%in_left", gives=step == 0)
    shader.check("OpPtrNotEqual", moved, "%in_left", gives=step != 0)
    maybe = shader.emit(
        "StorageBuffer_u32", "OpSelect", null := noise("bool"), "%null_StorageBuffer_u32", moved
    )
    shader.check("OpPtrEqual %null_StorageBuffer_u32", maybe, gives=null)
    shader.check("OpArrayLength %right 0", gives=EACH * 0 + 700)
    shader.run(device, data, np.zeros(700, np.uint32))


@case(stride=(4, 20))
def chosen_between_workgroup_variables(device: Device, stride: int) -> None:
    shader, which = Shader(), noise("bool")
    shader.capability("VariablePointers")
    shader.add(f"OpDecorate %Workgroup_u32 ArrayStride {stride}")
    shader.add("%local = OpLoad %u32 %LocalInvocationIndex")
    for name in "one", "other":
        shader.add(f"""
            %{name} = OpVariable %Workgroup_a64u32 Workgroup
            %in_{name} = OpAccessChain %Workgroup_u32 %{name} %local
            OpStore %in_{name} %u32_0
        """)
    chosen = shader.emit("Workgroup_u32", "OpSelect", which, "%in_one", "%in_other")
    shader.add(f"OpStore {chosen} %index")
    shader.check("OpLoad %in_one", gives=EACH * which)
    shader.check("OpLoad %in_other", gives=EACH * ~which)
    # Memory without an explicit layout is stepped through by whole elements, whatever the stride.
    start = shader.emit("Workgroup_u32", "OpAccessChain %one %u32_0")
    stepped = shader.emit("Workgroup_u32", "OpPtrAccessChain", start, "%local")
    shader.check("OpLoad", stepped, gives=EACH * which)
    shader.run(device)


@case("bufferDeviceAddress", "shaderInt64")
def device_addresses(device: Device) -> None:
    """Nodes in two buffers that no descriptor names, each with a link to another."""
    shader = Shader("spv1.5")
    shader.capability("PhysicalStorageBufferAddresses")
    shader.addressing = "PhysicalStorageBuffer64"
    shader.add("""
        OpTypeForwardPointer %link PhysicalStorageBuffer
        %Node = OpTypeStruct %link %u32 %u32
        %link = OpTypePointer PhysicalStorageBuffer %Node
        OpDecorate %Node Block
        OpMemberDecorate %Node 0 Offset 0
        OpMemberDecorate %Node 1 Offset 8
        OpMemberDecorate %Node 2 Offset 12
        OpDecorate %PhysicalStorageBuffer_u32 ArrayStride 16
    """)
    nodes = np.zeros(INVOCATIONS, [("link", "u8"), ("value", "u4"), ("mark", "u4")])
    nodes["value"], linked = noise("u32"), np.random.default_rng(0).permutation(INVOCATIONS)
    buffers = [Buffer(device, half) for half in np.split(nodes, 2)]
    place = EACH % (INVOCATIONS // 2)
    addresses = np.repeat([b.address for b in buffers], INVOCATIONS // 2).astype(np.uint64)
    addresses += place * nodes.itemsize
    for buffer, links in zip(buffers, np.split(addresses[linked], 2), strict=True):
        buffer.array["link"] = links

    node = shader.emit("link", "OpConvertUToPtr", addresses)
    link = shader.emit("PhysicalStorageBuffer_link", "OpAccessChain", node, "%u32_0")
    following = shader.emit("link", "OpLoad", link, "Aligned 8")
    shader.check("OpConvertPtrToU", following, gives=addresses[linked])
    halves = addresses[linked, None].view(np.uint32)
    shader.check("OpBitcast", following, gives=halves)
    same = shader.emit("link", "OpBitcast", halves)
    value, mark = (
        shader.emit("PhysicalStorageBuffer_u32", "OpAccessChain", same, member)
        for member in ("%u32_1", "%u32_2")
    )
    shader.check("OpLoad", value, "Aligned 4", gives=nodes["value"][linked])
    back = -place[linked].astype(np.int32)
    first = shader.emit("PhysicalStorageBuffer_u32", "OpPtrAccessChain", value, back)
    shader.check("OpLoad", first, "Aligned 4", gives=nodes["value"][linked + back])
    shader.check("OpAtomicIAdd", mark, "%u32_1 %u32_0 %index", gives=EACH * 0)
    shader.run(device)
    expect.equal(np.concatenate([buffer.array["mark"] for buffer in buffers])[linked], EACH)
