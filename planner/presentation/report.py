"""A summary as one report from top to bottom, which the terminal and a notebook each draw in their own way."""

from typing import Literal, Protocol

from planner.presentation.summary import Figure, Section, Summary

Tone = Literal["answer", "strong", "problem", "warning", "plain", "detail"]


class Canvas(Protocol):
    """Each method adds one part to a report, unless there is nothing in it."""

    def paragraph(self, text: str | None, tone: Tone = "plain") -> None: ...

    def bullets(self, title: str, sentences: list[str], tone: Tone = "plain") -> None: ...

    def figures(self, title: str, figures: list[Figure]) -> None: ...

    def table(self, section: Section) -> None: ...

    def command(self, title: str, command: str | None, note: str | None) -> None: ...


def draw(summary: Summary, canvas: Canvas) -> None:
    canvas.paragraph(summary.answer, "answer")
    canvas.paragraph(summary.budget, "strong")
    canvas.paragraph(summary.problem, "problem")
    canvas.paragraph(summary.overrun, "warning")
    if to_book := summary.to_book:
        canvas.figures("What to book", to_book.figures)
        canvas.paragraph(to_book.basis)
        if to_book.by_stage:
            canvas.table(to_book.by_stage)
    if summary.caveat not in (None, summary.problem, summary.overrun):
        canvas.paragraph(f"Main caveat. {summary.caveat}", "warning")
    for sentence in (*summary.findings, summary.bottleneck):
        canvas.paragraph(sentence)
    canvas.bullets("What would fit", [each.change for each in summary.remedies])
    canvas.bullets("Warnings", [each for each in summary.warnings if each != summary.caveat], "warning")
    canvas.figures("Figures", summary.figures)
    for section in summary.sections:
        canvas.table(section)
    canvas.command("To run it", summary.command, summary.command_note)
    canvas.bullets("Assumptions", summary.assumptions, "detail")
