"""The form that starts a sweep. It checks all that it can before the start, and the preview shows the same checks."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import QueryDict
from django.urls import reverse

from costmodel.core.errors import SpecError
from planner.catalog.tables import current_catalog
from planner.presentation.inputs import list_in_words
from planner.presentation.labels import in_words, label
from planner.presentation.words import usd
from planner.scenarios.models import Plan
from planner.sweeps.checks import Trial, try_points
from planner.sweeps.grid import MAX_FIELDS, Grid, read_grid, size
from planner.sweeps.hardware import OwnPrice, own_price, price_list, price_notes, with_own_price
from planner.sweeps.services import SweepFields
from web.kinds import page_for
from web.sweeps.rows import Reading, field_choices, read_row

USUAL_ROWS = 3
MAX_REASONS = 3
MAX_LINK_LENGTH = 2000
_ROWS = [(f"field_{place}", f"values_{place}") for place in range(MAX_FIELDS)]


@dataclass(frozen=True)
class FormRow:
    fields: list[forms.BoundField]
    picks: list[tuple[str, str]]
    """Each value that can be picked, with the address of this form as it would then be."""
    shows_picks: bool


@dataclass(frozen=True)
class Preview:
    points: int
    axes: list[tuple[str, str]]
    prices: list[tuple[str, str]]
    warnings: list[str]


class SweepForm(forms.Form):
    name = forms.CharField(required=False, max_length=200, help_text="Optional.")

    def __init__(self, plan: Plan, data: QueryDict | dict[str, str], *, to_start: bool = False) -> None:
        super().__init__(data)
        self.plan, self.to_start, self.catalog = plan, to_start, current_catalog()
        self.grid: Grid = {}
        self._readings: dict[str, Reading] = {}
        self._trial: Trial | None = None
        choices = field_choices(plan)
        for field, values in _ROWS:
            title = "Vary" if field == "field_0" else "And vary"
            self.fields[field] = forms.ChoiceField(label=title, choices=choices, required=False)
            self.fields[values] = forms.CharField(label="Over", required=False, max_length=20_000)
        if own := own_price(plan.kind, plan.spec, self.catalog):
            self.fields["price"] = _price_field(*own)
            self.data = {"price": OwnPrice.ITS_HARDWARE} | {name: data[name] for name in data}

    @classmethod
    def as_asked(cls, plan: Plan, query: QueryDict) -> "SweepForm":
        """The form as an address fills it in, or else with the sweep that most people want first."""
        first = page_for(plan.kind).first_sweep(plan.headline)
        is_filled = any(name in query for row in _ROWS for name in row)
        return cls(plan, query if is_filled or not first else dict(zip(_ROWS[0], first, strict=True)))

    def clean(self) -> None:
        vary: dict[str, list[Any]] = {}
        for field, values in _ROWS:
            path, text = self.cleaned_data.get(field), self.cleaned_data.get(values)
            if path in vary:
                self.add_error(field, "This is chosen twice. Put all its values in one row.")
            elif text and path == "":
                self.add_error(field, "Choose the field that these values are for.")
            elif path and text is not None:
                reading = self._readings[values] = read_row(self.plan.kind, path, text, self.catalog)
                vary[path] = reading.values
                if reading.problem:
                    self.add_error(values, reading.problem)
        if not self.errors and (vary or self.to_start):
            self._check_grid(vary)

    def sweep_fields(self) -> SweepFields:
        given = {"scenario": self.plan.scenario_id, "vary": self.grid, "name": self.cleaned_data["name"] or None}
        return SweepFields.parse(given)

    def rows(self) -> list[FormRow]:
        self.is_valid()
        return [self._row(field, values) for field, values in _ROWS]

    def preview(self) -> Preview | None:
        if not self.is_valid() or self._trial is None:
            return None
        plan, grid, catalog = self.plan, self.grid, self.catalog
        return Preview(
            points=size(grid),
            axes=[(label(path), list_in_words(path, values, catalog)) for path, values in grid.items()],
            prices=price_list(plan.kind, plan.spec, grid, catalog),
            warnings=[*price_notes(plan.kind, plan.spec, grid, catalog), *_trial_notes(self._trial, size(grid))],
        )

    def _check_grid(self, vary: dict[str, list[Any]]) -> None:
        plan = self.plan
        if "hardware" in vary:
            where = OwnPrice(self.cleaned_data.get("price") or OwnPrice.ITS_HARDWARE)
            vary["hardware"] = with_own_price(vary["hardware"], plan.spec, self.catalog, where)
        try:
            self.grid = read_grid(plan.kind, SweepFields.parse({"scenario": plan.scenario_id, "vary": vary}).vary)
        except SpecError as refusal:
            self.add_error(None, " ".join(error["message"] for error in refusal.errors))
            return
        self._trial = try_points(plan.kind, plan.spec, self.grid, self.catalog)
        if self._trial.refused == size(self.grid):
            self.add_error(None, f"None of these points can run. {_reasons(self._trial)}")

    def _row(self, field: str, values: str) -> FormRow:
        reading = self._readings.get(values, Reading())
        state = {"plan": self.plan.pk} | {name: self.data[name] for name in self.fields if self.data.get(name)}
        mends_a_value = reading.problem and self.data.get(values)
        if not mends_a_value:  # Whoever adds one value may well add another, so the list stays open.
            state["picking"] = values
        links = [
            (name, reverse("new-sweep", query=state | {values: text}, fragment=self[values].auto_id))
            for name, text in reading.picks
        ]
        is_open = bool(reading.problem) or self.data.get("picking") == values
        return FormRow([self[field], self[values]], [each for each in links if len(each[1]) < MAX_LINK_LENGTH], is_open)


def _price_field(hardware: str, usd_per_gpu_hour: float) -> forms.ChoiceField:
    choices = {
        OwnPrice.ITS_HARDWARE: f"Keep it for {hardware}, and use the catalog’s prices for the others",
        OwnPrice.ALL: "Use it for all the hardware",
        OwnPrice.NONE: "Drop it, and use the catalog’s prices for all",
    }
    title = f"This scenario has its own price of {usd(usd_per_gpu_hour)} a GPU-hour"
    return forms.ChoiceField(label=title, choices=choices, widget=forms.RadioSelect, required=False)


def _trial_notes(trial: Trial, points: int) -> list[str]:
    refused = trial.refused
    if trial.tried == points:
        return [f"{refused:,} of the {points:,} points cannot run. {_reasons(trial)}"] if refused else []
    checked = f"Every value was checked, and {trial.tried} of the combinations."
    return [
        f"{checked} {refused} of those cannot run. {_reasons(trial)}" if refused else f"{checked} All those can run."
    ]


def _reasons(trial: Trial) -> str:
    return " ".join(map(in_words, trial.reasons[:MAX_REASONS]))
