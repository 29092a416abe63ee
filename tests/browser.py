"""A headless Chromium that refuses every request for something other than a file."""

import shutil
from contextlib import contextmanager

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def browser_tab():
    """Close it with its module: Playwright runs an event loop, which would get in Dask's way."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := next(filter(None, map(shutil.which, _NAMES)), None)):
        pytest.skip("needs Chromium on the PATH")
    refused = []

    def refuse(route):
        refused.append(route.request.url)
        route.abort()

    with playwright.sync_playwright() as driver:
        flags = [f"--disable-{name}" for name in _QUIET]
        tab = driver.chromium.launch(executable_path=path, args=flags).new_page()
        tab.route(lambda url: not url.startswith("file:"), refuse)
        yield tab
    assert refused == []
