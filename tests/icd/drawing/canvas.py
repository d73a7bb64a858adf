"""A small framebuffer, and one call that makes a pipeline and draws into it."""

import numpy as np

from vkscope.cts_subset.harness import (
    Attribute,
    Buffer,
    Framebuffer,
    GraphicsPipeline,
    Image,
    Stage,
    Subpass,
    vk,
)

SIZE = 64
VERTEX = """
    layout(location = 0) in vec4 position;
    layout(location = 1) in vec4 given;
    layout(location = 0) out vec4 color;
    void main() { gl_Position = position; color = given; gl_PointSize = 1 + 8 * given.a; }
"""
# One triangle over the whole viewport.
COVER = np.float32([[-1, -1, 0.5, 1], [3, -1, 0.5, 1], [-1, 3, 0.5, 1]])


def fragment(body, declarations="", qualifier=""):
    return f"""{declarations}
        layout(location = 0) {qualifier} in vec4 color;
        layout(location = 0) out vec4 result;
        void main() {{ {body} }}
    """


PLAIN = fragment("result = color;")


def at_pixels(points):
    """Clip coordinates of framebuffer coordinates."""
    xy = np.float32(points) / (SIZE / 2) - 1
    return np.column_stack([xy, np.full(len(xy), 0.5), np.ones(len(xy))]).astype(np.float32)


class Canvas:
    def __init__(self, device, format="R8G8B8A8_UNORM", *, depth=None, samples=1, **options):
        self.device = device
        extent, color = (SIZE, SIZE), vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
        self.color = Image(device, format, extent, color, samples=samples)
        images, subpass = [self.color], {"colors": [0]}
        clears = {0: options.pop("clear", (0.0, 0.0, 0.0, 0.0))}
        if depth:
            usage = vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
            images.append(Image(device, depth, extent, usage, samples=samples))
            subpass["depth_stencil"], clears[1], self.depth = 1, (0.75, 2), images[1]
        if samples > 1:
            images.append(Image(device, format, extent, color))
            subpass["resolves"], self.color = [len(images) - 1], images[-1]
        self.framebuffer = Framebuffer(images, Subpass(**subpass), clears=clears, **options)

    def pipeline(self, positions, colors=None, shader=PLAIN, vertex=VERTEX, **state):
        colors = np.ones_like(positions) if colors is None else colors
        attributes = {
            location: Attribute(Buffer(self.device, np.float32(data)), "R32G32B32A32_SFLOAT", 16)
            for location, data in enumerate((positions, colors))
        } | state.pop("attributes", {})
        sources = {"vertex": vertex, "fragment": shader}
        stages = {name: Stage(f"#version 460\n{text}") for name, text in sources.items() if text}
        return GraphicsPipeline(self.framebuffer, stages, attributes=attributes, **state)

    def draw(self, positions, *arguments, record=None, **state):
        """`record` takes the command buffer, in place of one draw of all the vertices."""
        pipeline = self.pipeline(positions, *arguments, **state)
        with self.device.execute() as commands, self.framebuffer.render(commands):
            pipeline.bind(commands)
            if record:
                record(commands)
            else:
                vk.vkCmdDraw(commands, len(positions), 1, 0, 0)
        return self

    def read(self, dtype=np.uint8, components=4):
        return self.color.read(dtype, components)
