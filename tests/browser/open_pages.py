"""Prints the size of each page that --profile wrote, and the wall time that Chromium takes to open
it. Fails if a page is too large, or if any of its views has an error. With --screenshots DIR, also
saves every view in light and in dark."""

import argparse
import contextlib
import shutil
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

WINDOW = {"width": 1280, "height": 800}
MOST_BYTES = 10_000_000


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def settle(page):
    """Waits until the charts, which are drawn a frame after they get their width, are on screen."""
    for _ in range(3):
        page.evaluate("() => new Promise(requestAnimationFrame)")


def views(page):
    """Opens each view in turn, and gives its id."""
    for tab in page.get_by_role("tab").all():
        tab.click()
        settle(page)
        yield tab.get_attribute("id").removeprefix("tab-")


def check(browser, path, screenshots):
    """Gives the page's faults."""
    size = path.stat().st_size
    faults = (
        [f"it has {size:,} bytes, and must stay under {MOST_BYTES:,}"] if size >= MOST_BYTES else []
    )
    page = browser.new_page(viewport=WINDOW)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    start = time.perf_counter()
    page.goto(path.resolve().as_uri())
    settle(page)
    print(f"{path.name}: {size / 1e6:.2f} MB, opens in {time.perf_counter() - start:.2f} s")
    if not list(views(page)):
        faults.append("it has no views")
    for theme in ("light", "dark") if screenshots else ():
        page.emulate_media(color_scheme=theme)
        for view in views(page):
            page.screenshot(path=screenshots / f"{path.stem}-{view}-{theme}.png")
    page.close()
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--screenshots", type=Path, metavar="DIR")
    options = parser.parse_args()
    with chromium() as browser:
        faults = [
            f"{path}: error: {fault}"
            for path in options.pages
            for fault in check(browser, path, options.screenshots)
        ]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
