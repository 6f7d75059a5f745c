"""Which sweeps would come out differently today, and which of those have been run again."""

import json
from collections.abc import Iterable
from itertools import islice

from django.db.models import OuterRef, Subquery

from planner.catalog.tables import current_catalog
from planner.presentation.inputs import MODEL_FIELDS
from planner.scenarios.fields import given_keys, values_of
from planner.scenarios.staleness import Basis
from planner.sweeps.hardware import MAX_CHOICES, swept_hardware
from planner.sweeps.models import Point, Sweep


def out_of_date_sweeps(sweep_ids: Iterable[int]) -> dict[int, list[str]]:
    """Those of the sweeps whose points are out of date, each with what has changed. The catalog is read once."""
    first_version = Point.objects.filter(sweep=OuterRef("pk")).values("cost_model_version")[:1]
    sweeps = Sweep.objects.filter(pk__in=list(sweep_ids)).annotate(version=Subquery(first_version))
    today = current_catalog()
    return {
        sweep.pk: changes
        for sweep in sweeps
        if sweep.version and (changes := _basis(sweep, sweep.version).changes(today))
    }


def later_runs(sweep_ids: Iterable[int]) -> dict[int, int]:
    """For each of the sweeps that has been run again, the id of its latest run."""
    ids = set(sweep_ids)
    namesakes = Sweep.objects.filter(name__in=Sweep.objects.filter(pk__in=ids).values("name"))
    questions = {sweep.pk: question_of(sweep) for sweep in namesakes.only("name", "spec", "vary").order_by("id")}
    latest = {question: key for key, question in questions.items()}
    return {key: latest[question] for key, question in questions.items() if key in ids and latest[question] != key}


def question_of(sweep: Sweep) -> str:
    """What a sweep has in common with each run of it."""
    return json.dumps([sweep.name, sweep.spec, sweep.vary])


def _basis(sweep: Sweep, cost_model_version: str) -> Basis:
    fixed = {name: value for name, value in given_keys(sweep.spec).items() if name not in sweep.vary}
    varied = [{path.rpartition(".")[2]: values} for path, values in sweep.vary.items()]
    models = list(islice(values_of(MODEL_FIELDS, [fixed, *varied]), MAX_CHOICES))
    hardware = swept_hardware(sweep.kind, sweep.spec, sweep.vary)
    return Basis(sweep.kind, cost_model_version, sweep.entries, hardware, models)
