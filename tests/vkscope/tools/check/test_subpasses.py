"""Within a render pass: the reach of its dependencies, feedback, and what draws find there."""

from contextlib import contextmanager

import numpy as np

from tests.icd.drawing.canvas import COVER, PLAIN, VERTEX, fragment
from tests.vkscope.tools.check import scenes
from tests.vkscope.tools.check.recording import (
    EVERYTHING,
    READ,
    WRITTEN,
    Local,
    barrier,
    clear,
    copy_out,
    fill,
    layout,
    read_back,
    scope,
    transition,
)
from tests.vkscope.tools.check.scenes import scene
from vkscope.cts_subset.harness import (
    Attribute,
    Buffer,
    Framebuffer,
    GraphicsPipeline,
    Image,
    Sampler,
    Stage,
    Subpass,
    resources,
    vk,
)

MISSING, UNINITIALIZED, STORES = "missing-barrier", "uninitialized", "fragmentStoresAndAtomics"
EXTERNAL, BY_REGION = 2**32 - 1, vk.VK_DEPENDENCY_BY_REGION_BIT
DRAWN = "COLOR_ATTACHMENT_OUTPUT:COLOR_ATTACHMENT_WRITE"
DRAWING = f"{DRAWN}|COLOR_ATTACHMENT_READ"
SHADING, SHADED = "FRAGMENT_SHADER:SHADER_READ", "FRAGMENT_SHADER:SHADER_WRITE"
AS_INPUT = "FRAGMENT_SHADER:INPUT_ATTACHMENT_READ"
WORDS = "layout(binding = 0) buffer Words { uint words[]; };"
OWN_WORD = "words[int(gl_FragCoord.y) * 4 + int(gl_FragCoord.x)]"
LOADS = fragment(f"result = vec4({OWN_WORD});", WORDS.replace("buffer", "readonly buffer"))
SAVES = fragment(f"{OWN_WORD} = 1; result = color;", WORDS)
INPUT = "layout(input_attachment_index = 0, binding = 0) uniform subpassInput given;"
DIMS = fragment("result = subpassLoad(given) / 2;", INPUT)
SAMPLES = fragment(
    "result = texture(given, vec2(0));", "layout(binding = 0) uniform sampler2D given;"
)
OVER = {
    "blendEnable": True,
    "srcColorBlendFactor": "src_alpha",
    "dstColorBlendFactor": "one_minus_src_alpha",
    "dstAlphaBlendFactor": "one",
}


def target(device, format="R8G8B8A8_UNORM", **options):
    usage = vk.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_SAMPLED_BIT
    if format.startswith("D"):
        return Image(device, format, (4, 4), vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT)
    return Image(device, format, (4, 4), usage | vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, **options)


class Pass(Framebuffer):
    """With just these `dependencies`. `described` has members of each attachment's description."""

    def __init__(self, images, *subpasses, dependencies=(), described=None, **options):
        self._dependencies, self._described = dependencies, described or {}
        apart = [Subpass([index]) for index in range(len(images))]
        options.setdefault("clears", dict.fromkeys(range(len(images)), (1.0, 0)))
        super().__init__(images, *subpasses or apart, **options)

    def _create_render_pass(self):
        attachments, dependencies = [], []
        for index, image in enumerate(self.images):
            usual = dict.fromkeys(("loadOp", "stencilLoadOp"), self._load(index))
            usual |= dict.fromkeys(("initialLayout", "finalLayout"), resources.GENERAL)
            members = usual | self._described.get(index, {})
            format = resources.format_named(image.format)
            attachments.append(
                vk.VkAttachmentDescription(format=format, samples=image.samples, **members)
            )
        for source, destination, *scopes in self._dependencies:
            (earlier, written), (later, accessed) = map(scope, scopes)
            masks = earlier, later, written, accessed, BY_REGION if source == destination else 0
            dependencies.append(vk.VkSubpassDependency(source, destination, *masks))
        return self.device.create(
            "RenderPass",
            pAttachments=attachments,
            pSubpasses=[each.description() for each in self.subpasses],
            pDependencies=dependencies or None,
        )

    def draw(self, commands, shader=PLAIN, bound=None, alpha=1, **state):
        colors = np.float32([[1, 1, 1, alpha]] * 3)
        attributes = {
            location: Attribute(Buffer(self.device, data), "R32G32B32A32_SFLOAT", 16)
            for location, data in enumerate((COVER, colors))
        }
        sources = {"vertex": VERTEX, "fragment": shader}
        stages = {name: Stage(f"#version 460\n{text}") for name, text in sources.items()}
        bindings = {0: bound} if bound else None
        GraphicsPipeline(self, stages, bindings, attributes=attributes, **state).bind(commands)
        vk.vkCmdDraw(commands, 3, 1, 0, 0)

    def run(self, commands, *draws):
        """The arguments of `draw` for each subpass, or None."""
        with self.render(commands):
            for index, arguments in enumerate(draws):
                if index:
                    vk.vkCmdNextSubpass(commands, 0)
                if arguments is not None:
                    self.draw(commands, *arguments, subpass=index)


def separate(device, count, *dependencies):
    return Pass([target(device) for _ in range(count)], dependencies=dependencies)


@scene(MISSING, "read after the write")
def a_dependency_from_outside_reaches_only_its_subpass(device, bug):
    words, both = Local(device), separate(device, 2, (EXTERNAL, int(not bug), WRITTEN, SHADING))
    with device.execute() as commands:
        fill(commands, words)
        both.run(commands, None, (LOADS, words.descriptor()))


@scene(MISSING, "read after the write")
def and_no_later_render_pass(device, bug):
    words, dependency = Local(device), (EXTERNAL, 0, WRITTEN, SHADING)
    first, second = separate(device, 1, dependency), separate(device, 1, *[dependency][bug:])
    with device.execute() as commands:
        fill(commands, words)
        first.run(commands)
        second.run(commands, (LOADS, words.descriptor()))


@scene(MISSING, "read after the write")
def but_a_later_barrier_chains_through_it(device, bug):
    words, first = Local(device), separate(device, 1, (EXTERNAL, 0, WRITTEN, SHADING))
    with device.execute() as commands:
        fill(commands, words)
        first.run(commands)
        barrier(commands, "VERTEX_SHADER" if bug else "FRAGMENT_SHADER", READ)
        copy_out(commands, words)


@scene(MISSING, "read after the write", STORES)
def a_dependency_between_subpasses_follows_only_its_source(device, bug):
    words, three = Local(device), separate(device, 3, (int(bug), 2, SHADED, SHADING))
    with device.execute() as commands:
        three.run(commands, (SAVES, words.descriptor()), None, (LOADS, words.descriptor()))


@scene(MISSING, "read after the write", STORES)
def dependencies_chain_through_a_subpass(device, bug):
    links = (0, 1, SHADED, "FRAGMENT_SHADER"), (1, 2, "FRAGMENT_SHADER", SHADING)
    words, three = Local(device), separate(device, 3, *links[: 1 if bug else 2])
    with device.execute() as commands:
        three.run(commands, (SAVES, words.descriptor()), None, (LOADS, words.descriptor()))


@scene(MISSING, "read after the write")
def a_dependency_to_outside_follows_only_its_subpass(device, bug):
    both = separate(device, 2, (int(bug), EXTERNAL, DRAWN, READ))
    with device.execute() as commands:
        both.run(commands, None, None)
        read_back(commands, both.images[0])


@scene(MISSING, "read after the write")
def and_no_earlier_render_pass(device, bug):
    dependency = 0, EXTERNAL, DRAWN, READ
    first, second = separate(device, 1, *[dependency][bug:]), separate(device, 1, dependency)
    with device.execute() as commands:
        first.run(commands)
        second.run(commands)
        read_back(commands, first.images[0])


@scene(MISSING, "read after the write")
def a_barrier_in_a_subpass_follows_nothing_outside_it(device, bug):
    first, second = separate(device, 1), separate(device, 1, (0, 0, DRAWN, SHADING))
    sampled = first.images[0].descriptor(Sampler(device))
    with device.execute() as commands:
        first.run(commands)
        if not bug:
            barrier(commands, DRAWN, SHADING)
        with second.render(commands):
            barrier(commands, DRAWN, SHADING, flags=BY_REGION)
            second.draw(commands, SAMPLES, sampled)


@scene(MISSING, "access masks")
def a_deferred_pass_reads_its_first_subpass(device, bug):
    images, subpasses = [target(device), target(device)], (Subpass([0]), Subpass([1], inputs=[0]))
    described = {
        0: {"initialLayout": 0, "storeOp": vk.VK_ATTACHMENT_STORE_OP_DONT_CARE},
        1: {"initialLayout": 0, "finalLayout": layout("TRANSFER_SRC_OPTIMAL")},
    }
    dependencies = [(0, 1, DRAWN, DRAWING if bug else AS_INPUT), (1, EXTERNAL, DRAWN, READ)]
    both = Pass(images, *subpasses, dependencies=dependencies, described=described)
    with device.execute() as commands:
        both.run(commands, (), (DIMS, images[0].descriptor("input")))
        read_back(commands, images[1], "TRANSFER_SRC_OPTIMAL")


@contextmanager
def reading_itself(device):
    """Yields the commands, the pass, and a function that draws from its own attachment."""
    image = target(device)
    own = Pass([image], Subpass([0], inputs=[0]), dependencies=[(0, 0, DRAWN, AS_INPUT)])
    with device.execute() as commands, own.render(commands):
        yield commands, own, lambda: own.draw(commands, DIMS, image.descriptor("input"))


@scene(MISSING, "read after the write", is_single=True)
def a_draw_reads_what_the_last_one_drew(device, bug):
    with reading_itself(device) as (commands, _, dim):
        dim()
        if not bug:
            barrier(commands, DRAWN, AS_INPUT, flags=BY_REGION)
        dim()


@scene(MISSING, "read after the write")
def or_what_was_cleared_in_the_subpass(device, bug):
    with reading_itself(device) as (commands, own, dim):
        own.clear(commands, (1.0,) * 4, (), (0, 0, 2, 2))
        if not bug:
            barrier(commands, DRAWN, AS_INPUT, flags=BY_REGION)
        dim()


@scene(MISSING, "write after the read")
def a_draw_covers_what_the_last_one_read(device, bug):
    with reading_itself(device) as (commands, own, _):
        own.draw(commands, DIMS, own.images[0].descriptor("input"), colorWriteMask=0)
        if not bug:
            barrier(commands, DRAWN, AS_INPUT, flags=BY_REGION)
        own.draw(commands)


@scene("data-race", "a draw reads what it renders to", "dynamicRendering")
def a_draw_samples_the_level_that_it_renders_to(device, bug):
    image = Image(
        device,
        "R8G8B8A8_UNORM",
        (4, 4),
        vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
        levels=2,
    )
    image.write(np.zeros((4, 4, 4), np.uint8))
    smaller = Pass([image], levels={0: 1}, dynamic=True)
    view = image.view(subresourceRange=vk.VkImageSubresourceRange(1, int(bug), 1, 0, 1))
    with device.execute() as commands:
        smaller.run(commands, (SAMPLES, image.descriptor(Sampler(device), view)))


def over_dont_care(format, right, wrong, *requirements):
    """Of the last attachment. Two draws, with the state that each side gives them."""

    @scene(UNINITIALIZED, "blends with or tests .* DONT_CARE", *requirements, is_single=True)
    def run(device, bug):
        images = [target(device), *([target(device, format)] if format else [])]
        loads = dict.fromkeys(("loadOp", "stencilLoadOp"), vk.VK_ATTACHMENT_LOAD_OP_DONT_CARE)
        subpass = Subpass([0], 1) if format else Subpass([0])
        only = Pass(images, subpass, described={len(images) - 1: loads})
        with device.execute() as commands, only.render(commands):
            for state in wrong if bug else right:
                only.draw(commands, **state)

    return run


VEIL, DEPTH = OVER | {"alpha": 0.5}, {"depthTestEnable": True, "depthWriteEnable": True}
NEARER = DEPTH | {"depthCompareOp": "less"}
MARKING = {"stencilTestEnable": True, "front.passOp": "replace", "back.passOp": "replace"}
MARKED = {"stencilTestEnable": True, "front.compareOp": "equal", "back.compareOp": "equal"}
an_opaque_blend_hides_undefined_colours = over_dont_care(None, (OVER, VEIL), (VEIL, OVER))
a_logical_operation = over_dont_care(
    None,
    [{"logicOpEnable": True, "logicOp": "copy_inverted"}],
    [{"logicOpEnable": True, "logicOp": "xor"}],
    "logicOp",
)
a_depth_test = over_dont_care(
    "D32_SFLOAT", (DEPTH, NEARER), (DEPTH | {"scissor": (0, 0, 4, 3)}, NEARER)
)
a_stencil_test = over_dont_care("D32_SFLOAT_S8_UINT", (MARKING, MARKED), (MARKED,))


@scene(UNINITIALIZED, "blends with .* discarded by a transition")
def a_load_from_the_undefined_layout(device, bug):
    image = target(device)
    only = Pass([image], clears={}, described={0: {"initialLayout": int(not bug)}})
    with device.execute() as commands:
        clear(commands, image)
    with device.execute() as commands, only.render(commands):
        only.draw(commands, **VEIL)


@scene(UNINITIALIZED, "discarded by a store operation of NONE", "VK_EXT_load_store_op_none")
def a_store_of_none_keeps_only_what_no_draw_wrote(device, bug):
    image = target(device)
    only = Pass([image], clears={}, described={0: {"storeOp": vk.VK_ATTACHMENT_STORE_OP_NONE}})
    with device.execute() as commands:
        clear(commands, image)
        barrier(commands, WRITTEN, EVERYTHING)
        with only.render(commands):
            only.draw(commands, colorWriteMask=15 if bug else 0)
        barrier(commands, EVERYTHING, READ)
        read_back(commands, image)


@scene(MISSING, "read after the write", "dynamicRendering")
def a_resolve_is_written_at_the_colour_output(device, bug):
    images = [target(device, samples=4), target(device)]
    resolving = Pass(images, Subpass([0], resolves=[1]), dynamic=True)
    with device.execute() as commands:
        resolving.run(commands, ())
        barrier(commands, WRITTEN if bug else DRAWN, READ)
        read_back(commands, images[1])


@scene(MISSING, "write after the read", "dynamicRendering")
def a_target_is_cleared_while_the_last_pass_samples_it(device, bug):
    first, second = (Pass([target(device)], dynamic=True) for _ in range(2))
    with device.execute() as commands:
        first.run(commands)
        barrier(commands, DRAWN, SHADING)
        second.run(commands, (SAMPLES, first.images[0].descriptor(Sampler(device))))
        barrier(commands, "VERTEX_SHADER" if bug else "FRAGMENT_SHADER", DRAWN)
        first.run(commands)


@scene(MISSING, "transition after the read")
def two_frames_in_flight_share_a_depth_buffer_and_a_texture(device, bug):
    images, picture = [target(device), target(device, "D32_SFLOAT")], target(device)
    tests = "EARLY_FRAGMENT_TESTS|LATE_FRAGMENT_TESTS|COLOR_ATTACHMENT_OUTPUT"
    writes = f"{tests}:DEPTH_STENCIL_ATTACHMENT_WRITE|COLOR_ATTACHMENT_WRITE"
    described = {index: {"initialLayout": 0} for index in range(2)}
    frame = Pass(
        images, Subpass([0], 1), dependencies=[(EXTERNAL, 0, writes, writes)], described=described
    )
    for _ in range(2):
        with device.record() as commands:
            earlier = "TOP_OF_PIPE" if bug else "FRAGMENT_SHADER"
            transition(commands, picture, "UNDEFINED", "TRANSFER_DST_OPTIMAL", earlier, WRITTEN)
            clear(commands, picture, "TRANSFER_DST_OPTIMAL")
            transition(commands, picture, "TRANSFER_DST_OPTIMAL", "GENERAL", WRITTEN, SHADING)
            with frame.render(commands):
                frame.draw(commands, SAMPLES, picture.descriptor(Sampler(device)), **NEARER)
        device.submit(commands)


SCENES, results, test_a_mistake_and_its_twin = scenes.tests(globals())
