"""What the site shows for one kind of spec besides its summary: charts, formulas and a form."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from costmodel.catalog import Catalog
from costmodel.kinds import prepare
from costmodel.kinds.base import Figures
from planner.presentation.formulas import Formula
from web.charts import Chart
from web.charts.timeline import Timeline
from web.spec_forms.scenario import KindForm


@dataclass(frozen=True)
class PlanInputs:
    """A plan's spec and the catalog entries that it froze."""

    spec: Any
    catalog: Catalog

    @cached_property
    def job(self) -> Any:
        return prepare(self.spec, self.catalog).job


@dataclass(frozen=True)
class Neighbours:
    """Charts of the same job with one thing varied. They take a search, so the page fetches them afterwards."""

    varied: str
    charts: Callable[[], list[Chart]]
    is_wide: bool = False


@dataclass(frozen=True)
class Exhibits:
    """What a plan's page shows beside its summary, in order."""

    charts: list[Chart] = field(default_factory=list)
    model_charts: list[Chart] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)
    timeline: Timeline | None = None
    shown_tables: tuple[str, ...] = ()
    """The titles of the summary's tables that these take the place of, besides the charts' own."""


@dataclass(frozen=True)
class KindPage:
    exhibits: Callable[[Any, PlanInputs | None], Exhibits] = lambda _result, _inputs: Exhibits()
    """Builds the charts and formulas from a result.

    The inputs are None for a plan that another version of the cost model made, so that two versions' figures never mix.
    """
    forms: tuple[type[KindForm], ...] = ()
    """The kind's forms in the editor, one for each usual job. Without one, its specs are written as YAML."""
    neighbours: Callable[[Any, PlanInputs], Neighbours | None] = lambda _result, _inputs: None
    """Shown between the exhibits' two groups of charts."""
    first_sweep: Callable[[Figures], tuple[str, str] | None] = lambda _headline: None
    """The field and the values that a new sweep's form suggests. The headline is empty until the plan is done."""
    template: str = "web/plans/result.html"
    """Draws the summary and the exhibits."""
