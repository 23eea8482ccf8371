"""A page in Chromium, and the gestures that tests share. It is loaded as a plugin."""

import shutil

import pytest
from harness import PATIENCE
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    assert program, "`deploy/packages.sh browser` installs Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def blank_page(browser):
    """Fails the test on an exception, a breach of the policy, or a request to another host."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    faults, urls = [], []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    elsewhere = [url for url in urls if not url.startswith(page.url)]
    context.close()
    assert not faults and not elsewhere


@pytest.fixture
def page(blank_page, daemon):
    blank_page.goto(daemon.url)
    expect(blank_page.locator("#status")).to_have_text("No errors")
    return blank_page


def settle(page):
    page.wait_for_selector("body:not(.checking)")


def write(page, text):
    page.fill("#assume", "")
    page.fill("#source textarea", text)
    settle(page)


def line(page, number):
    return page.locator("#source .layer > div > div").nth(number - 1)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def drop(page, *paths):
    page.set_input_files("#picker", paths)
    expect(page.locator("#files button")).to_have_count(len(paths))
    settle(page)
