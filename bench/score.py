#!/usr/bin/env python3
"""Score a schema-1 fit against the striped teacher at 1080p, using nothing of the product.

usage: score.py FIT_DIR [PARAMETER]      prints one JSON object
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np

Layers = list[tuple[np.ndarray, np.ndarray]]


def coordinates(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    return (2 * x / width - 1).astype(np.float32), (2 * y / height - 1).astype(np.float32)


def striped(x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
    """The teacher on a grid from `coordinates`. Each wave separates into a row times a column."""
    phase = np.array([0, 2, 4])
    k = np.arange(1, 97)
    a = 0.61803399 * k
    columns = np.exp(3j * np.outer(np.cos(a), x[0]))
    rows = np.exp(1j * (3 * np.outer(y[:, 0], np.sin(a)) + t + a)) * 0.028 / k
    waves = ((rows @ columns)[..., None] * np.exp(1j * phase)).imag
    base = np.stack([2 * x + t, 2 * y - 0.7 * t, x + y + 0.5 * t], -1)
    rgb = 0.5 + 0.22 * np.cos(base + phase) + waves
    rgb[(x >= -0.12) & (x < 0.12)] = (0.95, 0.04, 0.8)
    return rgb


def load(folder: Path) -> Layers:
    manifest = json.loads((folder / "weights.json").read_text())
    data = (folder / "weights.f16").read_bytes()
    if manifest["schema"] != 1 or manifest["shape"] != [16, 32, 32, 3] or len(data) != 3456:
        sys.exit(f"{folder}: not a schema-1 fit")
    if hashlib.sha256(data).hexdigest() != manifest["sha256"]:
        sys.exit(f"{folder}: checksum differs")
    shape = manifest["shape"]
    offsets = manifest["offsets"]

    def section(index: int, *dims: int) -> np.ndarray:
        values = np.frombuffer(data, "<f2", int(np.prod(dims)), offsets[index])
        return values.reshape(dims).astype(np.float32)

    return [(section(2 * n, shape[n + 1], shape[n]), section(2 * n + 1, shape[n + 1])) for n in range(3)]


def infer(layers: Layers, x: np.ndarray, y: np.ndarray, parameter: float) -> np.ndarray:
    t = np.full_like(x, parameter)
    u, v, w = np.pi * x, np.pi * y, np.pi * t
    sin, cos = np.sin, np.cos
    h = np.stack(
        [
            x,
            y,
            t,
            np.ones_like(x),
            sin(u),
            cos(u),
            sin(v),
            cos(v),
            sin(w),
            cos(w),
            sin(u + v),
            cos(u - v),
            sin(2 * u),
            sin(2 * v),
            cos(2 * u),
            cos(2 * v),
        ],
        -1,
    )
    for matrix, bias in layers[:-1]:
        h = np.maximum(h @ matrix.T + bias, 0)
    matrix, bias = layers[-1]
    return h @ matrix.T + bias


def figures(image: np.ndarray, parameter: float) -> dict[str, float]:
    """The error of any (height, width, 3 or 4) image against the teacher."""
    x, y = coordinates(image.shape[1], image.shape[0])
    error = image[..., :3] - striped(x, y, parameter)
    edges = np.abs(np.abs(x) - 0.12) <= 0.02
    return {
        "mse": float(np.mean(error**2)),
        "edges_mse": float(np.mean(error[edges] ** 2)),
        "elsewhere_mse": float(np.mean(error[~edges] ** 2)),
        "max_error": float(np.abs(error).max()),
    }


def score(folder: Path, parameter: float = 0.173) -> dict[str, float]:
    return figures(infer(load(folder), *coordinates(1920, 1080), parameter), parameter)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    print(json.dumps(score(Path(sys.argv[1]), *map(float, sys.argv[2:]))))
