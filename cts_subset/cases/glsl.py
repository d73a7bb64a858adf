"""What the cases in GLSL share: a preamble, and a shader that shows what ran."""

import numpy as np

from vkscope.cts_subset.harness import Buffer, Device, Pipeline, barrier


def glsl(
    body: str, declarations: str = "", *, size: tuple[int, ...] = (64,), extensions: str = ""
) -> str:
    """`body` is that of `main`, with `i` as its global index and `results` as binding 0."""
    lines = "\n".join(f"#extension GL_{name} : require" for name in extensions.split())
    sizes = ", ".join(f"local_size_{axis} = {n}" for axis, n in zip("xyz", size, strict=False))
    return f"""#version 450
        {lines}
        layout({sizes}) in;
        layout(binding = 0) buffer Results {{ uint results[]; }};
        {declarations}
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            {body}
        }}
    """


class Tally:
    """A number to which each dispatch appends a digit, so that it shows what ran, and in order."""

    def __init__(self, device: Device) -> None:
        self.buffer = Buffer(device, np.zeros(1, np.uint32))
        digit = "layout(push_constant) uniform Push { uint digit; };"
        self.source = glsl("results[0] = results[0] * 10 + digit;", digit, size=(1,))
        self.pipeline = Pipeline(device, self.source, {0: self.buffer.descriptor()}, push_size=4)

    def append(self, commands: object, digit: int) -> None:
        self.pipeline.dispatch(commands, 1, np.array([digit], np.uint32))

    def recorded(self, digit: int, flags: int = 0, *, secondary: bool = False) -> object:
        """A command buffer that appends the digit, and makes that visible to all that follows."""
        with self.buffer.device.record(flags, secondary=secondary) as commands:
            self.append(commands, digit)
            barrier(commands)
        return commands

    @property
    def number(self) -> int:
        return int(self.buffer.array[0])
