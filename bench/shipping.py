"""Exported code: its time beside `fits`, how long it takes to compile, and how short it gets."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from . import geometry
from .functions import NO_DATA, SMALL_SPOT, judged, teacher, train
from .product import FULL_HD, ROOT, STRIPED, Event, Session, hardware, new_folder, pupil, sketch
from .report import Row, at_most, duration, number

MEASURES = 5
COMPUTE = """#version 460
{code}
layout(local_size_x = 16, local_size_y = 8) in;
layout(rgba32f) writeonly uniform image2D result;
void main() {{
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec2 uv = (vec2(pixel) + 0.5) / vec2(imageSize(result));
    {body}
}}
"""


@dataclass(frozen=True)
class Subject:
    what: str
    fit: Path
    # Statements that call `net` near `uv`, and declare `vec3 colour`.
    call: str = ""
    has_textures: bool = False
    # Neither a distance field nor layers in a texture run in f16.
    has_halves: bool = True

    def export(self, folder: Path, language: str, *flags: str) -> Event:
        place = ["--textures", "--out", folder] if self.has_textures else ["--out", folder / f"net.{language}"]
        return pupil("export", self.fit, "--format", language, "--name", "net", "--json", *place, *flags).last_event


def starter_fit(name: str, **flags: object) -> Path:
    folder = new_folder() / name
    pupil("new", folder, "--from", name)
    # The times do not depend on how good the weights are.
    return train([folder], steps=50, **flags).fit


def striped_fit(options: str) -> Path:
    return train([sketch(STRIPED, (64, 36), options)], steps=50).fit


def subjects() -> Iterator[Subject]:
    picture = "vec3 colour = net(2.0 * uv - 1.0, 0.3);"
    yield Subject("`striped`, 3.4 KiB", starter_fit("striped"), picture)
    small_grid = 'encoding: ["classic", #{ kind: "grid", levels: 4, finest: 128, table: 1024 }]'
    yield Subject("`striped` with a hashed grid, in code", striped_fit(small_grid), picture)
    wide = striped_fit("hidden: [128, 128, 128, 128]")
    yield Subject("`striped` with layers of 128×4, as a texture", wide, picture, has_textures=True, has_halves=False)
    yield Subject("`frozen`, 309 KiB, as a texture", ROOT / "sketches" / "frozen" / "sky", picture, has_textures=True)
    field = "vec3 colour = vec3(net(vec3(2.0 * uv - 1.0, uv.x * uv.y)));"
    yield Subject("`shape`, 8 KiB", starter_fit("shape", budget="8KiB"), field, has_halves=False)
    large = starter_fit("shape", budget="256KiB")
    yield Subject("`shape`, 256 KiB, as a texture", large, field, has_textures=True, has_halves=False)
    maps = "vec3 a, b, c; net(uv, 1.0, a, b, c); vec3 colour = a + b + c;"
    yield Subject("`tiles`, as a texture", starter_fit("tiles"), maps, has_textures=True)
    yield Subject("`tiles` in 20 KiB, in code", starter_fit("tiles", budget="20KiB"), maps)


def pass_seconds(folder: Path, subject: Subject, code: str, options: str) -> float:
    """Of a compute pass that calls `net`. It is a teacher, so that `measure` times it."""
    body = f"{subject.call}\n    imageStore(result, pixel, vec4(colour, 1));"
    (folder / "a.comp").write_text(COMPUTE.format(code=code, body=body))
    (folder / "sketch.rhai").write_text(
        f'let result = target("result", #{{ size: {list(FULL_HD)}, format: "rgba32f" }});\n'
        f'dispatch(#{{ shader: "a.comp", {options} }});\n'
        'learn(result, #{ backend: "portable", slices: 1 });\n'
    )
    with Session(folder, {"PUPIL_WITHOUT": "coopvec"}) as session:
        session.ask("learn off")
        return float(median(session.ask("measure")["teacher_ms"] for _ in range(MEASURES))) / 1e3


def speed_rows(subject: Subject) -> Iterator[Row]:
    folder = new_folder()
    shutil.copytree(subject.fit, folder / "fit")
    texture = ', net_texture: image("net_texture.png")' if subject.has_textures else ""

    def exported(*flags: str) -> float:
        subject.export(folder, "glsl", *flags)
        return pass_seconds(folder, subject, '#include "net.glsl"', f"bind: #{{ result: result{texture} }}")

    def as_fits(backend: str) -> float:
        fits = f'fits: #{{ net: frozen("fit", #{{ size: [1, 1], backend: "{backend}" }}) }}'
        return pass_seconds(folder, subject, "", f"bind: #{{ result: result }}, {fits}")

    ours, theirs = exported(), as_fits("portable")
    yield at_most(subject.what, f"{duration(ours)}; `fits` in f32 {duration(theirs)}", ours / theirs, 1.2, "×")
    if subject.has_halves:
        ours, theirs = exported("--half"), as_fits("auto")
        measured = f"{duration(ours)}; `fits` in f16 where that is exact enough {duration(theirs)}"
        yield at_most("The same with `--half`", measured, ours / theirs, 1.2, "×")


def speed() -> Iterator[Row]:
    yield Row("The machine", hardware(), "")
    for subject in subjects():
        yield from speed_rows(subject)


def compile_rows() -> Iterator[Row]:
    largest = Subject("`shape` in 31 KiB, near the limit for code", starter_fit("shape", budget="31KiB"))
    # The driver must not remember an earlier run.
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    for subject in [*subjects(), largest]:
        times = {one: subject.export(new_folder(), one)["compile_seconds"] for one in ("glsl", "hlsl", "wgsl")}
        measured = "; ".join(f"{language.upper()} {number(seconds)} s" for language, seconds in times.items())
        yield at_most(f"{subject.what}, compiling", measured, max(times.values()), 10, " s")
    del os.environ["MESA_SHADER_CACHE_DISABLE"]


def iou_of_code(code: Path, mesh: Path) -> float:
    """Runs the function `m` of a Shadertoy export at the centres of 128³ cells, over the cube from −1 to 1."""
    folder = new_folder()
    function = code.read_text().split("void mainImage")[0]
    body = (
        "int n = pixel.x + 2048 * pixel.y;\n"
        "    vec3 point = (vec3(ivec3(n, n >> 7, n >> 14) & 127) + 0.5) / 64.0 - 1.0;\n"
        "    imageStore(result, pixel, vec4(point, m(point)));"
    )
    (folder / "a.comp").write_text(COMPUTE.format(code=function, body=body))
    (folder / "sketch.rhai").write_text(
        'let result = target("result", #{ size: [2048, 1024], format: "rgba32f" });\n'
        'dispatch(#{ shader: "a.comp", bind: #{ result: result } });\n'
    )
    pupil("render", folder, "--out", folder / "rows.npy")
    rows = np.array(np.load(folder / "rows.npy"), np.float64).reshape(-1, 4)
    found, wanted = rows[:, 3] < 0, geometry.Mesh.read(mesh).contains(rows[:, :3])
    return float((found & wanted).sum() / (found | wanted).sum())


def compact_rows() -> Iterator[Row]:
    what = "spot in 625 weights, compact for Shadertoy"
    if not os.environ.get("PUPIL_BENCH_DATA"):
        yield Row(what, NO_DATA, "")
        return
    mesh = teacher("spot").paths[0]
    folder = new_folder()
    shutil.copy(mesh, folder)
    (folder / "sketch.rhai").write_text('learn(sdf(mesh("spot.obj")), #{ hidden: [16, 16, 16] });\n')
    fit = train([folder], steps=SMALL_SPOT.steps).fit
    code = folder / "toy.glsl"
    flags = ["--format", "shadertoy", "--compact", "--name", "m", "--json"]
    done = pupil("export", fit, "--out", code, *flags).last_event
    count = len(code.read_text())
    yield Row(what, "with its ray marcher", f"{count:,} characters", "≤ 4,000", count <= 4000)
    iou = iou_of_code(code, mesh)
    yield judged("The same", f"up to {number(done['max_difference'])} from the fit", "iou", iou, 0.97)


def size() -> Iterator[Row]:
    yield Row("The machine", hardware(), "")
    yield from compile_rows()
    yield from compact_rows()
