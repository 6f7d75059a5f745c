"""The form that builds a project from saved scenarios. A stage takes a copy of a scenario's spec."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from costmodel.catalog import Catalog
from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError, quoted
from costmodel.kinds import KINDS
from costmodel.kinds.base import ServiceDemand
from costmodel.projects.spec import ProjectSpec, as_name, waits_for
from planner.accounts.models import User
from planner.catalog.tables import current_catalog
from planner.core.errors import NotFound
from planner.presentation.inputs import describe_value
from planner.presentation.kinds import words_for
from planner.presentation.labels import label, mid_sentence
from planner.scenarios.access import access_scenario
from planner.scenarios.fields import given_keys
from planner.scenarios.names import first_free, job_name
from planner.scenarios.stages import STAGE_KINDS, offered_as_stages
from web.form_errors import show_errors
from web.ids import as_id, ids_in
from web.spec_forms.drafts import Draft, kind_of, read_hidden, shown
from web.spec_forms.fields import as_written, labelled_choice, text
from web.spec_forms.job import AS_WRITTEN
from web.spec_forms.scenario import KindForm

MAX_ROWS = 30
"""Each stage has a checkbox for every other, so a larger project is easier to write as YAML."""
SERVICE_DAYS = 30
RUNS, SERVICES = "Runs", "Services"
"""The groups in a menu of scenarios. The stylesheet shows a stage's runs or its days by the group that is chosen."""
NUMBERS = ("runs", "days", "contingency")
PARTS = ("written", "name", "spec", *NUMBERS, "after")
Values = dict[str, Any]
"""One stage's fields, by `PARTS`. `written` is the stage as the spec had it, and `after` holds rows' places."""


@dataclass(frozen=True)
class StageRow:
    place: int
    fields: dict[str, forms.BoundField]


class ProjectForm(KindForm):
    tab, title, kind, template = "project", "Project", "project", "web/editor/project.html"
    question = "Put saved scenarios in order, such as ablations, a main run and a launch, with one schedule and budget."
    starter: ClassVar = {"kind": kind, "stages": []}

    max_gpus = text(label("max_gpus"), "The most held at once, of all hardware. Stages wait for room.", blank="No cap")
    written_max_gpus = forms.CharField(required=False, widget=forms.HiddenInput)
    stages = labelled_choice(
        "Add a saved scenario", {}, "The stage takes a copy, which later edits to the scenario leave alone."
    )

    def __init__(self, user: User, data: Mapping[str, Any] | None = None, initial: dict[str, Any] | None = None):
        super().__init__(user, data, initial)
        self.user, given = user, self.data if self.is_bound else self.initial
        self.places = list(takewhile(lambda place: _field(place, "written") in given, range(MAX_ROWS)))
        self.offered: dict[str, list[tuple[str, str]]] = {RUNS: [], SERVICES: []}
        for scenario in offered_as_stages():
            self.offered[_group(scenario.spec)].append((str(scenario.pk), scenario.name))
        self.fields["stages"].widget.choices = [("", "Choose one"), *self._menu()]
        names = [given.get(_field(place, "name")) or f"Stage {place + 1}" for place in self.places]
        for place in self.places:
            job = _read(given[_field(place, "written")]).get("spec")
            fields = {
                "written": forms.CharField(required=False, widget=forms.HiddenInput),
                "name": text("Stage name"),
                "spec": forms.CharField(
                    label="Job", required=False, widget=forms.Select(choices=self._menu(job or {}))
                ),
                "runs": text("Runs", "As for ablations.", blank="1"),
                "days": text("Days kept up", "For a service."),
                "contingency": text("Contingency", "Such as 10%.", blank="0"),
                "after": forms.MultipleChoiceField(
                    label="Starts after",
                    required=False,
                    widget=forms.CheckboxSelectMultiple,
                    choices=[(str(other), names[other]) for other in self.places if other != place],
                ),
            }
            self.fields |= {_field(place, part): field for part, field in fields.items()}

    @classmethod
    def can_show(cls, spec: Any) -> bool:
        return len(given_keys(spec).get("stages", ())) <= MAX_ROWS

    @classmethod
    def starting_spec(cls, user: User, query: QueryDict) -> Draft:
        """The scenarios that the query names, oldest first, and each after the one before."""
        stages: list[Draft] = []
        for scenario_id in sorted(ids_in(query, "scenarios")):
            if len(stages) == MAX_ROWS:
                raise SpecError.at("", _TOO_MANY)
            stages.append(_stage_from(user, scenario_id, [stage["name"] for stage in stages]))
        return cls.starter | {"stages": stages}

    @classmethod
    def first_spec(cls, job: Draft, starter: Draft) -> Draft:
        """What was typed in another form becomes the first stage."""
        return cls.starter | {"stages": [] if job == starter else [_new_stage(words_for(kind_of(job)).label, job, [])]}

    @classmethod
    def initial_from_spec(cls, spec: Any) -> dict[str, Any]:
        stages, cap = _stages_of(spec), given_keys(spec).get("max_gpus")
        if len(stages) > MAX_ROWS:
            raise SpecError.at("", _TOO_MANY)
        names = [as_name(stage["name"]) for stage in stages]
        rows = [_values(stage, [names.index(name) for name in waits_for(stage)]) for stage in stages]
        return _flat(rows) | {"max_gpus": shown(cap), "written_max_gpus": json.dumps({"max_gpus": cap})}

    def rearranged(self) -> dict[str, Any] | None:
        """The same fields with a stage added or removed, and all else as it was typed."""
        rows, removed = self._rows, str(self.data.get("remove"))
        if removed in map(str, self.places):
            gone = rows.pop(int(removed))
            for row in rows:  # What waited for it now waits for what it waited for.
                after = {*row["after"], *(gone["after"] if removed in row["after"] else ())} - {removed}
                row["after"] = [str(int(other) - (int(other) > int(removed))) for other in after]
            focus = "stages"
        elif "add" in self.data or self.cleaned_data["stages"]:  # Saving would drop a choice that was not yet added.
            rows.append(_values(self._added_stage(), self.places[-1:]))
            focus = _field(len(rows) - 1, "name")
        else:
            return None
        kept = {name: self.cleaned_data[name] for name in ("max_gpus", "written_max_gpus")}
        return _flat(rows) | kept | {"focus": focus}

    def spec(self, *, may_fetch: bool = True) -> Draft:
        rows = self._rows
        if unnamed := [place for place in self.places if not rows[place]["name"]]:
            raise SpecError.at(f"stages.{unnamed[0]}.name", "This is required.")
        stages = [self._stage(place, rows) for place in self.places]
        cap = _changed(_read(self.cleaned_data["written_max_gpus"]), {"max_gpus": self.cleaned_data["max_gpus"]})
        return {"kind": self.kind, **cap, "stages": stages}

    def show_spec_errors(self, refusal: SpecError) -> None:
        if not self.places and any(error["field"] == "stages" for error in refusal.errors):
            refusal = SpecError.at("stages", "Choose a scenario, and add it as the first stage.")
        show_errors(self, refusal)

    def stage_rows(self) -> list[StageRow]:
        if (focus := self.initial.get("focus")) in self.fields:
            self.fields[focus].widget.attrs["autofocus"] = True
        return [StageRow(place, {part: self[_field(place, part)] for part in PARTS}) for place in self.places]

    @cached_property
    def has_scenarios(self) -> bool:
        return any(self.offered.values())

    @cached_property
    def _catalog(self) -> Catalog:
        return current_catalog()

    @property
    def _rows(self) -> list[Values]:
        return [{part: self.cleaned_data[_field(place, part)] for part in PARTS} for place in self.places]

    def _menu(self, job: object = None) -> list[Any]:
        """The saved scenarios in their groups. A stage's own job comes first."""
        groups = dict(self.offered)
        if job is not None:
            groups = {_group(job): [("", _describe(job, self._catalog)), *groups.pop(_group(job))], **groups}
        return [(label, options) for label, options in groups.items() if options]

    def _added_stage(self) -> Draft:
        if len(self.places) == MAX_ROWS:
            raise SpecError.at("stages", _TOO_MANY)
        if not self.cleaned_data["stages"]:
            raise SpecError.at("stages", "Choose the scenario to add.")
        return self._chosen("stages")

    def _chosen(self, field: str) -> Draft:
        """A new stage from the scenario that is chosen in a menu."""
        try:
            scenario_id = as_id(self.cleaned_data[field], field)
            return _stage_from(self.user, scenario_id, [row["name"] for row in self._rows])
        except (NotFound, SpecError):
            raise SpecError.at(
                field.replace("__", "."), "That scenario is gone, or needs no GPUs. Choose another."
            ) from None

    def _stage(self, place: int, rows: Sequence[Values]) -> Draft:
        """The stage as it was written, with only what was changed in the form."""
        row = rows[place]
        stage = _read(row["written"])
        if row["spec"]:
            stage["spec"] = self._chosen(_field(place, "spec"))["spec"]
        unused = "runs" if _group(stage.get("spec")) == SERVICES else "days"
        stage = _changed(stage, {part: "" if part == unused else row[part] for part in NUMBERS})
        if row["name"] != as_name(stage.get("name")):
            stage["name"] = row["name"]
        after = [rows[int(other)]["name"] for other in row["after"]]
        if set(after) != waits_for(stage):
            stage["after"] = after or None
        return given_keys(stage)


_TOO_MANY = f"This form shows at most {MAX_ROWS} stages. The YAML tab takes more."


def _field(place: int, part: str) -> str:
    return f"stages__{place}__{part}"


def _flat(rows: Sequence[Values]) -> dict[str, Any]:
    return {_field(place, part): value for place, row in enumerate(rows) for part, value in row.items()}


def _values(stage: Draft, after: Sequence[int]) -> Values:
    numbers = {part: shown(stage.get(part)) for part in NUMBERS}
    return {"written": json.dumps(stage), "name": as_name(stage["name"]), "after": list(map(str, after)), **numbers}


def _read(text: str) -> Draft:
    return given_keys(read_hidden(text))


def _changed(written: Draft, typed: Mapping[str, str]) -> Draft:
    changes = {
        key: as_written(text) if text else None for key, text in typed.items() if text != shown(written.get(key))
    }
    return given_keys(written | changes)


def _stages_of(spec: Draft) -> list[Draft]:
    """Raises `SpecError` if the stages cannot be told apart, or do not come in an order."""
    keys = given_keys(spec)
    if keys.keys() <= ProjectSpec.model_fields.keys() and not keys.get("stages"):
        return []
    ProjectSpec.parse(keys | {"kind": ProjectForm.kind})
    return [given_keys(stage) for stage in keys["stages"]]


def _stage_from(user: User, scenario_id: int, earlier: Sequence[str]) -> Draft:
    scenario = access_scenario(user, scenario_id)
    if scenario.kind not in STAGE_KINDS:
        kinds = ", ".join(words_for(kind).label for kind in STAGE_KINDS)
        raise SpecError.at("", f"{quoted(scenario.name)} cannot be a stage. A stage is one job: {kinds}.")
    return _new_stage(scenario.name, scenario.spec, earlier)


def _new_stage(name: str, job: Draft, earlier: Sequence[str]) -> Draft:
    """It starts after the last of the earlier stages, and has a name that none of them has."""
    days = SERVICE_DAYS if _group(job) == SERVICES else None
    free = first_free(name, earlier)
    return given_keys({"name": free, "after": list(earlier[-1:]) or None, "days": days, "spec": job})


def _group(job: Any) -> str:
    with suppress(SpecError, AttributeError):  # A job from the YAML tab may be anything.
        if (kind := kind_of(job)) in KINDS and isinstance(KINDS[kind].demand(job), ServiceDemand):
            return SERVICES
    return RUNS


def _describe(job: Any, catalog: Catalog) -> str:
    """As in "Train Llama 3.1 8B on NVIDIA L4 (tokens: 15T, GPUs: 512)"."""
    with suppress(SpecError):
        name, keys = job_name(job, catalog), folded_keys(job)
        sizes = [key for key in ("tokens", "gpus", "deadline_days") if keys.get(key)]
        given = ", ".join(f"{mid_sentence(label(key))}: {describe_value(keys[key])}" for key in sizes)
        return f"{name} ({given})" if given else name
    return AS_WRITTEN
