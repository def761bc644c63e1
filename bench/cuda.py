"""What it costs a frame to go from a shader to a CUDA kernel and back."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from .product import Session, Size, hardware, new_folder
from .report import Row, at_most, duration

SIZES = ((256, 256), (1920, 1080), (3840, 2160), (7680, 4320))
ROUNDS = 5
FRAMES = 400
TARGET_MICROSECONDS = 200

IMAGES = "layout(rgba32f) readonly uniform image2D source; layout(rgba32f) writeonly uniform image2D result;"
FILES = {
    "copy.comp": f"""{IMAGES} layout(push_constant) uniform Push {{ int frame; }};
        void main() {{ ivec2 at = ivec2(gl_GlobalInvocationID.xy); imageStore(result, at, imageLoad(source, at) + frame); }}""",
    "copy.cu": """__global__ void copy(cudaSurfaceObject_t source, cudaSurfaceObject_t result) {
        surf2Dwrite(surf2Dread<float4>(source, 0, 0), result, 0, 0); }""",
}
MIDDLES = {
    "shader": 'shader: "copy.comp"',
    "isolated": 'shader: "copy.cu"',
    "not isolated": 'shader: "copy.cu", isolate: false',
}


def sandwich(size: Size, middle: str) -> Path:
    """The outer passes fill whole images. The middle one has one thread, so that its own work does not count."""
    folder = new_folder()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    (folder / "sketch.rhai").write_text(
        f'let t = ["a", "b", "c", "d"].map(|name| target(name, #{{ size: {list(size)}, format: "rgba32f" }}));\n'
        'dispatch(#{ shader: "copy.comp", bind: #{ source: t[0], result: t[1] } });\n'
        f"dispatch(#{{ {middle}, block: 1, grid: 1, bind: #{{ source: t[1], result: t[2] }} }});\n"
        # A partial pass runs in every frame, even with no window to show it.
        'dispatch(#{ shader: "copy.comp", partial: true, bind: #{ source: t[2], result: t[3] } });\n'
    )
    return folder


def hand_over() -> Iterator[Row]:
    yield Row("The machine", hardware(), "")
    for size in SIZES:
        with ExitStack() as stack:
            sessions = [stack.enter_context(Session(sandwich(size, middle), flags=["--cuda"])) for middle in MIDDLES.values()]
            for session in sessions:
                session.ask("pause")
            rounds = [[session.frame_seconds(FRAMES) for session in sessions] for _ in range(ROUNDS)]
        shader, *kernels = map(min, zip(*rounds, strict=True))
        for name, seconds in zip(list(MIDDLES)[1:], kernels, strict=True):
            measured = f"a frame takes {duration(seconds)}; with a shader {duration(shader)}"
            added = round(1e6 * (seconds - shader))
            yield at_most(f"Added at {size[0]}×{size[1]}, {name}", measured, added, TARGET_MICROSECONDS, " µs")
