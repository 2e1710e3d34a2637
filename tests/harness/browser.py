"""Headless Chromium, and a tab with the console in it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from harness.service import Service

# Playwright itself turns off the sandbox and Chromium's background traffic.
FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH; tests/run.sh installs it"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


class Tab:
    """A page, with short ways to find things as a person does: by role and name."""

    def __init__(self, page: Page, service: Service) -> None:
        self.page = page
        self.service = service
        # So that the service comes back at the same address after a restart.
        service.flags["http"] = service.http.partition("//")[2]

    def sign_in(self) -> "Tab":
        self.page.goto(self.service.CreateSignInLink().url)
        self.role("heading", "Sessions").wait_for()
        return self

    def open(self, section: str, name: str = "") -> "Tab":
        path = f"{section}/{quote(name, safe='')}" if name else section
        self.page.goto(f"{self.service.http}/#/{path}")
        return self

    def role(self, role: Any, name: str) -> Locator:
        return self.page.get_by_role(role, name=name, exact=True)

    def click(self, button: str) -> None:
        self.role("button", button).click()

    def field(self, label: str) -> Locator:
        """In the open dialog, if there is one."""
        dialog = self.page.get_by_role("dialog")
        return (dialog if dialog.count() else self.page).get_by_label(label, exact=True)

    def row(self, text: str) -> Locator:
        return self.page.get_by_role("row").filter(has_text=text)

    def fact(self, name: str) -> Locator:
        """The value beside a name, in a list of facts."""
        return self.page.locator(f".facts dt:text-is('{name}') + dd")

    def set_hidden(self, hidden: bool) -> None:
        """A headless browser shows every tab, so the page is only told that it is hidden."""
        self.page.evaluate(
            """hidden => {
                Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    @property
    def main(self) -> Locator:
        return self.page.get_by_role("main")

    @property
    def state(self) -> Locator:
        """The badge beside the page's title."""
        return self.page.locator(".page-header .badge")

    @property
    def transcript(self) -> Locator:
        return self.role("region", "Transcript")
