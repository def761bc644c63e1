"""Fits of functions, distance fields and texture sets, scored in numpy from what `pupil eval` gives.

PUPIL_BENCH_DATA names a folder with `ggx.glsl`, `spot.obj`, and a material's PNG files in `leather/`.
"""

import json
import os
import shutil
import struct
import subprocess
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np

from . import geometry
from .product import (
    FULL_HD,
    PROGRAM,
    Event,
    Failure,
    Session,
    Size,
    environment,
    hardware,
    is_software,
    new_folder,
    pupil,
)
from .report import Row, at_most, duration, faster, number
from .scaling import time_growth

GGX_DOMAIN = {"nl": [0.05, 1], "nv": [0.05, 1], "nh": [0, 1], "lh": [0, 1], "roughness": [0.3, 1]}
GGX_POINTS = 1_000_000
SEEDS = (1, 2, 3)
CLOCK_TIMES = (1.3, 4.7, 9.1, 17.9, 31.3)
MEASURES = 5
NO_DATA = "**not measured:** PUPIL_BENCH_DATA names no folder"

Figures = dict[str, float]


def read_png(path: Path) -> np.ndarray:
    """The (height, width, channels) values from 0 to 1. The scorer must not share the product's decoder."""
    data, at, compressed = path.read_bytes(), 8, b""
    width, height, bits, kind, _, _, interlaced = struct.unpack_from(">IIBBBBB", data, 16)
    if not data.startswith(b"\x89PNG") or bits < 8 or kind == 3 or interlaced:
        raise Failure(f"{path} must be a PNG of 8 or 16 bits, with no palette and no interlacing")
    while at < len(data):
        length, name = struct.unpack_from(">I4s", data, at)
        if name == b"IDAT":
            compressed += data[at + 8 : at + 8 + length]
        at += length + 12
    rows = np.frombuffer(zlib.decompress(compressed), np.uint8).reshape(height, -1)
    filters, deltas = rows[:, :1], rows[:, 1:].reshape(height, width, -1)
    pixels = np.zeros((height + 1, width + 1, deltas.shape[2]), np.int16)
    # A pixel depends on those to its left and above, so a whole diagonal can be decoded at once.
    for diagonal in range(height + width - 1):
        y = np.arange(max(0, diagonal - width + 1), min(height, diagonal + 1))
        x = diagonal - y
        left, above, corner = near = np.stack([pixels[y + 1, x], pixels[y, x + 1], pixels[y, x]])
        paeth = np.choose(np.abs(left + above - corner - near).argmin(0), near)
        guess = np.choose(filters[y], [np.zeros_like(left), left, above, (left + above) // 2, paeth])
        pixels[y + 1, x + 1] = (deltas[y, x] + guess) % 256
    return pixels[1:, 1:].astype(np.uint8).view(f">u{bits // 8}") / (2**bits - 1)


def ggx(points: np.ndarray) -> np.ndarray:
    nl, nv, nh, lh, roughness = points.T
    a2 = roughness**4
    distribution = a2 / (np.pi * (nh**2 * (a2 - 1) + 1) ** 2)
    visibility = 0.5 / (nl * np.sqrt(nv**2 * (1 - a2) + a2) + nv * np.sqrt(nl**2 * (1 - a2) + a2))
    return np.log1p(distribution * visibility * (0.04 + 0.96 * (1 - lh) ** 5))


def psnr(found: np.ndarray, wanted: np.ndarray) -> float:
    return float(-10 * np.log10(np.mean((found.astype(np.float64) - wanted) ** 2)))


def evaluate(fit: Path, points: np.ndarray, outputs: int) -> np.ndarray:
    folder = new_folder()
    np.save(folder / "in.npy", np.ascontiguousarray(points, np.float32))
    pupil("eval", fit, "--points", folder / "in.npy", "--out", folder / "out.npy", "--backend", "cpu")
    values = np.array(np.load(folder / "out.npy"), np.float64)
    shutil.rmtree(folder)
    if values.shape != (len(points), outputs):
        raise Failure(f"{fit} gave an array of shape {values.shape}, and not {(len(points), outputs)}")
    if not np.isfinite(values).all():
        raise Failure(f"{fit} gave values that are not finite")
    return values


def score_ggx(fit: Path) -> Figures:
    """The `mse` at uniform points."""
    low, high = np.array(list(GGX_DOMAIN.values())).T
    points = np.random.default_rng(0).uniform(low, high, (GGX_POINTS, len(low)))
    return {"mse": float(np.mean((evaluate(fit, points, 1)[:, 0] - ggx(points)) ** 2))}


def score_mesh(fit: Path, mesh_path: Path) -> Figures:
    """The `surface_error`, and for a closed mesh the `iou`, of a fit that learned that OBJ file."""
    return geometry.figures(lambda points: evaluate(fit, points, 1)[:, 0], Path(mesh_path))


def score_images(fit: Path, paths: Iterable[Path]) -> Figures:
    """The `psnr` over every channel of every texel."""
    wanted = np.dstack([read_png(path) for path in sorted(map(Path, paths), key=lambda path: path.stem)])
    height, width, channels = wanted.shape
    uv = np.stack(np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height), -1)
    return {"psnr": psnr(evaluate(fit, uv.reshape(-1, 2), channels), wanted.reshape(-1, channels))}


@dataclass(frozen=True)
class Teacher:
    """What `pupil learn` is given, and how its fit is scored."""

    paths: list[Path]
    score: Callable[[Path], Figures]


@cache
def teacher(name: str) -> Teacher:
    """`ggx`, `spot` or `leather`."""
    data, folder = Path(os.environ["PUPIL_BENCH_DATA"]), new_folder()
    paths = sorted((data / name).glob("*.png")) if name == "leather" else sorted(data.glob(f"{name}.*"))
    if not paths:
        raise Failure(f"{data} has nothing for the teacher `{name}`")
    if name == "ggx":
        shutil.copy(data / "ggx.glsl", folder)
        domain = ", ".join(f"{argument}: {ends}" for argument, ends in GGX_DOMAIN.items())
        (folder / "sketch.rhai").write_text(f'learn(function("ggx.glsl", "ggx"), #{{ domain: #{{ {domain} }} }});\n')
        return Teacher([folder], score_ggx)
    if name == "spot":
        mesh = geometry.Mesh.read(data / "spot.obj").normalised().write(folder / "spot.obj")
        return Teacher([mesh], lambda fit: score_mesh(fit, mesh))
    return Teacher(paths, lambda fit: score_images(fit, paths))


@dataclass(frozen=True)
class Trained:
    fit: Path
    done: Event
    wall_seconds: float

    @property
    def weight_bytes(self) -> int:
        return (self.fit / "weights.f16").stat().st_size


def train(paths: list[Path], **flags: object) -> Trained:
    """Runs `pupil learn`, on the back end that a user gets. A flag that is `None` is left out."""
    fit = new_folder()
    words = [word for flag, value in flags.items() if value is not None for word in (f"--{flag}", value)]
    run = pupil("learn", *paths, "--out", fit, "--json", *words)
    return Trained(fit, run.last_event, run.seconds)


@dataclass(frozen=True)
class Case:
    teacher: str
    kibibytes: float
    steps: int | None
    # For each figure, its limit and the aim beyond it.
    targets: dict[str, tuple[float, float | None]]

    @property
    def what(self) -> str:
        return f"{self.teacher} in {self.kibibytes} KiB"

    def train(self, **flags: object) -> Trained:
        return train(teacher(self.teacher).paths, budget=f"{self.kibibytes}KiB", **flags)

    def score(self, trained: Trained) -> Figures:
        return teacher(self.teacher).score(trained.fit)


GGX = Case("ggx", 3, 20_000, {"mse": (0.00004, 0.00001)})
SMALL_SPOT = Case("spot", 1.5, 40_000, {"surface_error": (0.0013, 0.0009), "iou": (0.98, None)})
LARGE_SPOT = Case("spot", 256, None, {"iou": (0.997, 0.999)})
LEATHER = Case("leather", 170, None, {"psnr": (37, 39)})
LABELS = {"mse": "MSE", "surface_error": "surface error", "iou": "IoU", "psnr": "PSNR"}


def shown(figure: str, value: float) -> str:
    # Three digits would round a miss up to its target.
    return {"iou": f"{value:.4f}", "psnr": f"{value:.2f} dB"}.get(figure, number(value))


def judged(what: str, measured: str, figure: str, value: float, limit: float, aim: float | None = None) -> Row:
    sign, is_met = ("≥", value >= limit) if figure in ("iou", "psnr") else ("≤", value <= limit)
    target = f"{sign} {number(limit)}" + (" dB" if figure == "psnr" else "") + (f" (aim {number(aim)})" if aim else "")
    return Row(f"{what}, {LABELS[figure]}", measured, shown(figure, value), target, is_met)


def case_rows(case: Case) -> Iterator[Row]:
    # With no count of updates, a GPU trains for half of the time that the whole run may take.
    seconds = None if case.steps or is_software() else 1.5
    # A GPU's driver compiles for seconds the first time that it sees a kernel, and then keeps it.
    runs = [case.train(steps=case.steps, seconds=seconds) for _ in range(1 if is_software() else 2)]
    trained = runs[-1]
    done, figures = trained.done, case.score(trained)
    for figure, target in case.targets.items():
        yield judged(case.what, f"{done['steps']:,} updates", figure, figures[figure], *target)
    size, budget = trained.weight_bytes, int(case.kibibytes * 1024)
    yield Row(f"{case.what}, `weights.f16`", done["network"], f"{size:,} bytes", f"≤ {budget:,} bytes", size <= budget)
    measured = f"{duration(done['train_seconds'])} of training on `{done['backend']}`"
    if len(runs) > 1:
        measured += f"; the first run took {duration(runs[0].wall_seconds)}"
    limit = 600 if is_software() else 3
    yield at_most(f"{case.what}, all of `pupil learn`", measured, trained.wall_seconds, limit, " s")


def optimizer_rows(case: Case) -> Iterator[Row]:
    seconds = 15 if is_software() else 1
    for optimizer in ("adam", "soap"):
        runs = [case.train(optimizer=optimizer, seconds=seconds, seed=seed) for seed in SEEDS]
        scores = [case.score(trained) for trained in runs]
        steps = median(trained.done["steps"] for trained in runs)
        for figure in case.targets:
            values = [figures[figure] for figures in scores]
            spread = f"{len(SEEDS)} seeds, from {shown(figure, min(values))} to {shown(figure, max(values))}"
            what = f"{case.what}, `{optimizer}`, median {LABELS[figure]}"
            yield Row(what, f"{steps:,} updates in {seconds} s; {spread}", shown(figure, median(values)))


def variance_rows(case: Case) -> Iterator[Row]:
    """Sampling by error can at best lower the gradient's noise, as a larger batch does. This shows what that gains."""
    figure = next(iter(case.targets))
    for batch in (4096, 16_384):
        values = [case.score(case.train(steps=10_000, batch=batch, seed=seed))[figure] for seed in SEEDS]
        spread = f"{len(SEEDS)} seeds, from {shown(figure, min(values))} to {shown(figure, max(values))}"
        what = f"{case.what}, a batch of {batch:,}, median {LABELS[figure]}"
        yield Row(what, f"10,000 updates; {spread}", shown(figure, median(values)))


def with_data(rows: Callable[[Case], Iterator[Row]], *cases: Case) -> Iterator[Row]:
    for case in cases:
        yield from rows(case) if os.environ.get("PUPIL_BENCH_DATA") else [Row(case.what, NO_DATA, "")]


def fits() -> Iterator[Row]:
    yield Row("The machine", hardware(), "")
    yield from with_data(case_rows, GGX, SMALL_SPOT, LARGE_SPOT, LEATHER)


def optimizers() -> Iterator[Row]:
    yield Row("The machine", hardware(), "")
    yield from with_data(optimizer_rows, GGX, SMALL_SPOT)
    yield from with_data(variance_rows, GGX, SMALL_SPOT)


def replies(folder: Path, size: Size, commands: list[str]) -> list[Event]:
    """Pipes the commands to a live session, with no limit on time: a software driver may learn for minutes."""
    words = [PROGRAM, "run", str(folder), "--headless", "--json", "--size", f"{size[0]}x{size[1]}"]
    script = "".join(f"{command}\n" for command in commands)
    done = subprocess.run(
        words, input=script, env=environment(None), capture_output=True, encoding="utf-8", check=False
    )
    events = [json.loads(line) for line in done.stdout.splitlines()]
    if done.returncode != 0 or any(event["event"] == "error" or event.get("ok") is False for event in events):
        raise Failure(f"{' '.join(words)} failed, and ended with status {done.returncode}\n{done.stdout}{done.stderr}")
    return [event for event in events if event["event"] == "reply"]


def swap() -> Iterator[Row]:
    yield Row("The machine", hardware(), "")
    size = (640, 360) if is_software() else FULL_HD
    # The starter's target is half the window's size.
    window = (2 * size[0], 2 * size[1])
    starter, snaps = new_folder() / "sky", new_folder()
    pupil("new", starter, "--from", "sky")
    # The clock stands still during training, so that the cameras below are new to the fit.
    commands = ["pause", "reset", "learn 20000", *["measure"] * MEASURES]
    for index, clock in enumerate(CLOCK_TIMES):
        commands.append(f"time {clock}")
        for side in ("off", "on"):
            commands += [f"swap {side}", f'snap "{snaps}/{side}{index}.npy" out']
    measures = [reply for reply in replies(starter, window, commands) if reply["command"] == "measure"]
    ours, theirs = (median(reply[field] for reply in measures) / 1e3 for field in ("fit_ms", "teacher_ms"))
    what = f"The sky starter at {size[0]}×{size[1]}"
    speed = faster(f"{what}, its pass with the fit", ours, "with the function", theirs, 3)
    yield Row(speed.what, speed.measured, speed.figure) if is_software() else speed
    wanted, found = (
        [np.load(snaps / f"{side}{index}.npy")[..., :3] for index in range(len(CLOCK_TIMES))] for side in ("off", "on")
    )
    # Each of these faults would give a fine figure that means nothing.
    if wanted[0].shape[1::-1] != size:
        raise Failure(f"the target `out` is not {size[0]}×{size[1]}")
    if any(np.array_equal(*pair) for pair in [*zip(found, wanted, strict=True), *pairwise(wanted)]):
        raise Failure("`swap` or `time` did not change the picture")
    values = [psnr(*pair) for pair in zip(found, wanted, strict=True)]
    measured = f"the worst of {len(values)} cameras after 20,000 updates; the best {shown('psnr', max(values))}"
    yield judged(what, measured, "psnr", float(np.min(values)), 40)


def fields() -> Iterator[Row]:
    def sketch(triangles: int) -> Path:
        folder = new_folder()
        geometry.bumpy_sphere(triangles).write(folder / "sphere.obj")
        (folder / "sketch.rhai").write_text('learn(sdf(mesh("sphere.obj")));\n')
        return folder

    def first_loss(folder: Path) -> float:
        with Session(folder) as session:
            session.status_once_training()
            return time.perf_counter() - session.began

    small, large = sketch(100_000), sketch(1_000_000)
    # Between these sizes n log n grows 12 times, which is what `time_growth` allows.
    what = "a distance field of 100,000 to a million triangles"
    row, seconds = time_growth(what, lambda: first_loss(small), lambda: first_loss(large))
    yield at_most("A million triangles as a teacher", "from launch to the first loss", seconds, 10, " s")
    yield row
    whole = train([large], steps=1).wall_seconds
    yield Row("The same, with a full pool and a measured fit", "all of `pupil learn --steps 1`", duration(whole))
