"""The page's button that downloads a model as a C library."""

import tarfile

from browsing import write
from playwright.sync_api import expect


def test_the_button_gives_an_archive_or_says_why_not(page):
    write(page, "fn main(x: float32[n]) { y = exp(x); return y }")
    with page.expect_download() as download:
        page.click("#export")
    with tarfile.open(download.value.path()) as archive:
        assert b"x: float32[n]" in archive.extractfile("model.h").read()
    write(page, 'fn main(x: {"kind": "object"}) { return x }')
    page.click("#export")
    expect(page.locator("#diagnostics")).to_contain_text("the input")
