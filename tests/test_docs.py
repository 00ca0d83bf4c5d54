"""The manual's links, anchors and source paths lead somewhere, and the changelog fits the version."""

import re
from pathlib import Path

import pytest

from depthid import __version__

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "models/README.md"]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_heading(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_model_card_names_source_files_that_exist():
    paths = re.findall(r"`([\w/]+\.py)`", prose(ROOT / "models/README.md"))
    assert paths
    assert [path for path in paths if not any((base / path).exists() for base in (ROOT, ROOT / "edge/depthid"))] == []


def test_unreleased_changes_do_not_carry_a_released_version():
    """Otherwise pip skips an upgrade from a git address, and `status` cannot tell which boards were left behind."""
    newest, *earlier = re.findall(r"(?m)^## (\S+)", prose(ROOT / "CHANGELOG.md"))
    assert newest in ("Unreleased", __version__)
    assert __version__ not in earlier
