"""Draws a summary as HTML for a notebook, which has none of the site's styles and brings its own."""

from collections.abc import Iterable
from html import escape

from planner.presentation.summary import Section, Summary


def as_html(summary: Summary) -> str:
    """The answer, the warnings and the figures, with the rest folded away below them."""
    sentences = (summary.budget, summary.problem, summary.overrun, *summary.findings, summary.bottleneck)
    figures = (_row([each.label, each.value, each.note], last_is_text=True) for each in summary.figures)
    to_run = _tag("pre", summary.command) + _tag("p", summary.command_note)
    parts = [
        f"<p>{_tag('strong', summary.answer)}</p>",
        *(_tag("p", sentence) for sentence in sentences),
        _fold("What would fit", _bullets(each.change for each in summary.remedies), is_open=True),
        _fold("Warnings", _bullets(summary.warnings), is_open=True),
        _fold("Figures", _around("table", figures), is_open=True),
        *(_fold(section.title, _table(section)) for section in summary.sections),
        _fold("To run it", to_run),
        _fold("Assumptions", _bullets(summary.assumptions)),
    ]
    # These classes stop Jupyter from typesetting the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _tag(name: str, text: str | None) -> str:
    return f"<{name}>{escape(text)}</{name}>" if text else ""


def _around(name: str, children: Iterable[str]) -> str:
    html = "".join(children)
    return html and f"<{name}>{html}</{name}>"


def _fold(title: str, html: str, *, is_open: bool = False) -> str:
    return html and f"<details{' open' * is_open}>{_tag('summary', title)}{html}</details>"


def _bullets(sentences: Iterable[str]) -> str:
    return _around("ul", (_tag("li", sentence) for sentence in sentences))


def _table(section: Section) -> str:
    rows = [_row(row.cells, "th" if row.marked else "td") for row in section.rows]
    return _around("table", [_row(section.columns, "th"), *rows])


def _row(cells: list[str], name: str = "td", *, last_is_text: bool = False) -> str:
    sides = ["left", *["right"] * (len(cells) - 1 - last_is_text), *["left"] * last_is_text]
    return _around(
        "tr",
        (
            f'<{name} style="text-align: {side}">{escape(cell)}</{name}>'
            for cell, side in zip(cells, sides, strict=True)
        ),
    )
