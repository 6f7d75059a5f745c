"""One of the results that are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from costmodel.catalog import Catalog
from costmodel.kinds.base import Figures


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    name: str
    kind: str
    spec: Mapping[str, Any]
    result: Figures
    """Empty until there is one. A headline will do, except for a kind that has stages."""
    catalog: Catalog
    cost_model_version: str = ""
    changes: Sequence[str] = ()
    """Why its figures are out of date, if they are."""

    @property
    def fits(self) -> bool:
        """Whether it has figures that describe a run that could happen."""
        return bool(self.result) and self.result.get("fits") is not False

    def __str__(self) -> str:
        """Its name as a sentence quotes it."""
        return f"“{self.name}”"
