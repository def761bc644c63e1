"""Runs the `pupil` program and its peers as a user would."""

import json
import os
import platform
import queue
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("PUPIL_BENCH_PROGRAM", "pupil")
STRIPED = ROOT / "sketches" / "striped" / "teacher.frag"
TEACHERS = ROOT / "bench" / "teachers"
FULL_HD = (1920, 1080)
TIMEOUT_SECONDS = 120

Event = dict[str, Any]
Size = tuple[int, int]

_scratch = tempfile.TemporaryDirectory(prefix="pupil-bench-")


class Failure(Exception):
    """A program did not do its job, so there is no figure."""


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch.name))


def environment(variables: dict[str, str] | None) -> dict[str, str]:
    """Pupil gets a cache of its own, so that nothing which `auto` remembers changes the figures."""
    return {**os.environ, "PUPIL_CACHE_DIR": str(Path(_scratch.name, "cache")), **(variables or {})}


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float

    @property
    def last_event(self) -> Event:
        return dict(json.loads(self.output.splitlines()[-1]))


def run(*command: object, variables: dict[str, str] | None = None) -> Run:
    words = [str(word) for word in command]
    began = time.perf_counter()
    done = subprocess.run(words, env=environment(variables), capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise Failure(f"{' '.join(words)} ended with status {done.returncode}\n{done.stdout}{done.stderr}")
    return Run(done.stdout, time.perf_counter() - began)


def pupil(*arguments: object) -> Run:
    return run(PROGRAM, *arguments)


def peak_bytes(*arguments: object) -> int:
    """The most memory that a run of Pupil holds. With a software driver, that includes the device's."""
    # A child's count starts from its parent's size, so the parent is a small, new interpreter.
    watch = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    max_rss = int(run(sys.executable, "-S", "-c", watch, PROGRAM, *arguments).output)
    # macOS counts in bytes, and other systems in KiB.
    return max_rss if sys.platform == "darwin" else max_rss * 1024


def peer_events(name: str, *arguments: object) -> list[Event]:
    # These variables are unset because they would restrict OpenBLAS to old, slower kernels.
    plain = ["env", "-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE"]
    command = [*plain, sys.executable, "-m", f"bench.peers.train_{name}", *arguments]
    output = run(*command, variables={"PYTHONPATH": str(ROOT)}).output
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def peer(name: str, batch: int) -> Event:
    return peer_events(name, batch)[-1]


def sketch(teacher: Path, size: Size, options: str = "") -> Path:
    """A sketch that learns `teacher`, with further `options` for `learn`."""
    folder = new_folder()
    shutil.copy(teacher, folder / "teacher.frag")
    shutil.copy(TEACHERS / "common.glsl", folder)
    (folder / "sketch.rhai").write_text(
        f'let source = target("source", #{{ size: {list(size)}, format: "rgba32f" }});\n'
        'draw(source, #{ fragment: "teacher.frag", push: |f| #{ state: [f.width, f.height, f.parameter, 0] } });\n'
        f"show(learn(source, #{{ {options} }}));\n"
    )
    return folder


def learn(source: Path, backend: str = "portable", variables: dict[str, str] | None = None, **flags: object) -> Event:
    """The `done` event of `pupil learn`."""
    words = [word for flag, value in flags.items() for word in (f"--{flag}", value)]
    command = [PROGRAM, "learn", source, "--out", new_folder(), "--json", "--backend", backend, *words]
    return run(*command, variables=variables).last_event


def update_seconds(done: Event) -> float:
    return float((done["train_seconds"] - done["sampling_seconds"]) / done["steps"])


def picture(*arguments: object) -> np.ndarray:
    """The colours that `pupil render` or `pupil eval` gives."""
    path = new_folder() / "picture.npy"
    pupil(*arguments, "--out", path)
    colours = np.array(np.load(path)[..., :3])
    path.unlink()
    return colours


def evaluate(fit: str, size: Size, parameter: float, backend: str = "portable") -> np.ndarray:
    return picture("eval", fit, "--size", f"{size[0]}x{size[1]}", "--parameter", parameter, "--backend", backend)


@cache
def device() -> dict[str, str]:
    """What `pupil devices` says of the device that Pupil takes by default."""
    listed = re.split(r"^\d+: ", pupil("devices").output, flags=re.MULTILINE)[1:]
    kinds = ("(discrete GPU)", "(integrated GPU)", "(virtual or other)", "(software)")
    usable = (text for kind in kinds for text in listed if kind in text and "unusable" not in text)
    name, *rows = next(usable).splitlines()
    return {"name": name, **{row[:16].strip(): row[16:] for row in rows}}


def is_software() -> bool:
    return "(software)" in device()["name"]


def hardware() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    processor = f"{model[1] if model else platform.machine()}, {os.cpu_count()} logical cores"
    return f"Processor: {processor}. Device: {device()['name']}. Driver: {device()['driver']}."


class Session:
    """A live session with no window."""

    def __init__(
        self, folder: Path, variables: dict[str, str] | None = None, flags: Sequence[str] = (), program: str = PROGRAM
    ) -> None:
        self.events: queue.Queue[tuple[float, Event]] = queue.Queue()
        self.began = time.perf_counter()
        command = [program, "run", str(folder), "--headless", "--json", *flags]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, env=environment(variables), stdin=pipe, stdout=pipe, encoding="utf-8")
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in self.process.stdout or []:
            self.events.put((time.perf_counter(), json.loads(line)))
        self.events.put((time.perf_counter(), {"event": "error", "message": "the session ended"}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def wait_for(self, kind: str) -> tuple[float, Event]:
        """The next event of that kind, and when it came."""
        while True:
            try:
                when, event = self.events.get(timeout=TIMEOUT_SECONDS)
            except queue.Empty:
                raise Failure(f"no `{kind}` event came") from None
            if event["event"] == "error" or event.get("ok") is False:
                raise Failure(event["message"])
            if event["event"] == "warning":
                print(f"warning: {event['message']}", file=sys.stderr)
            if event["event"] == kind:
                return when, event

    def ask(self, command: str) -> Event:
        print(command, file=self.process.stdin, flush=True)
        return self.wait_for("reply")[1]

    def frame_seconds(self, frames: int) -> float:
        began = time.perf_counter()
        self.ask(f"step {frames}")
        return (time.perf_counter() - began) / frames

    def status_once_training(self) -> Event:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (status := self.ask("status"))["loss"] is None:
            if time.monotonic() > deadline:
                raise Failure("the session reported no loss")
            time.sleep(0.02)
        return status
