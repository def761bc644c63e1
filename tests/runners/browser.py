"""Opens Chromium with no network and no GPU."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import BrowserContext, sync_playwright


@contextmanager
def offline_browser() -> Iterator[BrowserContext]:
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser.new_context(offline=True, viewport={"width": 640, "height": 300}, reduced_motion="reduce")
        browser.close()
