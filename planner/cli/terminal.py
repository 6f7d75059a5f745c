"""Draws reports in the terminal."""

import typer
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from planner.presentation.report import Tone
from planner.presentation.summary import Figure, Section

WIDEST = 100
BAR_CELLS = 20
GAP = 2
"""The spaces before a titled block, and between two columns."""
STYLES: dict[Tone, str] = {
    "answer": "bold cyan",
    "strong": "bold",
    "problem": "bold red",
    "warning": "yellow",
    "plain": "",
    "detail": "dim",
}


def printable(text: str) -> str:
    """Replaces unprintable characters with spaces, so that users' text cannot start a line or an escape sequence."""
    return "".join(char if char.isprintable() else " " for char in text)


def say(line: str, *, err: bool = False) -> None:
    typer.echo(printable(line), err=err)


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", err=True)


class Terminal:
    """Prints the parts of a report, with a blank line around each."""

    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False)
        self.console.width = min(self.console.width, WIDEST)
        self.console.print()

    def paragraph(self, text: str | None, tone: Tone = "plain") -> None:
        if text:
            self._block(Text(printable(text), style=STYLES[tone]))

    def bullets(self, title: str, sentences: list[str], tone: Tone = "plain") -> None:
        grid = Table.grid(padding=(0, 1))
        grid.add_column()
        grid.add_column(overflow="fold")
        for sentence in sentences:
            grid.add_row("-", printable(sentence), style=STYLES[tone])
        if sentences:
            self._block(grid, title)

    def figures(self, title: str, figures: list[Figure]) -> None:
        grid = Table.grid(padding=(0, GAP))
        grid.add_column()
        grid.add_column(justify="right", style="bold")
        grid.add_column(style="dim")
        for figure in figures:
            grid.add_row(*map(printable, (figure.label, figure.value, figure.note)))
        if figures:
            self._block(grid, title)

    def table(self, section: Section) -> None:
        """In a narrow terminal a cell takes more lines, so that no name or figure is cut short."""
        brick = "█" if self.console.encoding.startswith("utf") else "#"
        table = Table(box=None, pad_edge=False, header_style="dim")
        for index, heading in enumerate(section.columns):
            table.add_column(printable(heading), justify="right" if index else "left", overflow="fold")
        for row in section.rows:
            bar = [] if row.share is None else [Text(brick * round(row.share * BAR_CELLS), style="cyan")]
            table.add_row(*map(printable, row.cells), *bar, style="bold" if row.marked else "")
        self._block(table, section.title)

    def command(self, title: str, command: str | None, note: str | None) -> None:
        if command or note:
            self.console.print(Text(title, style="bold"))
        if command:
            self.console.print(command, soft_wrap=True, end="\n\n")
        self.paragraph(note)

    def _block(self, content: Text | Table, title: str = "") -> None:
        if title:
            self.console.print(Text(printable(title), style="bold"))
        self.console.print(Padding(content, (0, 0, 0, GAP if title else 0), expand=False))
        self.console.print()
