"""`python -m costmodel.calibration fit` refits the constants, `gains` tries calibration, and `score` prints errors."""

import argparse
import json
from pathlib import Path

from costmodel.calibration import accuracy_page
from costmodel.calibration.fit_constants import fit_table
from costmodel.calibration.gains import GAINS_FILE, STARTS, measure_gains
from costmodel.calibration.measurements import TABLES
from costmodel.calibration.score import FIGURES, measuring, predictions, summarise_errors, width_scales
from costmodel.core.constants import CONSTANTS_FILE, UNSEEN_FILE, builtin_constants, read_constants_file
from costmodel.core.results import ERRORS_FILE


def fit() -> None:
    document = read_constants_file()
    errors: dict[str, object] = {}
    without_source = {}
    constants = {name: entry["prior"] for entries in document.values() for name, entry in entries.items()}
    for table in TABLES:
        print(f"Fitting {len(document[table])} constants to the {table} runs")
        fitted = fit_table(table, constants)
        constants |= fitted.on_all
        without_source[table] = fitted.without
        for name, value in fitted.on_all.items():
            document[table][name]["value"] = value
        by_source = {source: constants | values for source, values in fitted.without.items()}
        left_out = predictions(table, by_source.__getitem__)
        for figure, (its_table, field) in FIGURES.items():
            if its_table == table:
                among = measuring(field, left_out)
                errors[figure] = summarise_errors(field, among, width_scales(figure, among, constants))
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
    arguments = parser.parse_args()
    if arguments.command == "score":
        score(arguments.page)
    else:
        {"fit": fit, "gains": gains}[arguments.command]()
