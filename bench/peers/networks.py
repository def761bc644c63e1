"""What the JAX and PyTorch peers share: the networks, their features, and the command line.

`xp` is `jax.numpy` or `torch`, whose functions have the same names.
"""

import argparse
import json
import time
from collections.abc import Callable
from statistics import median
from types import ModuleType
from typing import Any

Array = Any

WIDTHS = {
    "32×2": (16, 32, 32, 3),
    "64×4": (16, 64, 64, 64, 64, 3),
    "128×4": (16, 128, 128, 128, 128, 3),
    "hash": (32, 64, 64, 3),
}
TABLE = 1 << 15
CELLS = [round(16 * 128 ** (level / 15)) for level in range(16)]
PIXELS = 1920 * 1080


def classic_features(xp: ModuleType, points: Array) -> Array:
    x, y, t = points.T
    u, v, w = xp.pi * points.T
    waves = [wave(angle) for angle in (u, v, w, 2 * u, 2 * v) for wave in (xp.sin, xp.cos)]
    return xp.stack([x, y, t, xp.ones_like(x), xp.sin(u + v), xp.cos(u - v), *waves], -1)


def grid_features(xp: ModuleType, points: Array, table: Array, cells: Array, to_integers: Callable) -> Array:
    """`table` has `TABLE` entries of two features for each level, and `cells` is `CELLS` on the device."""
    x, y = ((0.5 * points[:, axis, None] + 0.5) * cells for axis in (0, 1))
    left, top = to_integers(x), to_integers(y)
    first = TABLE * (xp.cumsum(xp.ones_like(cells), 0) - 1)
    features = 0
    for column, across in ((left, 1 - (x - left)), (left + 1, x - left)):
        for row, down in ((top, 1 - (y - top)), (top + 1, y - top)):
            # Only the low bits of the prime reach the index, and the rest would overflow.
            hashed = column ^ row * (2654435761 % TABLE)
            entry = xp.where((cells + 1) ** 2 > TABLE, hashed, column + (cells + 1) * row) % TABLE
            features = features + (across * down)[..., None] * table[first + entry]
    return xp.reshape(features, (len(points), -1))


def seconds(work: Callable[[], object], on_gpu: bool) -> float:
    """Times five rounds after a warm-up. A GPU's times can double for a while, so it gets the best, not the median."""
    rounds = list[float]()
    for _ in range(6):
        began = time.perf_counter()
        work()
        rounds.append(time.perf_counter() - began)
    return min(rounds[1:]) if on_gpu else median(rounds[1:])


def updates_for(batch: int) -> int:
    return max(20, min(2000, 512_000 // batch))


def main(peer: str, update: Callable[[str, int, bool], float], picture: Callable[[str], float]) -> None:
    """Prints a JSON line with the seconds of each update, and on a GPU of each picture, which has batch 0."""
    parser = argparse.ArgumentParser()
    parser.add_argument("batches", type=int, nargs="+")
    parser.add_argument("--gpu", action="store_true", help="time every network there, and not 32×2 on the CPU")
    arguments = parser.parse_args()
    for network in WIDTHS if arguments.gpu else ["32×2"]:
        figures = {batch: update(network, batch, arguments.gpu) for batch in arguments.batches}
        if arguments.gpu:
            figures[0] = picture(network)
        for batch, figure in figures.items():
            print(json.dumps({"peer": peer, "network": network, "batch": batch, "seconds": figure}), flush=True)
