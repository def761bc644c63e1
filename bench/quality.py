"""How good the fits are, scored from the saved weights at a parameter that training never saw."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np

from . import score
from .product import (
    FULL_HD,
    STRIPED,
    TEACHERS,
    Event,
    Session,
    device,
    evaluate,
    learn,
    new_folder,
    picture,
    pupil,
    sketch,
)
from .report import Row, at_least, at_most, duration, faster, number

PARAMETER = 0.173
FIELD_MSE = 0.00186
SEEDS = (1, 2, 3)


@cache
def striped(recipe: str, seed: int, steps: int = 4001) -> Event:
    return learn(sketch(STRIPED, FULL_HD), recipe=recipe, seed=seed, steps=steps)


def mse(done: Event) -> float:
    return score.score(Path(done["path"]), PARAMETER)["mse"]


def median_mse(recipe: str, seeds: tuple[int, ...], limit: float) -> Row:
    errors = [mse(striped(recipe, seed)) for seed in seeds]
    measured = f"{len(seeds)} seeds, from {number(min(errors))} to {number(max(errors))}"
    return at_most(f"`{recipe}`, median MSE", measured, median(errors), limit)


def classic() -> Iterator[Row]:
    yield median_mse("classic", SEEDS, 0.003)
    fit = striped("classic", SEEDS[0])["path"]
    wanted = score.infer(score.load(Path(fit)), *score.coordinates(*FULL_HD), PARAMETER)
    for backend in ("portable", "cpu"):
        difference = float(np.abs(evaluate(fit, FULL_HD, PARAMETER, backend) - wanted).max())
        yield at_most(f"`pupil eval` on `{backend}`", "largest difference from `score.py`", difference, 0.01)


def sooner() -> Iterator[Row]:
    for steps in (150, 200, 300, 500):
        runs = [(striped("standard", seed, steps), striped("classic", seed)) for seed in SEEDS]
        error = median(mse(short) for short, _ in runs)
        if error <= FIELD_MSE:
            break
    ours, theirs = (median(done["train_seconds"] for done in side) for side in zip(*runs, strict=True))
    yield at_most(f"`standard`, MSE after {steps} updates", f"median of {len(SEEDS)} seeds", error, FIELD_MSE)
    yield faster("Their time, sampling included", ours, "`classic`'s 4,001 updates", theirs, 8, 20)


def recipes() -> Iterator[Row]:
    yield median_mse("standard", (*SEEDS, 4, 5), 0.000186)
    with Session(sketch(STRIPED, FULL_HD)) as session:
        held = session.status_once_training()["learner_bytes"]
    yield at_most("`standard`, device memory", "`learner_bytes` in a live session", held / 2**20, 32, " MiB")
    fine = striped("fine", SEEDS[0])
    figures = score.figures(evaluate(fine["path"], FULL_HD, PARAMETER), PARAMETER)
    yield at_most("`fine`, MSE", f"one seed, trained in {duration(fine['train_seconds'])}", figures["mse"], 0.000037)
    yield at_most("`fine`, MSE at the edges", "the same", figures["edges_mse"], 0.0005)
    yield at_most(
        "`fine`, weights", "`weights.f16`", Path(fine["path"], "weights.f16").stat().st_size / 1024, 512, " KiB"
    )


def backends() -> Iterator[Row]:
    capture = new_folder() / "striped.npz"
    pupil("capture", sketch(STRIPED, FULL_HD), "--out", capture)
    for backend in device()["back ends"].split(", "):
        done = learn(capture, backend)
        yield at_most(f"`standard` on `{backend}`, MSE", f"in {duration(done['train_seconds'])}", mse(done), 0.0003)


def errors_on(source: Path, size: tuple[int, int]) -> dict[str, np.ndarray]:
    """For each recipe, the median MSE at each of two parameters."""
    wanted = {t: picture("render", source, "--target", "source", "--parameter", t) for t in (PARAMETER, -0.61)}

    def errors(recipe: str, seed: int) -> list[float]:
        fit = learn(source, "cpu", recipe=recipe, seed=seed)["path"]
        return [float(np.mean((evaluate(fit, size, t, "cpu") - image) ** 2)) for t, image in wanted.items()]

    return {name: np.median([errors(name, seed) for seed in SEEDS], 0) for name in ("classic", "standard", "fine")}


def teachers() -> Iterator[Row]:
    size = (960, 540)
    for name in ("edges", "ripples", "hdr"):
        errors = errors_on(sketch(TEACHERS / f"{name}.frag", size), size)
        for recipe, least in (("standard", 3), ("fine", 8)):
            worse = int(np.argmin(errors["classic"] / errors[recipe]))
            ours, theirs = errors[recipe][worse], errors["classic"][worse]
            measured = f"MSE {number(ours)}; `classic` {number(theirs)}"
            yield at_least(f"`{recipe}` on {name}", measured, theirs / ours, least)
