"""The figures that a spec's keys resolve to."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from costmodel.catalog.calibration import Calibration
from costmodel.catalog.entries import ALREADY_CHECKED, Accelerator, Cluster, ModelConfig, Price
from costmodel.core.errors import SpecError, quoted, suggestion

Entry = TypeVar("Entry")


class Catalog(BaseModel):
    """Entries by their lower-case keys: the built-in ones, a database's, or only those that one plan used."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    accelerators: dict[str, Accelerator] = {}
    clusters: dict[str, Cluster] = {}
    prices: dict[str, Price] = {}
    models: dict[str, ModelConfig] = {}
    calibrations: dict[str, Calibration] = {}
    """Those that are switched on, by their clusters' keys."""

    @classmethod
    def from_stored(cls, tables: Mapping[str, Any]) -> Self:
        """A config is built only once a spec names it, so that one neither slows nor stops the use of the others."""
        return cls.model_validate(tables, context=ALREADY_CHECKED)

    def uncalibrated(self) -> Self:
        """The same entries with no calibration switched on, for setting measured runs against the plain model."""
        return self.model_copy(update={"calibrations": {}})

    def __or__(self, other: "Catalog") -> "Catalog":
        return Catalog(**{name: entries | getattr(other, name) for name, entries in self})


def look_up(entries: Mapping[str, Entry], key: str, *, field: str, noun: str) -> Entry:
    """An unknown key is an error that suggests near ones, never a fallback."""
    if key not in entries:
        raise SpecError.at(field, f"Unknown {noun} {quoted(key)}. {suggestion(key, entries)}")
    return entries[key]
