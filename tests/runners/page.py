"""Uses exported pages in Chromium as a visitor would. Takes a JSON list of steps, and prints what each `open` saw.

| Step                     | Action                                    |
| ["open", FILE]           | The clock stands, since motion is reduced |
| ["set", CONTROL, VALUE]  | Moves a slider, or picks from a menu      |
| ["drag", X, Y]           | By so many pixels, across the canvas      |
| ["play"]                 | Lets the clock run for some frames        |
| ["size", WIDTH, HEIGHT]  | Of the canvas                             |
| ["snap", FILE]           | Writes the canvas as an array             |
"""

import base64
import io
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from browser import offline_browser
from PIL import Image
from playwright.sync_api import Page

SET = "(input, value) => { input.value = value; input.dispatchEvent(new Event('input')); }"
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def visit(page: Page, file: str) -> dict[str, Any]:
    page.goto(Path(file).resolve().as_uri())
    page.wait_for_selector("canvas[data-frames], #problem:not(:empty)", timeout=120_000)
    return {
        "title": page.title(),
        "problem": page.text_content("#problem"),
        "about": page.text_content("#about"),
        "controls": [control.get_attribute("name") for control in page.query_selector_all("input, select")],
        "scripts": len(page.query_selector_all("script")),
    }


def act(page: Page, step: list[Any]) -> None:
    match step:
        case ["set", name, value]:
            page.eval_on_selector(f"[name='{name}']", SET, value)
        case ["drag", x, y]:
            page.mouse.move(10, 10)
            page.mouse.down()
            page.mouse.move(10 + x, 10 + y)
            page.mouse.up()
        case ["play"]:
            page.click("#play")
            page.wait_for_timeout(500)
            page.evaluate(TWO_FRAMES)
            page.click("#play")
        case ["size", width, height]:
            style = f"flex: none; width: {width}px; height: {height}px"
            page.eval_on_selector("canvas", "(canvas, style) => canvas.style = style", style)
        case ["snap", file]:
            page.evaluate(TWO_FRAMES)
            page.evaluate(TWO_FRAMES)
            png = base64.b64decode(page.eval_on_selector("canvas", "canvas => canvas.toDataURL()").split(",")[1])
            np.save(file, np.array(Image.open(io.BytesIO(png)).convert("RGBA"), np.float32) / 255)
        case _:
            raise ValueError(step)


def main() -> None:
    seen: dict[str, list[Any]] = {"pages": [], "errors": [], "requests": []}
    with offline_browser() as browser:
        page = browser.new_page()
        page.on("pageerror", lambda error: seen["errors"].append(error.message))
        page.on("console", lambda line: seen["errors"].append(line.text) if line.type == "error" else None)
        page.on("request", lambda request: seen["requests"].append(request.url))
        for step in json.loads(sys.argv[1]):
            if step[0] == "open":
                seen["pages"].append(visit(page, step[1]))
            else:
                act(page, step)
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
