"""Draws a summary in the terminal."""

import typer
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from planner.presentation.summary import Section, Summary

WIDEST = 100
BAR_CELLS = 20


def printable(text: str) -> str:
    """Replaces unprintable characters with spaces, so that users' text cannot start a line or an escape sequence."""
    return "".join(char if char.isprintable() else " " for char in text)


def say(line: str, *, err: bool = False) -> None:
    typer.echo(printable(line), err=err)


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", err=True)


def print_summary(summary: Summary) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, WIDEST)

    def block(content: Text | Table, title: str | None = None) -> None:
        if title:
            console.print(Text(title, style="bold"))
        console.print(Padding(content, (0, 0, 1, 2 if title else 0), expand=False))

    console.print()
    block(Text(printable(summary.answer), style="bold cyan"))
    for text, style in (
        (summary.budget, "bold"),
        (summary.problem, "bold red"),
        (summary.overrun, "bold yellow"),
        *((finding, "") for finding in summary.findings),
        (summary.bottleneck, ""),
    ):
        if text:
            block(Text(printable(text), style=style))
    if summary.remedies:
        block(_bullets([each.change for each in summary.remedies], ""), "What would fit")
    if summary.warnings:
        block(_bullets(summary.warnings, "yellow"), "Warnings")
    if summary.figures:
        grid = Table.grid(padding=(0, 2))
        for justify, style in (("left", ""), ("right", "bold"), ("left", "dim")):
            grid.add_column(justify=justify, style=style)  # type: ignore[arg-type]
        for figure in summary.figures:
            grid.add_row(figure.label, figure.value, printable(figure.note))
        block(grid, "Figures")
    for section in summary.sections:
        block(_table(section, "█" if console.encoding.startswith("utf") else "#"), section.title)
    if summary.command or summary.command_note:
        console.print(Text("To run it", style="bold"))
    if summary.command:
        console.print(summary.command, soft_wrap=True, end="\n\n")
    if summary.command_note:
        block(Text(printable(summary.command_note)))
    if summary.assumptions:
        block(_bullets(summary.assumptions, "dim"), "Assumptions")


def _bullets(sentences: list[str], style: str) -> Table:
    grid = Table.grid(padding=(0, 1))
    for sentence in sentences:
        grid.add_row("-", printable(sentence), style=style)
    return grid


def _table(section: Section, brick: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for index, heading in enumerate(section.columns):
        table.add_column(heading, justify="right" if index else "left")
    for row in section.rows:
        bar = [] if row.share is None else [Text(brick * round(row.share * BAR_CELLS), style="cyan")]
        table.add_row(*map(printable, row.cells), *bar, style="bold" if row.marked else "")
    return table
