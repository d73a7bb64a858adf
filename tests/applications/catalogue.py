"""The applications, and what each needs. Versions are pinned: docs/applications.md names them."""

from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


@dataclass(frozen=True)
class Application:
    """`programs/NAME_app.py`, or `programs/NAME_app.cpp` if it has `libraries`."""

    name: str
    wheels: tuple[str, ...] = ()  # pip's arguments
    conda: str | None = None  # a conda-forge package
    libraries: tuple[str, ...] = ()  # to link: in that package, or else known to pkg-config
    flags: tuple[tuple[str, ...], ...] = ((), ("--alt",))
    needs_display: bool = False
    runs_on_lavapipe: bool = True
    beyond_lavapipe: tuple[tuple[str, ...], ...] = ()  # among `flags`
    machines: tuple[str, ...] = ("x86_64", "aarch64")  # for which its packages are published

    @property
    def source(self):
        return PROGRAMS / f"{self.name}_app.{'cpp' if self.libraries else 'py'}"


LAVAPIPE = "mesa-lavapipe=26.2"
_LLAMA = "llama.cpp=9222=cpu_mkl*"  # Despite its name, this build has the Vulkan back end.
_X86 = ("x86_64",)

APPLICATIONS = {
    each.name: each
    for each in (
        Application("vulkan"),
        Application("glfw", ("glfw",), flags=((),), needs_display=True),
        Application("vkfft", libraries=("vulkan", "glslang", "spirv", "SPIRV-Tools")),
        # Its dependencies serve only its model zoo.
        Application(
            "ncnn", ("--no-deps", "ncnn==1.0.20261020"), flags=((), ("--alt",), ("--matrices",))
        ),
        Application("wgpu", ("wgpu==0.33.0",), flags=((), ("--alt",), ("--draw",))),
        Application("taichi", ("taichi==1.7.4",), machines=_X86),
        Application("slangpy", ("slangpy==0.43.1",)),
        Application(
            "iree",
            ("iree-base-compiler==3.14.0", "iree-base-runtime==3.14.0"),
            flags=((), ("--alt",), ("--cli",), ("--cli", "--alt"), ("--matrices",)),
            beyond_lavapipe=(("--matrices",),),  # Its matrices are 8x8.
        ),
        Application(
            "ggml", conda=_LLAMA, libraries=("ggml-base", "ggml-cpu", "ggml-vulkan"), machines=_X86
        ),
        Application("llama", ("gguf",), conda=_LLAMA, machines=_X86),
        Application("ffmpeg", conda="ffmpeg=9.0.2=lgpl*"),
        Application("halide", ("halide==21.0.0",), runs_on_lavapipe=False, machines=_X86),
        Application("vkdispatch", ("vkdispatch==0.1.0",), machines=_X86),
        Application("tinygrad", ("tinygrad==0.14.0", "dawn-python==0.3.0")),
    )
}
