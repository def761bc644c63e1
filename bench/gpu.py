"""The figures that need a GPU: updates and pictures beside the peers, the swap, a save, and a photograph."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .product import (
    FULL_HD,
    STRIPED,
    Event,
    Failure,
    Session,
    device,
    hardware,
    is_software,
    learn,
    new_folder,
    peer_events,
    update_seconds,
)
from .report import Row, at_least, at_most, duration, number

BATCHES = (256, 4096, 65_536, 262_144)
ROUNDS = 2
SAVES = 7
HASH = 'hidden: [64, 64], encoding: #{ kind: "grid", levels: 16, coarsest: 16, finest: 2048, table: 32768 }'
STRIPED_CALL = "imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(rgb, 1.0));"


@dataclass(frozen=True)
class Network:
    """The times are in µs: an update of each of `BATCHES`, then a picture."""

    options: str
    targets: tuple[float, ...]
    # At commit 6ee3546, with CUDA 13 on an H200. docs/performance.md has the method.
    tiny_cuda_nn: tuple[float, ...]


NETWORKS = {
    "32×2": Network("hidden: [32, 32]", (5.5, 9, 19, 40, 55), (11.5, 11.7, 19.1, 39.2, 102)),
    "64×4": Network("hidden: [64, 64, 64, 64]", (22, 22, 62, 190, 150), (22.3, 22.7, 41.5, 129, 157)),
    "128×4": Network("hidden: [128, 128, 128, 128]", (54, 115, 350, 1030, 450), (53.6, 77, 232, 688, 481)),
    "hash": Network(HASH, (33, 39, 163, 512, 200), (33.3, 39.1, 163, 512, 144)),
}


def script(options: str, dispatch: str = "") -> str:
    return (
        f'let source = target("source", #{{ size: {list(FULL_HD)}, format: "rgba32f" }});\n'
        f'dispatch(#{{ shader: "teacher.comp", bind: #{{ picture: source }}, {dispatch}\n'
        "    push: |f| #{ state: [f.width, f.height, f.parameter, 0] } });\n"
        f"show(learn(source, #{{ {options} }}));\n"
    )


def striped(options: str = "") -> Path:
    """A sketch that learns the striped teacher from a compute pass."""
    text = STRIPED.read_text()
    for fragment, compute in (
        ("layout(location = 0) out vec4 colour;", "layout(rgba32f) writeonly uniform image2D picture;"),
        ("gl_FragCoord.xy", "(vec2(gl_GlobalInvocationID.xy) + 0.5)"),
        ("colour = vec4(rgb, 1.0);", STRIPED_CALL),
    ):
        text = text.replace(fragment, compute)
    folder = new_folder()
    (folder / "teacher.comp").write_text(text)
    (folder / "sketch.rhai").write_text(script(options))
    return folder


def timed_runs(network: str, batch: int, backend: str, seconds: float) -> list[Event]:
    """Runs that train for about `seconds`, if the target is met."""
    steps = round(1e6 * seconds / NETWORKS[network].targets[BATCHES.index(batch)])
    folder = striped(NETWORKS[network].options)
    return [learn(folder, backend, batch=batch, steps=steps) for _ in range(ROUNDS)]


def kernels() -> Iterator[Row]:
    peers = [event for name in ("jax", "torch") for event in peer_events(name, "--gpu", *BATCHES)]
    yield Row("The peers", ", ".join(sorted({event["peer"] for event in peers})), "")
    for name, network in NETWORKS.items():
        runs = [timed_runs(name, batch, "auto", 0.15) for batch in BATCHES]
        ours = [min(map(update_seconds, rounds)) for rounds in runs]
        ours.append(min(done["network_ms"] for rounds in runs for done in rounds) / 1e3)
        for batch, seconds, target, stated in zip((*BATCHES, 0), ours, network.targets, network.tiny_cuda_nn):
            jax, torch = (duration(it["seconds"]) for it in peers if (it["network"], it["batch"]) == (name, batch))
            what = f"{name}, an update of {batch:,}" if batch else f"{name}, a picture"
            theirs = f"tiny-cuda-nn {number(stated)} µs; JAX {jax}; PyTorch {torch}"
            yield at_most(what, theirs, 1e6 * seconds, target, " µs")


def plainer_devices() -> Iterator[Row]:
    for name, target in (("32×2", 90), ("64×4", 430)):
        if "coopmat" in device()["back ends"]:
            done = learn(striped(NETWORKS[name].options), "coopmat", steps=1)
            yield at_most(f"{name}, a picture on `coopmat`", "", 1e3 * done["network_ms"], target, " µs")
    for name, batch, target in (
        ("32×2", 65_536, 115),
        ("32×2", 262_144, 374),
        ("64×4", 65_536, 523),
        ("64×4", 262_144, 1880),
    ):
        seconds = min(map(update_seconds, timed_runs(name, batch, "portable", 0.02)))
        yield at_most(f"{name}, an update of {batch:,} on `portable`", "", 1e6 * seconds, target, " µs")


def swap() -> Iterator[Row]:
    """Times the fit as the teacher of a second sketch, so that both times are measured the same way."""
    fitted = learn(striped(), "auto")
    folder = striped()
    shutil.copytree(fitted["path"], folder / "fit")
    head = (folder / "teacher.comp").read_text().split("    float x = ")[0]
    (folder / "teacher.comp").write_text(f"{head}vec3 rgb = stripes(xy, p.state.z);\n{STRIPED_CALL}\n}}\n")
    (folder / "sketch.rhai").write_text(script("", 'fits: #{ stripes: frozen("fit") },'))

    def called_ms(without: str) -> float:
        return min(learn(folder, variables={"PUPIL_WITHOUT": without}, steps=1)["teacher_ms"] for _ in range(ROUNDS))

    teacher = fitted["teacher_ms"]
    fit = called_ms("")
    times = f"{duration(fit / 1e3)}, where `measure` says {duration(fitted['fit_ms'] / 1e3)}"
    yield at_least("The striped fit through `fits`", f"{times}; teacher {duration(teacher / 1e3)}", teacher / fit, 6)
    yield at_most("The same in plain code", "f16", 1e3 * called_ms("coopvec"), 450, " µs")
    yield Row("The same in plain code", "f32", duration(called_ms("coopvec,f16") / 1e3))


def wait_for_kernels(session: Session) -> None:
    while session.status_once_training()["autotuning"]:
        time.sleep(0.02)


def time_save(session: Session, shader: Path, text: str, losses: tuple[float, ...]) -> list[float]:
    """Seconds from the save to the first frame, and to each held-out loss."""
    began = time.perf_counter()
    shader.write_text(text)
    times = [session.wait_for("loaded")[0] - began]
    for loss in losses:
        while (session.ask("status")["holdout_loss"] or 1) > loss:
            if time.perf_counter() > began + 10:
                raise Failure(f"the held-out loss did not fall to {loss}")
            time.sleep(0.001)
        times.append(time.perf_counter() - began)
    return times


def from_a_save() -> Iterator[Row]:
    shader = striped() / "teacher.comp"
    rounds: list[list[float]] = []
    text = shader.read_text()
    with Session(shader.parent) as session:
        wait_for_kernels(session)
        for _ in range(SAVES):
            time.sleep(0.3)
            unseen = text.replace("0.22", f"0.22{secrets.randbelow(10**6):06}")
            rounds.append(time_save(session, shader, unseen, (0.00186, 0.0001)))
        status = session.ask("status")
    goals = (("the first frame", 50), ("a held-out MSE of 0.00186", 70), ("a held-out MSE of 0.0001", 125))
    for (goal, target), times in zip(goals, zip(*rounds, strict=True), strict=True):
        measured = f"from {duration(min(times))} to {duration(max(times))}"
        yield at_most(f"From a save to {goal}", measured, 1e3 * median(times), target, " ms")
    chosen = f"`{status['backend']}`, batch {status['batch']:,}"
    yield at_most("That learner's device memory", chosen, status["learner_bytes"] / 2**20, 32, " MiB")


def compiling() -> Iterator[Row]:
    for name, network in NETWORKS.items():
        folder = striped('hidden: [16], backend: "portable"')
        empty = {"PUPIL_CACHE_DIR": str(new_folder()), "__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "1"}
        with Session(folder, empty) as session:
            session.status_once_training()
            began = time.perf_counter()
            (folder / "sketch.rhai").write_text(script(network.options))
            loaded = session.wait_for("loaded")[0] - began
            wait_for_kernels(session)
            tuned = time.perf_counter() - began
        yield at_most(
            f"{name}, from a save to its first frame, cold", f"autotuned after {duration(tuned)}", loaded, 4, " s"
        )


def photograph() -> Iterator[Row]:
    what = "The photograph, after 250 ms of training"
    photo = os.environ.get("PUPIL_BENCH_PHOTO")
    if photo is None:
        yield Row(what, "**not measured:** PUPIL_BENCH_PHOTO names no file", "")
        return
    folder = new_folder()
    shutil.copy(photo, folder / "photo.png")
    (folder / "teacher.frag").write_text(
        "#version 460\nuniform sampler2D photo;\nout vec4 colour;\n"
        "void main() { colour = vec4(texelFetch(photo, ivec2(gl_FragCoord.xy), 0).rgb, 1.0); }\n"
    )
    (folder / "sketch.rhai").write_text(
        'let photo = image("photo.png");\nlet source = target("source", #{ size: photo, format: "rgba32f" });\n'
        'draw(source, #{ fragment: "teacher.frag", bind: #{ photo: photo } });\n'
        f"learn(source, #{{ {HASH}, slices: 1, holdout: 0, batch: 16384 }});\n"
    )
    steps = int(0.24 / update_seconds(learn(folder, "auto", steps=3000)))
    done = learn(folder, "auto", steps=steps)
    is_met = done["psnr"] >= 35 and done["train_seconds"] <= 0.25
    measured = f"{steps:,} updates in {duration(done['train_seconds'])}; tiny-cuda-nn 33.3 dB in 266 ms"
    yield Row(what, measured, f"{number(done['psnr'])} dB", "≥ 35 dB", is_met)


def figures() -> Iterator[Row]:
    if is_software():
        raise Failure("the section `gpu` needs a GPU, and Pupil finds only a software driver")
    yield Row("The machine", hardware(), "")
    for part in (kernels, plainer_devices, swap, from_a_save, compiling, photograph):
        yield from part()
