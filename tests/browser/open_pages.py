"""Prints the size of each page that --profile wrote, and the wall time that Chromium takes to open
it. With --screenshots DIR, also saves every view in light and in dark."""

import argparse
import contextlib
import shutil
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

WINDOW = {"width": 1280, "height": 800}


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--screenshots", type=Path, metavar="DIR")
    options = parser.parse_args()
    with chromium() as browser:
        for path in options.pages:
            page = browser.new_page(viewport=WINDOW)
            start = time.perf_counter()
            page.goto(path.resolve().as_uri())
            settle(page)
            opened = time.perf_counter() - start
            print(f"{path.name}: {path.stat().st_size / 1e6:.2f} MB, opens in {opened:.2f} s")
            for theme in ("light", "dark") if options.screenshots else ():
                page.emulate_media(color_scheme=theme)
                for view in views(page):
                    page.screenshot(path=options.screenshots / f"{path.stem}-{view}-{theme}.png")
            page.close()


if __name__ == "__main__":
    main()
