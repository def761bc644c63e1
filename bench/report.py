"""Figures beside their targets, as Markdown tables."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HEAD = "| What | Measured | Figure | Target | |\n|---|---|---|---|---|"
MANUAL_HEAD = "| What | Figure | Measured |\n|---|---|---|"


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    figure: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {None: "", True: "met", False: "**missed**"}[self.met]
        return f"| {self.what} | {self.measured} | {self.figure} | {self.target} | {verdict} |"


def manual_table(rows: list[Row]) -> str:
    """The manual gives figures alone. Targets are for whoever runs the benchmark."""
    return "\n".join([MANUAL_HEAD, *(f"| {row.what} | {row.figure} | {row.measured} |" for row in rows)])


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return np.format_float_positional(value, precision=3, unique=False, fractional=False, trim="-")


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{number(seconds)} s"
    if seconds >= 1e-3:
        return f"{number(seconds * 1e3)} ms"
    return f"{number(seconds * 1e6)} µs"


def at_most(what: str, measured: str, value: float, limit: float, unit: str = "") -> Row:
    return Row(what, measured, number(value) + unit, f"≤ {number(limit)}{unit}", bool(value <= limit))


def at_least(what: str, measured: str, ratio: float, least: float, aim: float | None = None) -> Row:
    target = f"≥ {least}×" + (f" (aim {aim}×)" if aim else "")
    return Row(what, measured, f"{number(ratio)}×", target, bool(ratio >= least))


def faster(what: str, ours: float, peer: str, theirs: float, least: float, aim: float | None = None) -> Row:
    return at_least(what, f"{duration(ours)}; {peer} {duration(theirs)}", theirs / ours, least, aim)


def rewrite(document: Path, name: str, text: str) -> None:
    """Replaces what stands between the comments `<!-- name -->` and `<!-- end -->`."""
    pattern = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    new, count = pattern.subn(lambda found: f"{found[1]}{text}\n{found[2]}", document.read_text(encoding="utf-8"))
    if count != 1:
        raise SystemExit(f"{document} must have one place marked <!-- {name} -->")
    document.write_text(new, encoding="utf-8")
