"""What a file must do the same way throughout: its decimal mark, and its order of day and month."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from costmodel.core.errors import quoted

Value = TypeVar("Value")


class Sample(NamedTuple):
    line: int
    text: str


Survey = Callable[[], Iterable[tuple[str, Iterable[Sample]]]]
"""A function that scans the whole file, yielding a column's name and a batch of its cells at a time."""


@dataclass
class Convention(Generic[Value]):
    """Infers a file's decimal mark or date order. An unambiguous cell settles it for the ambiguous ones."""

    readings: Callable[[str], Mapping[str, Value]]
    """A cell's value under each convention that makes sense of it."""
    default: Callable[[str], str | None]
    """The convention to assume for a cell if nothing in the file shows it."""
    survey: Survey
    subject: str
    unreadable: str
    ambiguous: str
    _shown: dict[str, Sample] = field(default_factory=dict)
    _surveyed: bool = False

    def read(self, cell: Sample) -> Value:
        """A cell's value under the file's convention. Raises `ValueError` with the cause."""
        readings = self.readings(cell.text)
        if not readings:
            raise ValueError(self.unreadable)
        if len(readings) == 1:
            self._show(next(iter(readings)), cell)
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if not self._shown and not self._surveyed:
            self._shown, self._surveyed = self._evidence(), True
        if len(self._shown) > 1:
            one, other = (f"row {line:,} has {quoted(text)}" for line, text in self._shown.values())
            raise ValueError(f"The file mixes {self.subject}: {one} and {other}. Use one throughout.")
        convention = next(iter(self._shown), None) or self.default(cell.text)
        if convention is None:
            raise ValueError(self.ambiguous)
        self._shown.setdefault(convention, cell)
        return readings[convention]

    def _show(self, convention: str, cell: Sample) -> None:
        for other, (line, text) in self._shown.items():
            if other != convention:
                raise ValueError(f"The file mixes {self.subject}: row {line:,} has {quoted(text)}. Use one throughout.")
        self._shown.setdefault(convention, cell)

    def _evidence(self) -> dict[str, Sample]:
        """Scans the file for an unambiguous cell of each convention.

        Columns of names are ignored, since a cell there only happens to look like a number or a date.
        """
        shown: dict[str, dict[str, Sample]] = {}
        of_names = set()
        for column, cells in self.survey():
            for cell in () if column in of_names else cells:
                readings = self.readings(cell.text)
                if len(readings) == 1:
                    shown.setdefault(column, {}).setdefault(next(iter(readings)), cell)
                elif not readings and any(map(str.isdigit, cell.text)):
                    of_names.add(column)
                    break
        return {key: cell for column, cells in shown.items() if column not in of_names for key, cell in cells.items()}
