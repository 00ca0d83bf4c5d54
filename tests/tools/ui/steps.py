"""What the page's tests do and check again and again."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from depthid.identity.gallery.store import read_gallery
from tests.identity.gallery.galleries import names

TERMINAL_ADVICE = re.compile(r'"depthid \w|depthid gallery| --\w|depthid/\w+/')


def press(page, button, *keys):
    """By keyboard, once the button is no longer busy."""
    found = page.get_by_role("button", name=button, exact=True)
    expect(found).to_be_enabled()
    found.focus()
    for key in ("Enter", *keys):
        page.keyboard.press(key)


def enrol(page, name):
    expect(page.locator("#scene")).to_be_visible()
    page.get_by_label("Name of the person to enrol").fill(name)
    press(page, "Enrol")


def shows(page, selector, text):
    expect(page.locator(selector).filter(has_text=text).first).to_be_visible()
    assert not TERMINAL_ADVICE.search(page.locator("body").inner_text())


def stored_names(path):
    return names(read_gallery(path, None))


def check_accessibility(page, scheme):
    page.emulate_media(color_scheme=scheme)
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
