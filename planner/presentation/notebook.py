"""Draws a summary as HTML for a notebook, which has none of the site's styles and brings its own."""

from collections.abc import Iterable
from html import escape

from planner.presentation.report import Tone, draw
from planner.presentation.summary import Figure, Section, Summary


def as_html(summary: Summary) -> str:
    draw(summary, page := _Page())
    # These classes stop Jupyter from typesetting the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{page.html}</div>'


class _Page:
    """The sentences and the figures are in view, and the breakdowns and other details are folded away."""

    def __init__(self) -> None:
        self.html = ""

    def paragraph(self, text: str | None, tone: Tone = "plain") -> None:
        is_strong = tone in ("answer", "problem")
        self.html += _around("p", [_tag("strong", text)]) if is_strong else _tag("p", text)

    def bullets(self, title: str, sentences: list[str], tone: Tone = "plain") -> None:
        self._fold(title, _around("ul", (_tag("li", each) for each in sentences)), is_open=tone != "detail")

    def figures(self, title: str, figures: list[Figure]) -> None:
        rows = (_row([each.label, each.value, each.note], last_is_text=True) for each in figures)
        self._fold(title, _around("table", rows), is_open=True)

    def table(self, section: Section) -> None:
        rows = [_row(row.cells, "th" if row.marked else "td") for row in section.rows]
        self._fold(section.title, _around("table", [_row(section.columns, "th"), *rows]))

    def command(self, title: str, command: str | None, note: str | None) -> None:
        self._fold(title, _tag("pre", command) + _tag("p", note))

    def _fold(self, title: str, html: str, *, is_open: bool = False) -> None:
        self.html += html and f"<details{' open' * is_open}>{_tag('summary', title)}{html}</details>"


def _tag(name: str, text: str | None) -> str:
    return f"<{name}>{escape(text)}</{name}>" if text else ""


def _around(name: str, children: Iterable[str]) -> str:
    html = "".join(children)
    return html and f"<{name}>{html}</{name}>"


def _row(cells: list[str], name: str = "td", *, last_is_text: bool = False) -> str:
    sides = ["left", *["right"] * (len(cells) - 1 - last_is_text), *["left"] * last_is_text]
    return _around(
        "tr",
        (
            f'<{name} style="text-align: {side}; padding: 0.2em 0.6em">{escape(cell)}</{name}>'
            for cell, side in zip(cells, sides, strict=True)
        ),
    )
