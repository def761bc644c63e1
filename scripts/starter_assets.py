#!/usr/bin/env python3
"""Make the starters' models and textures again. Needs numpy."""

import struct
import zlib
from pathlib import Path

import numpy as np

SKETCHES = Path(__file__).parent.parent / "sketches"
ALONG, AROUND = 96, 12


def trefoil(angle: np.ndarray) -> np.ndarray:
    return np.stack(
        [np.sin(angle) + 2 * np.sin(2 * angle), np.cos(angle) - 2 * np.cos(2 * angle) + 0.45, -np.sin(3 * angle)], -1
    )


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def png(pixels: np.ndarray) -> bytes:
    """RGB bytes of shape (height, width, 3), as a PNG."""
    height, width, _ = pixels.shape
    rows = b"".join(b"\0" + row.tobytes() for row in pixels)
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows, 9), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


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
    return png(palette[(4 * (u + v)).astype(int) % 4])


def blend(a: np.ndarray, b: np.ndarray, width: float) -> np.ndarray:
    """The union of two distance fields, with a fillet."""
    return -width * np.logaddexp(-a / width, -b / width)


def elephant_field(points: np.ndarray) -> np.ndarray:
    """Roughly the distance to a toy elephant that faces +z."""
    mirrored = np.concatenate([np.abs(points[..., :1]), points[..., 1:]], -1)

    def egg(centre: list[float], radii: list[float]) -> np.ndarray:
        scaled = (mirrored - centre) / radii
        radius = np.linalg.norm(scaled, axis=-1)
        return (radius - 1) * radius / np.linalg.norm(scaled / radii, axis=-1)

    def limb(*joints: list[float]) -> np.ndarray:
        """A tube through joints of x, y, z and radius."""
        pieces = []
        for start, end in zip(np.array(joints[:-1]), np.array(joints[1:]), strict=True):
            span = end - start
            along = np.clip((mirrored - start[:3]) @ span[:3] / (span[:3] @ span[:3]), 0, 1)
            nearest = start + along[..., None] * span
            pieces.append(np.linalg.norm(mirrored - nearest[..., :3], axis=-1) - nearest[..., 3])
        return np.min(pieces, axis=0)

    # An ear is a disc with a round rim, swept back and slightly cupped.
    outward, upward, forward = np.moveaxis(mirrored - [0.49, 0.35, 0.16], -1, 0)
    spread = np.hypot(0.93 * outward - 0.37 * forward, 0.85 * upward)
    ear = np.hypot(np.maximum(spread - 0.19, 0), 0.37 * outward + 0.93 * forward - 0.9 * spread**2) - 0.062

    trunk = [(0.2, 0.55, 0.17), (0.08, 0.74, 0.125), (0.06, 0.87, 0.105), (0.13, 0.99, 0.09), (0.26, 1.05, 0.08)]
    trunk += [(0.4, 1.04, 0.072), (0.5, 1.07, 0.078)]
    parts = [
        (egg([0, 0.27, 0.33], [0.33, 0.34, 0.33]), 0.025),  # head
        (limb(*([0, y, z, radius] for y, z, radius in trunk)), 0.03),
        (ear, 0.02),
        (egg([0.17, 0.38, 0.57], [0.075, 0.075, 0.075]), 0.005),  # eyes
        (limb([0.22, -0.2, 0.05, 0.16], [0.25, -0.68, 0.1, 0.155]), 0.025),  # legs
        (limb([0.22, -0.2, -0.48, 0.18], [0.25, -0.68, -0.54, 0.155]), 0.025),
        (limb([0, 0.05, -0.74, 0.05], [0, -0.04, -0.9, 0.045], [0, -0.22, -0.96, 0.06]), 0.015),  # tail
    ]
    field = egg([0, -0.05, -0.24], [0.41, 0.4, 0.55])
    for part, fillet in parts:
        field = blend(field, part, fillet)
    # Flat soles.
    return -blend(-field, points[..., 1] + 0.7, 0.015)


def elephant(cell: float = 0.0515) -> str:
    """A surface net: a vertex in each cell that the surface crosses, and a quad around each edge that it does."""
    # Some other sizes of cell pinch the surface, where two sheets of it cross one cell.
    axis = np.arange(-25, 26) * cell
    inside = elephant_field(np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1)) < 0
    steps = np.eye(3, dtype=int)
    quads = []
    for n in range(3):
        across, up = steps[(n + 1) % 3], steps[(n + 2) % 3]
        for start in np.argwhere(np.diff(inside, axis=n)):
            around = [start - across - up, start - up, start, start - across]
            quads.append(around if inside[tuple(start)] else around[::-1])
    cells, corners = np.unique(np.reshape(quads, (-1, 3)), axis=0, return_inverse=True)
    faces = corners.reshape(-1, 4)
    points = axis[cells] + cell / 2
    for _ in range(4):
        # Evening out the vertices keeps quads from folding as they settle on the surface.
        sums = np.zeros_like(points)
        np.add.at(sums, faces, points[faces].mean(1, keepdims=True))
        points = sums / np.bincount(faces.ravel())[:, None]
        for _ in range(2):
            slope = np.stack([elephant_field(points + d) - elephant_field(points - d) for d in 1e-3 * steps], -1)
            points -= elephant_field(points)[:, None] * unit(slope)
    lines = [f"v {x:.3f} {y:.3f} {z:.3f}" for x, y, z in points]
    lines += [f"f {a} {b} {c} {d}" for a, b, c, d in faces + 1]
    return "\n".join(lines) + "\n"


def ramp(low: float, high: float, values: np.ndarray) -> np.ndarray:
    share = np.clip((values - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)


def glazed(size: int = 256) -> dict[str, bytes]:
    """Star and cross tiles with gold inlay, two by two, as PNGs. The normals' x and y run along u and v."""
    fine = 2 * size
    v, u = (np.mgrid[:fine, :fine] + 0.5) / fine
    x, y = np.abs(2 * u % 1 - 0.5), np.abs(2 * v % 1 - 0.5)
    # Two squares, one turned by 45 degrees. The stars' points touch, which leaves crosses between them.
    star = np.minimum(np.maximum(x, y), (x + y) / np.sqrt(2)) - np.sqrt(0.125)
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    flower = radius - 0.12 - 0.1 * np.abs(np.cos(4 * angle))
    diamond = 1 - x - y
    odd = ((2 * u).astype(int) + (2 * v).astype(int)) % 2

    # Whole numbers of waves, so that it tiles.
    waves = [(1, 3), (4, -1), (3, 5), (-6, 4), (9, 2), (-3, 10), (13, -8), (7, 15)]
    mottle = np.sum([np.sin(2 * np.pi * (a * u + b * v) + a * b) / np.hypot(a, b) ** 0.5 for a, b in waves], axis=0)

    grout = 1 - ramp(0.006, 0.014, np.abs(star))
    wires = [np.abs(flower) - 0.011, np.abs(star + 0.06) - 0.007, radius - 0.045, diamond - 0.075]
    gold = 1 - ramp(-0.004, 0.004, np.min(wires, axis=0))
    layers = [
        (star < 0, [238, 228, 204]),
        (star < -0.06, [22, 52, 132]),
        ((flower < 0) * odd, [200, 78, 48]),
        ((flower < 0) * (1 - odd), [232, 226, 208]),
        (gold, [240, 186, 84]),
        (grout, [92, 84, 76]),
    ]
    albedo = np.full((fine, fine, 3), [16.0, 138.0, 142.0])
    for cover, colour in layers:
        albedo += cover[..., None] * (colour - albedo)
    albedo *= (0.94 + 0.04 * mottle[..., None]) / 255

    bevel = ramp(0, 0.04, np.abs(star))
    height = 0.006 * bevel + 0.0012 * gold + 0.0012 * mottle - 0.003 * ramp(-0.12, 0, flower)
    slopes = [(np.roll(height, 1, n) - np.roll(height, -1, n)) * fine / 2 for n in (1, 0)]
    normal = 0.5 + 0.5 * unit(np.stack([*slopes, np.ones_like(height)], -1))
    surface = np.stack([0.5 + 0.5 * bevel, 0.27 + 0.02 * mottle + 0.18 * gold + 0.6 * grout, gold], -1)

    def encoded(values: np.ndarray) -> bytes:
        averaged = values.reshape(size, 2, size, 2, 3).mean((1, 3))
        return png(np.rint(255 * np.clip(averaged, 0, 1)).astype(np.uint8))

    return {"albedo.png": encoded(albedo), "normal.png": encoded(normal), "surface.png": encoded(surface)}


if __name__ == "__main__":
    (SKETCHES / "shape" / "elephant.obj").write_text(elephant())
    for name, data in glazed().items():
        (SKETCHES / "tiles" / name).write_bytes(data)
    for starter in ("mesh", "brdf"):
        (SKETCHES / starter / "knot.obj").write_text(knot())
    (SKETCHES / "mesh" / "tiles.png").write_bytes(tiles())
