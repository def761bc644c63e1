"""What the runners share. Each runs exported code outside Pupil, and takes a JSON list of jobs as its argument."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Job:
    """Calls one function at points. `paths` has its file last, after any other exports that share the shader."""

    paths: list[Path]
    declaration: str
    points: np.ndarray
    out: Path
    # Whether each image's top row becomes its texture's last.
    flipped: bool

    @property
    def code(self) -> str:
        macros = [f"#define {path.stem}_FLIPPED\n" for path in self.paths if self.flipped]
        return "".join(macros + [path.read_text(encoding="ascii") for path in self.paths])

    @property
    def textures(self) -> list[Path]:
        beside = (path.with_name(f"{path.stem}_texture.png") for path in self.paths)
        return [path for path in beside if path.exists()]

    def call(self) -> tuple[str, int]:
        """Statements that fill `test_y` from `test_x`, in the declaration's language, and the number of outputs."""
        is_wgsl = self.declaration.startswith("fn ")
        before, parameters, after = re.split(r"[()]", self.declaration)
        returned, name = before.split()
        if is_wgsl:
            returned = after.removeprefix(" -> ") or "void"
        inputs = (f"test_x[{n}]" for n in range(self.points.shape[1]))
        lines: list[str] = []
        arguments: list[str] = []
        results: list[tuple[str, str]] = []

        def declare(kind: str, value: str) -> tuple[str, str]:
            variable = f"test_{len(lines)}"
            lines.append(f"{'var' if is_wgsl else kind} {variable} = {value};")
            return variable, kind

        for parameter in re.findall(r"\w+: (?:ptr<[^>]+>|\w+)" if is_wgsl else r"[^,]+", parameters):
            words = re.findall(r"\w+", parameter)
            label, kind = (words[0], words[-1]) if is_wgsl else (words[-1], words[-2])
            components = ["0.0" if label.startswith("out") else next(inputs) for _ in range(size(kind))]
            value = f"{kind}({', '.join(components)})"
            if label.startswith("arg"):
                arguments.append(value)
            else:
                results.append(declare(kind, value))
                arguments.append(("&" if is_wgsl else "") + results[-1][0])
        call = f"{name}({', '.join(arguments)})"
        if returned == "void":
            lines.append(f"{call};")
        else:
            results.insert(0, declare(returned, call))
        outputs = [one + (f"[{n}]" if size(kind) > 1 else "") for one, kind in results for n in range(size(kind))]
        lines += [f"test_y[{n}] = {output};" for n, output in enumerate(outputs)]
        return "\n".join(lines), len(outputs)

    def save(self, values: np.ndarray) -> None:
        np.save(self.out, np.asarray(values, np.float32))


def size(kind: str) -> int:
    found = re.match(r"(?:vec|float)([234])", kind)
    return int(found[1]) if found else 1


def read_jobs() -> list[Job]:
    return [
        Job(list(map(Path, job["paths"])), job["declaration"], np.load(job["points"]), job["out"], job["flipped"])
        for job in json.loads(sys.argv[1])
    ]
