"""Ten times the work must take no more than ten times the time and memory."""

import json
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np

from .product import TEACHERS, learn, new_folder, peak_bytes, pupil, sketch, update_seconds
from .report import Row, at_most, duration

# Work that is exactly linear measures a little above 10× as often as below it.
MAX_TIME_GROWTH = 12
MAX_MEMORY_GROWTH = 10
ROUNDS = 3


def time_growth(what: str, small: Callable[[], float], large: Callable[[], float]) -> tuple[Row, float]:
    """The row that compares the two times, and the seconds that `large` takes."""
    rounds = [(small(), large()) for _ in range(ROUNDS)]
    few, many = map(median, zip(*rounds, strict=True))
    return at_most(f"Time, {what}", f"{duration(few)} to {duration(many)}", many / few, MAX_TIME_GROWTH, "×"), many


def memory_growth(what: str, few: int, many: int) -> Row:
    return at_most(f"Memory, {what}", f"{few >> 20} MiB to {many >> 20} MiB", many / few, MAX_MEMORY_GROWTH, "×")


def batches(backend: str, samples: int) -> Iterator[Row]:
    source = sketch(TEACHERS / "ripples.frag", (320, 180))
    what = f"`{backend}`, a batch of 4,096 to 40,960"

    def seconds(batch: int) -> float:
        return update_seconds(learn(source, backend, recipe="classic", batch=batch, steps=samples // batch))

    def memory(batch: int) -> int:
        flags = ["--recipe", "classic", "--backend", backend, "--batch", batch, "--steps", 8]
        return peak_bytes("learn", source, "--out", new_folder(), *flags)

    yield time_growth(what, lambda: seconds(4096), lambda: seconds(40_960))[0]
    yield memory_growth(what, memory(4096), memory(40_960))


def pixels() -> Iterator[Row]:
    small, large = (sketch(TEACHERS / "ripples.frag", size, "slices: 1") for size in ((640, 360), (2000, 1152)))
    what = "a picture of 640×360 to 2000×1152"

    def seconds(source: Path) -> float:
        return float(learn(source, recipe="classic", steps=1)["network_ms"] / 1e3)

    yield time_growth(what, lambda: seconds(small), lambda: seconds(large))[0]
    yield memory_growth(
        what, *(peak_bytes("learn", each, "--out", new_folder(), "--steps", 1) for each in (small, large))
    )


def chain(passes: int) -> list[object]:
    """The arguments that render 30 frames of a sketch in which each pass reads the one before it."""
    folder = new_folder()
    (folder / "add.frag").write_text(
        "layout(binding = 0) uniform sampler2D before;\nlayout(push_constant) uniform Push { float time; };\n"
        "layout(location = 0) out vec4 colour;\n"
        "void main() { colour = texelFetch(before, ivec2(gl_FragCoord.xy), 0) + 0.001 * time; }\n"
    )
    (folder / "sketch.rhai").write_text(
        'let last = target("first", #{ size: [64, 64] });\ndraw(last, #{ fragment: "add.frag", '
        "bind: #{ before: last.previous } });\n"
        f"for n in 1..{passes} {{\n"
        "    let next = target(`link${n}`, #{ size: [64, 64] });\n"
        '    draw(next, #{ fragment: "add.frag", bind: #{ before: last } });\n    last = next;\n}\n'
    )
    return ["render", folder, "--frames", 30, "--out", folder / "last.npy"]


def growth() -> Iterator[Row]:
    yield from batches("portable", 500_000)
    yield from batches("cpu", 5_000_000)
    yield from pixels()
    few, many = chain(100), chain(1000)
    what = "loading and 30 frames of 100 to 1,000 passes"
    yield time_growth(what, lambda: pupil(*few).seconds, lambda: pupil(*many).seconds)[0]
    yield memory_growth(what, peak_bytes(*few), peak_bytes(*many))


def terrain(triangles: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Positions, normals, texture coordinates and triangles of a bumpy sheet, 500 squares wide."""
    row, column = np.mgrid[: triangles // 1000 + 1, :501]
    u, v = column.ravel() / 500, row.ravel() / row.max()
    normals = np.stack([-np.cos(40 * u), np.ones_like(u), np.zeros_like(u)], -1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    corners = (501 * row + column)[:-1, :-1].reshape(-1, 1) + [0, 501, 1, 1, 501, 502]
    return np.stack([u, np.sin(40 * u) / 40, v], -1), normals, np.stack([u, v], -1), corners.reshape(-1, 3)


def write_obj(path: Path, triangles: int) -> None:
    positions, normals, uvs, corners = terrain(triangles)
    lines = [("v %f %f %f", positions), ("vn %.4f %.4f %.4f", normals), ("vt %f %f", uvs)]
    with path.open("w") as file:
        for line, values in [*lines, ("f" + " %d/%d/%d" * 3, np.repeat(corners + 1, 3, axis=1))]:
            np.savetxt(file, values, line)


def write_glb(path: Path, triangles: int) -> None:
    *attributes, corners = terrain(triangles)
    arrays = [*(values.astype("<f4") for values in attributes), corners.astype("<u4").ravel()]
    starts = np.cumsum([0] + [array.nbytes for array in arrays]).tolist()
    accessors: list[dict[str, object]] = [
        {"bufferView": n, "componentType": 5126 if n < 3 else 5125, "count": len(arrays[n]), "type": kind}
        for n, kind in enumerate(["VEC3", "VEC3", "VEC2", "SCALAR"])
    ]
    accessors[0] |= {"min": arrays[0].min(0).tolist(), "max": arrays[0].max(0).tolist()}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2}, "indices": 3}]}],
        "accessors": accessors,
        "bufferViews": [{"buffer": 0, "byteOffset": starts[n], "byteLength": arrays[n].nbytes} for n in range(4)],
        "buffers": [{"byteLength": starts[-1]}],
    }
    text = json.dumps(document).encode()
    chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", b"".join(array.tobytes() for array in arrays))]
    body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)


def mesh_loader(ending: str, triangles: int) -> Callable[[], float]:
    """Gives a function that times `pupil check` on a sketch with such a mesh."""
    folder = new_folder()
    write = {"obj": write_obj, "glb": write_glb}[ending]
    write(folder / f"sheet.{ending}", triangles)
    (folder / "white.frag").write_text("layout(location = 0) out vec4 colour;\nvoid main() { colour = vec4(1.0); }\n")
    (folder / "sketch.rhai").write_text(
        f'draw(target("scene", #{{}}), #{{ fragment: "white.frag", mesh: mesh("sheet.{ending}") }});\n'
    )
    return lambda: pupil("check", folder).seconds


def meshes() -> Iterator[Row]:
    for ending in ("obj", "glb"):
        what = f"{ending.upper()}, 100,000 to a million triangles"
        row, seconds = time_growth(what, mesh_loader(ending, 100_000), mesh_loader(ending, 1_000_000))
        yield at_most(f"A million triangles from {ending.upper()}", "all of `pupil check`", seconds, 1, " s")
        yield row
