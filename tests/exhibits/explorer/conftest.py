import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.browser import check_browser_installation, find_browser


@pytest.fixture(scope="module")
def open_page():
    """Return a context manager that opens a file, and fails on any script error, warning or further request."""
    if instructions := check_browser_installation():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(instructions)

    @contextmanager
    def open_file(path):
        page, problems = browser.new_page(viewport={"width": 1200, "height": 900}, locale="en-US"), []
        page.on("request", lambda request: request.frame.url == "about:blank" or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: message.type in {"error", "warning"} and problems.append(message.text))
        try:
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]")
            yield page, problems
        finally:
            page.close()
            assert problems == []

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser())
        yield open_file
