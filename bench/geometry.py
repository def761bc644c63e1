"""Scores a distance field against a mesh, using nothing of the product."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

RADIUS = 0.9
SURFACE_POINTS = 200_000
# A mesh fills about a twentieth of the cube, so this many give an IoU near 0.999 to within 0.0001.
CUBE_POINTS = 2_000_000
CELLS = 512
PAIRS_AT_ONCE = 1_000_000

Field = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray
    triangles: np.ndarray

    @classmethod
    def read(cls, path: Path) -> Self:
        """The positions and faces of an OBJ file."""
        vertices: list[list[str]] = []
        triangles: list[tuple[int, int, int]] = []
        for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
            match line.partition("#")[0].split():
                case ["v", x, y, z, *_]:
                    vertices.append([x, y, z])
                case ["f", *words]:
                    numbers = (int(word.partition("/")[0]) for word in words)
                    face = [n - 1 if n > 0 else len(vertices) + n for n in numbers]
                    triangles += [(face[0], face[n - 1], face[n]) for n in range(2, len(face))]
        return cls(np.array(vertices, np.float64), np.array(triangles))

    def write(self, path: Path) -> Path:
        with path.open("w") as file:
            np.savetxt(file, self.vertices, "v %.9g %.9g %.9g")
            np.savetxt(file, self.triangles + 1, "f %d %d %d")
        return path

    def frame(self) -> tuple[np.ndarray, float]:
        """The centre of the box, and the unit in which the farthest vertex is at `RADIUS` from it."""
        # Some files have vertices that no face uses.
        used = self.vertices[np.unique(self.triangles)]
        centre = (used.min(0) + used.max(0)) / 2
        return centre, float(np.linalg.norm(used - centre, axis=1).max() / RADIUS)

    def normalised(self) -> Self:
        centre, unit = self.frame()
        return type(self)((self.vertices - centre) / unit, self.triangles)

    def is_closed(self) -> bool:
        """Whether each edge is walked as often one way as the other. Only then is there an exact inside."""
        # Files repeat a vertex at a seam, so positions are compared and not indices.
        starts = np.unique(self.vertices, axis=0, return_inverse=True)[1].ravel()[self.triangles]
        ends, count = np.roll(starts, 1, axis=1), len(self.vertices)
        return np.array_equal(np.sort(starts * count + ends, axis=None), np.sort(ends * count + starts, axis=None))

    def surface_points(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Points that are uniform by area."""
        corners = self.vertices[self.triangles]
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        chosen = corners[random.choice(len(areas), count, p=areas / areas.sum())]
        return np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), count), chosen)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Counts the triangles above each point. Each counts with its facing, so that overlapping parts stay inside.

        A ray exactly through an edge misses both its triangles, which random points in f64 do not meet with.
        """
        low, high = self.vertices[:, :2].min(0), self.vertices[:, :2].max(0)

        def cell(positions: np.ndarray) -> np.ndarray:
            # The cells have a rim, which keeps the points beside the mesh away from all but its outermost triangles.
            return np.clip((positions[..., :2] - low) / (high - low) * (CELLS - 3) + 1, 0, CELLS - 1).astype(np.int64)

        # Sorted by cell, the points under one row of a triangle's box are a single run.
        keys = cell(points) @ [1, CELLS]
        order = np.argsort(keys)
        cell_starts = np.searchsorted(keys[order], np.arange(CELLS**2 + 1))
        corners = self.vertices[self.triangles]
        first, last = cell(corners.min(1)), cell(corners.max(1))
        triangle, row = spans(first[:, 1], last[:, 1] + 1)
        starts = cell_starts[row * CELLS + first[triangle, 0]]
        ends = cell_starts[row * CELLS + last[triangle, 0] + 1]
        winding = np.zeros(len(points), np.int64)
        for runs in np.array_split(np.arange(len(row)), int((ends - starts).sum()) // PAIRS_AT_ONCE + 1):
            run, place = spans(starts[runs], ends[runs])
            x, y, z = (corners[triangle[runs][run]] - points[order[place], None]).T
            weights = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
            facing = (weights > 0).all(0).astype(np.int64) - (weights < 0).all(0)
            np.add.at(winding, order[place], facing * (facing * (weights * z).sum(0) > 0))
        return winding != 0


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every value of every range, after the index of the range that it is from."""
    lengths = ends - starts
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return owner, np.arange(len(owner)) + (ends - np.cumsum(lengths))[owner]


def bumpy_sphere(triangles: int) -> Mesh:
    """A closed mesh of about that many triangles."""
    rings = round((triangles / 4) ** 0.5)
    around = triangles // (2 * rings)
    ring, step = np.mgrid[:rings, :around]
    down, turn = np.pi * (ring.ravel() + 1) / (rings + 1), 2 * np.pi * step.ravel() / around
    directions = np.stack([np.sin(down) * np.cos(turn), np.sin(down) * np.sin(turn), np.cos(down)], -1)
    directions = np.vstack([directions, [0, 0, 1], [0, 0, -1]])
    here, beside = ring * around + step, ring * around + (step + 1) % around
    top, bottom = np.full(around, here.size), np.full(around, here.size + 1)
    strips = [
        (top, here[0], beside[0]),
        (here[:-1], here[1:], beside[1:]),
        (here[:-1], beside[1:], beside[:-1]),
        (here[-1], bottom, beside[-1]),
    ]
    radii = 0.8 + 0.08 * np.sin(11 * directions).prod(1, keepdims=True)
    return Mesh(radii * directions, np.vstack([np.stack(strip, -1).reshape(-1, 3) for strip in strips]))


@dataclass(frozen=True)
class Reference:
    """Points in a mesh's own units. An open mesh has no `inside`."""

    unit: float
    surface: np.ndarray
    cube: np.ndarray
    inside: np.ndarray | None


@lru_cache(maxsize=4)
def reference(path: Path) -> Reference:
    mesh, random = Mesh.read(path), np.random.default_rng(0)
    centre, unit = mesh.frame()
    surface = mesh.surface_points(SURFACE_POINTS, random)
    cube = centre + unit * random.uniform(-1, 1, (CUBE_POINTS, 3))
    return Reference(unit, surface, cube, mesh.contains(cube) if mesh.is_closed() else None)


def figures(field: Field, path: Path) -> dict[str, float]:
    """The `surface_error`, and for a closed mesh the `iou`, as they would be with the mesh and the field normalised."""
    wanted = reference(path)
    found = {"surface_error": float(np.abs(field(wanted.surface)).mean() / wanted.unit)}
    if wanted.inside is not None:
        inside = field(wanted.cube) < 0
        found["iou"] = float((inside & wanted.inside).sum() / (inside | wanted.inside).sum())
    return found
