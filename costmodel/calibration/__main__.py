"""`python -m costmodel.calibration fit` refits the constants, `gains` tries calibration, and `score` prints errors."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from costmodel.calibration import accuracy_page
from costmodel.calibration.fit_constants import fit_kind, supporting_sources
from costmodel.calibration.gains import GAINS_FILE, STARTS, measure_gains
from costmodel.calibration.measurements import FITTED_KINDS, TABLES, benchmark_of, tables_of
from costmodel.calibration.score import FIGURES, predictions, summarise_errors
from costmodel.calibration.whole_runs import fit_whole_runs, totals
from costmodel.core.constants import CONSTANTS_FILE, UNSEEN_FILE, builtin_constants, read_constants_file
from costmodel.core.results import ERRORS_FILE, measured_errors


def fit(kinds: Sequence[str]) -> None:
    """The other kinds keep their constants and their errors."""
    document, errors = read_constants_file(), dict(measured_errors())
    without_source = json.loads(UNSEEN_FILE.read_text(encoding="utf-8"))
    constants = dict(builtin_constants())
    for kind in (kind for kind in FITTED_KINDS if kind in kinds):
        print(f"Fitting {len(document[kind])} constants to the {kind} runs")
        fitted = fit_kind(kind, constants)
        constants |= fitted.on_all
        without_source[kind] = fitted.without
        for name, sources in supporting_sources(kind, constants).items():
            document[kind][name] |= {"value": fitted.on_all[name], "sources": sources}
        unseen = {name: constants | values for name, values in fitted.without.items()}
        left_out = {
            table: predictions(table, lambda source, unseen=unseen: unseen[benchmark_of(source)])  # type: ignore[misc]
            for table in tables_of(kind)
        }
        errors |= {
            figure: summarise_errors(figure, left_out) for figure, (table, _) in FIGURES.items() if table in left_out
        }
    errors["whole_run"] = fit_whole_runs(totals(constants))
    for path, content in ((CONSTANTS_FILE, document), (ERRORS_FILE, errors), (UNSEEN_FILE, without_source)):
        path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def gains() -> None:
    found = {start: measure_gains(start) for start in STARTS}
    GAINS_FILE.write_text(json.dumps(found, indent=1) + "\n", encoding="utf-8")


def score(page: Path | None) -> None:
    everything = {table: predictions(table, lambda source: builtin_constants()) for table in TABLES}
    tables = accuracy_page.tables(everything)
    print("\n\n".join(tables.values()))
    if page:
        page.write_text(accuracy_page.with_tables(page.read_text(encoding="utf-8"), tables), encoding="utf-8")
        accuracy_page.draw(everything, page.with_suffix(".png"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m costmodel.calibration", description=__doc__)
    parser.add_argument("command", choices=["fit", "gains", "score"])
    parser.add_argument("--page", type=Path, help="with score: rewrite the tables and the chart of this Markdown page")
    parser.add_argument(
        "--only", nargs="+", choices=FITTED_KINDS, metavar="KIND", help="with fit: refit only these of %(choices)s"
    )
    arguments = parser.parse_args()
    if arguments.command == "score":
        score(arguments.page)
    elif arguments.command == "fit":
        fit(arguments.only or FITTED_KINDS)
    else:
        gains()
