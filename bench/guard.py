"""What the budget on loops costs."""

from collections.abc import Iterator
from statistics import median

from .product import STRIPED, Session, sketch
from .report import Row, at_most, duration

ROUNDS = 15


def overhead(bound: str) -> tuple[str, float]:
    """The times, and the percentage that the budget adds, with `bound` as the end of the teacher's loop."""
    folders = [sketch(STRIPED, (640, 360), "steps: 0") for _ in range(2)]
    for folder in folders:
        (folder / "teacher.frag").write_text(STRIPED.read_text().replace("k <= 96", f"k <= {bound}"))
    script = folders[1] / "sketch.rhai"
    script.write_text(script.read_text().replace("fragment:", "loop_budget: false, fragment:"))
    with Session(folders[0]) as guarded, Session(folders[1]) as bare:
        for session in (guarded, bare):
            session.ask("pause")
        rounds = [[session.ask("measure")["teacher_ms"] / 1e3 for session in (guarded, bare)] for _ in range(ROUNDS)]
    with_budget, without = map(median, zip(*rounds, strict=True))
    measured = f"{duration(with_budget)}; with `loop_budget: false` {duration(without)}"
    return measured, 100 * (with_budget / without - 1)


def cost() -> Iterator[Row]:
    yield at_most("The loop budget's cost, striped, 640×360", *overhead("96"), 5, "%")
    measured, percent = overhead("96 + int(p.state.w)")
    yield Row("The same, checked in every iteration", measured, f"{percent:.1f}%")
