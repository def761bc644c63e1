"""Prints the licences of all that is linked into the program. The one argument is the target's triple."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "=" * 100


@dataclass(frozen=True)
class Component:
    title: str
    texts: list[str]


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace").strip()


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.decode()


def linked_crates(target: str) -> list[dict]:
    """Macros and build scripts are left out, since none of their code is in the program."""
    tree = cargo("tree", "--target", target, "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", target))["packages"]
    return [crate for crate in packages if crate["source"] and (crate["name"], f"v{crate['version']}") in linked]


def standard_text(crate: dict) -> str:
    """For a crate that names its licence, and has no copy of it."""
    choices = re.split(r" OR |/", crate["license"] or "")
    if "MIT" in choices:
        holders = ", ".join(crate["authors"]) or f"the authors of {crate['name']}"
        return re.sub(r"Copyright \(c\) .*", lambda _: f"Copyright (c) {holders}", read(ROOT / "LICENSE-MIT"))
    if "Apache-2.0" in choices:
        return read(ROOT / "LICENSE-APACHE")
    sys.exit(f"error: {crate['name']} has no licence file, and there is no standard text here for `{crate['license']}`")


def of_crate(crate: dict) -> Component:
    folder = Path(crate["manifest_path"]).parent
    files: list[Path] = []
    for path in sorted(folder.iterdir()):
        if LICENCE_FILE.match(path.name):
            files += sorted(path.iterdir()) if path.is_dir() else [path]
    source = f", source at {crate['repository']}" if crate["repository"] else ""
    title = f"{crate['name']} {crate['version']} ({crate['license']}){source}"
    return Component(title, [read(file) for file in files] or [standard_text(crate)])


def carried_by(crate: dict) -> list[Component]:
    """What a crate has inside it under other terms than its own."""
    folder = Path(crate["manifest_path"]).parent
    if crate["name"] == "shaderc-sys":
        files = ["shaderc/LICENSE", "glslang/LICENSE.txt", "spirv-tools/LICENSE", "spirv-headers/LICENSE"]
        return [Component(file.split("/")[0], [read(folder / "build" / file)]) for file in files]
    if crate["name"] == "meshopt":
        header = read(folder / "vendor/src/meshoptimizer.h")
        return [Component("meshoptimizer", [header[header.rindex("Copyright (c)") :]])]
    if crate["name"] == "noto-sans-mono-bitmap":
        return [Component("Noto Sans Mono, Copyright 2015 Google LLC", [read(ROOT / "scripts/lib/OFL-1.1.txt")])]
    return []


def main() -> None:
    components = [Component("The Rust standard library (MIT OR Apache-2.0)", [read(ROOT / "LICENSE-APACHE")])]
    for crate in linked_crates(sys.argv[1]):
        components += [of_crate(crate), *carried_by(crate)]
    titles_by_text: dict[str, list[str]] = {}
    for component in components:
        for text in component.texts:
            titles_by_text.setdefault(text, []).append(component.title)
    sections = ["Pupil contains the software below, unchanged. Each licence follows the list of those that it covers."]
    for text, titles in titles_by_text.items():
        sections.append("\n".join([RULE, *titles, RULE, "", text]))
    sys.stdout.buffer.write(("\n\n".join(sections) + "\n").encode())


if __name__ == "__main__":
    main()
