"""What the tools for looking inside a shader, and sound, cost a frame while they are off."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from .product import PROGRAM, Session, hardware, is_software, new_folder
from .report import Row, at_most, duration

ROUNDS = 60
ROUND_SECONDS = 0.03
TARGET_PERCENT = 3
BASELINE = "PUPIL_BENCH_BASELINE"

# It is light, so that any fixed cost shows, and has feedback, so that every frame runs.
SHADER = """#extension GL_EXT_debug_printf : enable
layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour; uniform sampler2D before;
void main() {
    vec4 old = texture(before, uv);
    colour = fract(old + 0.01 * uv.xyxy);
}"""
SCRIPT = """let out = target("out");
draw(out, #{ fragment: "a.frag", bind: #{ before: out.previous } });
"""
PRINTING = SHADER.replace("    colour =", '    debugPrintfEXT("%v4f", old);\n    colour =')
SOUND = 'sound(#{ fragment: "tone.glsl" });'


def feedback(shader: str = SHADER, more: str = "") -> Path:
    folder = new_folder()
    (folder / "a.frag").write_text(shader)
    (folder / "tone.glsl").write_text("vec2 mainSound(int samp, float time) { return vec2(sin(2764.0 * time)); }")
    (folder / "sketch.rhai").write_text(SCRIPT + more)
    return folder


def take_turns(sessions: tuple[Session, Session], frames: int, is_reversed: bool) -> list[float]:
    """The seconds of a frame in each. Their order alternates, so that neither gains by going first."""
    order = -1 if is_reversed else 1
    return [session.frame_seconds(frames) for session in sessions[::order]][::order]


def idle_cost() -> Iterator[Row]:
    yield Row("The machine", hardware(), "")
    flags = ["--size", "640x360" if is_software() else "1920x1080"]
    with ExitStack() as stack:

        def start(folder: Path, *commands: str, more_flags: tuple[str, ...] = (), program: str = PROGRAM) -> Session:
            session = stack.enter_context(Session(folder, flags=[*flags, *more_flags], program=program))
            for command in ("pause", *commands, "step 20"):
                session.ask(command)
            return session

        plain = start(feedback())
        watched = ("watch a.frag:4 old", "inspect signed", "probe 0 0", "watch off", "inspect off")
        pairs = {
            "Looking for NaN, beside `inspect nan off`": (plain, start(feedback(), "inspect nan off")),
            "After `watch off` and `inspect off`": (start(feedback(), *watched), plain),
            "A `debugPrintfEXT`, with no pixel probed": (start(feedback(PRINTING)), plain),
            "A sound shader, with `--mute`": (start(feedback(more=SOUND), more_flags=("--mute",)), plain),
        }
        if BASELINE in os.environ:
            pairs["Beside a build without these tools"] = (plain, start(feedback(), program=os.environ[BASELINE]))
        frames = max(10, round(ROUND_SECONDS / plain.frame_seconds(50)))
        for what, sessions in pairs.items():
            rounds = [take_turns(sessions, frames, is_reversed=number % 2 == 1) for number in range(ROUNDS)]
            own, other = map(median, zip(*rounds, strict=True))
            percent = round(100 * (median(first / second for first, second in rounds) - 1), 1)
            yield at_most(what, f"a frame takes {duration(own)}; without {duration(other)}", percent, TARGET_PERCENT, "%")
