"""Several files' results side by side, as `ridgeline estimate a.yaml b.yaml` prints them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.errors import joined
from planner.cli.terminal import GAP, Terminal
from planner.comparisons.summary import compare_results
from planner.presentation.kinds import summarise
from planner.presentation.summary import Row, Section

Named = tuple[str, Mapping[str, Any], Mapping[str, Any]]
"""A file's name, its spec and its result."""


def print_comparison(plans: Sequence[Named], catalog: Catalog) -> None:
    groups, report = compare_results(plans, catalog), Terminal()
    if len(groups) > 1:
        report.paragraph("These specs are of different kinds, so each kind has a table of its own.", "warning")
    for group in groups:
        report.paragraph(group.answer, "answer")
        report.paragraph(" ".join(group.caveats), "warning")
        report.paragraph(group.budget, "strong")
        for part in _in_parts(group.table, report.console.width):
            report.table(part)
        report.bullets(group.why_title, group.why)
    report.bullets("Warnings", _warnings(plans, catalog), "warning")
    report.paragraph("Estimate one file alone for its ranges, its layout and its assumptions.", "detail")


def _in_parts(table: Section, width: int) -> Iterator[Section]:
    """Too wide a table goes on below itself, with the files' names again, so that no name is broken."""
    lines = [table.columns, *(row.cells for row in table.rows)]
    widths = [GAP + max(map(len, column)) for column in zip(*lines, strict=True)]
    parts = [[0]]
    for place in range(1, len(widths)):
        if len(parts[-1]) > 1 and sum(widths[each] for each in (*parts[-1], place)) > width:
            parts.append([0])
        parts[-1].append(place)
    for number, part in enumerate(parts):
        columns, *rows = ([line[place] for place in part] for line in lines)
        yield Section(f"{table.title}, continued" if number else table.title, columns, [Row(cells) for cells in rows])


def _warnings(plans: Sequence[Named], catalog: Catalog) -> list[str]:
    """Each is given once, with the files that it is true of."""
    names = defaultdict[str, list[str]](list)
    for name, spec, result in plans:
        summary = summarise(result, spec, catalog)
        for sentence in filter(None, (summary.problem, summary.overrun, *summary.warnings)):
            names[sentence].append(name)
    return [f"{joined(files)}: {sentence}" for sentence, files in names.items()]
