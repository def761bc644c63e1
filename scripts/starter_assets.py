#!/usr/bin/env python3
"""Make the `mesh` starter's model and texture again. Needs numpy."""

import struct
import zlib
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent.parent / "sketches" / "mesh"
ALONG, AROUND = 96, 12


def trefoil(angle: np.ndarray) -> np.ndarray:
    return np.stack(
        [np.sin(angle) + 2 * np.sin(2 * angle), np.cos(angle) - 2 * np.cos(2 * angle) + 0.45, -np.sin(3 * angle)], -1
    )


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def knot() -> str:
    """A tube around a trefoil, with no normals: Pupil makes them up."""
    angle = np.arange(ALONG) * 2 * np.pi / ALONG
    turn = np.arange(AROUND)[:, None] * 2 * np.pi / AROUND
    ahead = unit(trefoil(angle + 1e-3) - trefoil(angle))
    side = unit(np.cross(ahead, [0, 0, 1]))
    rings = np.cos(turn) * side[:, None] + np.sin(turn) * np.cross(ahead, side)[:, None]
    lines = [f"v {x:.3f} {y:.3f} {z:.3f}" for x, y, z in (trefoil(angle)[:, None] + 0.55 * rings).reshape(-1, 3)]
    lines += [f"vt {8 * i / ALONG:.4g} {j / AROUND:.4g}" for i in range(ALONG + 1) for j in range(AROUND + 1)]
    for i, j in np.ndindex(ALONG, AROUND):
        corners = [(i, j), (i, j + 1), (i + 1, j + 1), (i + 1, j)]
        vertices = [a % ALONG * AROUND + b % AROUND + 1 for a, b in corners]
        uvs = [a * (AROUND + 1) + b + 1 for a, b in corners]
        lines.append("f " + " ".join(f"{vertex}/{uv}" for vertex, uv in zip(vertices, uvs, strict=True)))
    return "\n".join(lines) + "\n"


def tiles(size: int = 128) -> bytes:
    """Diagonal bands, as a PNG."""
    v, u = np.mgrid[:size, :size] / size
    palette = np.array([[236, 92, 72], [250, 232, 200], [38, 150, 160], [250, 190, 80]], np.uint8)
    rows = b"".join(b"\0" + row.tobytes() for row in palette[(4 * (u + v)).astype(int) % 4])
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", size, size, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows, 9), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


if __name__ == "__main__":
    (FOLDER / "knot.obj").write_text(knot())
    (FOLDER / "tiles.png").write_bytes(tiles())
