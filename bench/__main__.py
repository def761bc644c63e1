"""Measure Pupil against its targets. The exit status is 1 if one is missed."""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Iterator

from . import cuda, functions, gpu, guard, inspecting, live, quality, scaling, shipping, speed
from .product import ROOT, Failure, device, hardware, is_software
from .report import HEAD, Row, manual_table, rewrite

SECTIONS: dict[str, Callable[[], Iterator[Row]]] = {
    "gpu": gpu.figures,
    "cuda": cuda.hand_over,
    "inspecting": inspecting.idle_cost,
    "portable": speed.portable,
    "cpu": speed.cpu,
    "live": live.waits,
    "guard": guard.cost,
    "scaling": scaling.growth,
    "meshes": scaling.meshes,
    "classic": quality.classic,
    "sooner": quality.sooner,
    "recipes": quality.recipes,
    "backends": quality.backends,
    "teachers": quality.teachers,
    "functions": functions.fits,
    "optimizers": functions.optimizers,
    "swap": functions.swap,
    "fields": functions.fields,
    "shipped": shipping.speed,
    "exports": shipping.size,
}
# These may be measured on another machine than the rest, so each names it in its own table.
NAME_THEIR_MACHINE = {"gpu", "cuda", "inspecting", "functions", "optimizers", "swap", "shipped", "exports"}
NEED_A_GPU = ("gpu", "shipped")
DOCUMENT = ROOT / "docs" / "performance.md"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default, all that can run"
    )
    parser.add_argument("--write", action="store_true", help="put the tables into docs/performance.md")
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section `{name}`; the sections are {', '.join(SECTIONS)}")
    rows: list[Row] = []
    failed: list[str] = []
    began = time.monotonic()
    print(hardware())
    skipped = [*(NEED_A_GPU if is_software() else ()), *(["cuda"] if device()["CUDA"].startswith("no") else [])]
    sections = arguments.sections or [name for name in SECTIONS if name not in skipped]
    if not arguments.sections and skipped:
        print(f"SKIPPED, for lack of a GPU that runs them: {', '.join(skipped)}")
    if arguments.write and set(sections) - NAME_THEIR_MACHINE:
        rewrite(DOCUMENT, "hardware", hardware())
    for name in sections:
        print(f"\n## {name}\n\n{HEAD}", flush=True)
        first = len(rows)
        try:
            for row in SECTIONS[name]():
                print(row, flush=True)
                rows.append(row)
        except Failure:
            traceback.print_exc(limit=0)
            failed.append(name)
            continue
        if arguments.write:
            rewrite(DOCUMENT, name, manual_table(rows[first:]))
    met = sum(row.met is True for row in rows)
    missed = sum(row.met is False for row in rows)
    print(f"\n{met} met, {missed} missed, in {time.monotonic() - began:.0f} s")
    if failed:
        print(f"These sections failed to run: {', '.join(failed)}")
    return int(bool(missed or failed))


if __name__ == "__main__":
    sys.exit(main())
