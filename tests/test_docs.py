"""Every link between the project's pages leads somewhere."""

import re

import pytest
from snippets import CHECKOUT

PAGES = sorted(
    page for folder in (".", "docs", "rules") for page in (CHECKOUT / folder).glob("*.md")
)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (CHECKOUT / "README.md").read_text("utf-8")))
    assert listed == {page.name for page in (CHECKOUT / "docs").glob("*.md")}
