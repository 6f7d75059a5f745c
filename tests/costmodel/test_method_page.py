"""The figures and the links to code in the manual's pages on the method and the architecture."""

import re

import pytest

from tests.support.method_page import PAGE, rewritten, worked_tables
from tests.support.pages import worked_out


@pytest.fixture(scope="module")
def worked():
    return worked_tables()


def test_the_arithmetic_on_the_page_comes_to_the_cost_models_figures(worked):
    """Each number shown is rounded to three digits."""
    for row in (row for rows in worked.values() for row in rows):
        assert worked_out(row.worked) == pytest.approx(row.value, rel=0.01), row.name


def test_the_page_has_todays_figures(worked):
    assert PAGE.read_text(encoding="utf-8") == rewritten(worked), "Run `make method`, and read the page again."


@pytest.mark.parametrize("page", [PAGE, PAGE.with_name("architecture.md")], ids=lambda page: page.name)
def test_a_name_that_links_to_code_is_defined_there(page):
    links = re.findall(r"\[`(\w+)`\]\(([^)]+\.py)\)", page.read_text(encoding="utf-8"))
    assert links
    for name, path in links:
        source = (page.parent / path).read_text(encoding="utf-8")
        assert re.search(rf"^ *(def|class) {name}\b|^{name}\b", source, re.MULTILINE), (name, path)
