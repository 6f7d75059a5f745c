"""A number format's rounding in words."""

from costmodel.kinds.precision import PrecisionResult
from planner.presentation.kinds.base import Column, KindWords
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import whole

SHOWN_VALUES = 20


def summarise_precision(result: PrecisionResult) -> Summary:
    total, reference = _exact(result["sum"]), _exact(result["reference_sum"])
    columns = zip(result["values"], result["converted"], result["running_sum"], strict=True)
    rows = [Row([_exact(cell) for cell in cells]) for cells in columns][:SHOWN_VALUES]
    title = "Values" if len(result["values"]) <= SHOWN_VALUES else f"The first {SHOWN_VALUES} values"
    return Summary(
        answer=f"In {result['precision']} the sum is {total}, and in fp32 {reference}.",
        figures=[
            Figure("Overflows", f"{result['overflows']:,}", f"the largest number is {_exact(result['largest'])}"),
            Figure(
                "Underflows", f"{result['underflows']:,}", f"the smallest is {_exact(result['smallest_subnormal'])}"
            ),
            Figure("Resolution", _exact(result["epsilon"]), "the gap from 1 to the next number"),
        ],
        sections=[Section(title, ["Given", "Stored", "Running sum"], rows)],
    )


def formats_section(results: list[PrecisionResult], chosen: str) -> Section:
    """A table of the same values in each number format."""
    rows = [
        Row(
            [
                result["precision"],
                _exact(result["sum"]),
                f"{result['overflows']:,}",
                f"{result['underflows']:,}",
                *(f"{limit:.5g}" for limit in (result["largest"], result["smallest_subnormal"], result["epsilon"])),
            ],
            marked=result["precision"] == chosen,
        )
        for result in results
    ]
    columns = ["Format", "Sum", "Overflows", "Underflows", "Largest", "Smallest", "Resolution"]
    return Section("The same values in every format", columns, rows)


def _exact(value: float | None) -> str:
    return "an overflow" if value is None else f"{value:.8g}"


WORDS = KindWords(
    label="Precision",
    summarise=summarise_precision,
    columns=(
        Column("sum", "Sum", _exact),
        Column("overflows", "Overflows", whole),
        Column("underflows", "Underflows", whole),
    ),
    swept=("sum", "reference_sum", "overflows", "underflows"),
)
