"""The waits that a user feels: from launch, and from a save."""

import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .product import STRIPED, TEACHERS, Session, new_folder, pupil, sketch
from .report import Row, at_most, duration, faster

PILKA_WAIT_SECONDS = 0.35
SAVES = 15


def cold_launch(starter: Path) -> tuple[float, float]:
    """Seconds to the first frame, and to the first loss."""
    empty = {name: str(new_folder()) for name in ("MESA_SHADER_CACHE_DIR", "PUPIL_CACHE_DIR", "XDG_CACHE_HOME")}
    with Session(starter, empty) as session:
        first_frame = session.wait_for("loaded")[0]
        session.status_once_training()
        return first_frame - session.began, time.perf_counter() - session.began


def saves(folder: Path, constant: str, commands: tuple[str, ...] = ()) -> tuple[float, float]:
    """Median seconds from a save to its first finished frame, and from the start of its load."""
    shader = folder / "teacher.frag"
    waits: list[float] = []
    loads: list[float] = []
    text = shader.read_text()
    with Session(folder) as session:
        session.status_once_training()
        for command in commands:
            session.ask(command)
        for save in range(SAVES):
            # The delay varies the age of the fit, up to a second. The random digits defeat every shader cache.
            time.sleep(0.2 + 0.8 * save / SAVES)
            began = time.perf_counter()
            shader.write_text(text.replace(constant, f"{constant}{secrets.randbelow(10**6):06}"))
            when, loaded = session.wait_for("loaded")
            waits.append(when - began)
            loads.append(loaded["seconds"])
    return median(waits), median(loads)


def waits() -> Iterator[Row]:
    starter = new_folder() / "starter"
    pupil("new", starter)
    first_frame, first_loss = map(median, zip(*(cold_launch(starter) for _ in range(3)), strict=True))
    yield at_most("Launch to first frame", "the first starter, with empty shader caches", first_frame, 3, " s")
    yield Row("Launch to first loss", "the same", duration(first_loss))
    wait = saves(sketch(TEACHERS / "ripples.frag", (256, 144)), "0.15")[0]
    yield faster("Save to first frame, 256×144, learning", wait, "pilka's fixed wait", PILKA_WAIT_SECONDS, 5)
    bare = saves(sketch(TEACHERS / "ripples.frag", (256, 144)), "0.15", ("learn off", "pause"))[1]
    measured = f"an idle session compiles, builds and draws in {duration(bare)}"
    yield Row("The same, beyond the load itself", measured, f"{1e3 * (wait - bare):.0f} ms", "(aim 15 ms)")
    yield Row("Save to first frame, striped, 480×270", "", duration(saves(sketch(STRIPED, (480, 270)), "0.22")[0]))
