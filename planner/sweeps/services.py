"""Starting, cancelling and deleting sweeps, and saving their points. One that exists comes from `access_sweep`."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from django.db import transaction
from pydantic import Field, PlainValidator

from costmodel.core.documents import Document
from costmodel.core.errors import SpecError, joined
from costmodel.core.quantities import Whole
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.catalog.tables import current_catalog
from planner.core.editing import Write
from planner.core.errors import Conflict, NotFound
from planner.core.names import Title
from planner.core.storage import storable
from planner.jobs.models import Job
from planner.jobs.queue import cancel_unfinished
from planner.presentation.inputs import values_in_words
from planner.presentation.labels import label, mid_sentence
from planner.scenarios.access import access_scenario
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.names import has_made_up_name, made_up_name, title_of, with_suffix
from planner.scenarios.services import CopyFields, ScenarioFields, inherited_team, prepare_new_scenario
from planner.sweeps.access import access_sweep
from planner.sweeps.chunks import queue_chunks
from planner.sweeps.grid import GridSteps, read_grid, size, values_at
from planner.sweeps.models import Sweep
from planner.sweeps.staleness import later_runs, out_of_date_sweeps, question_of
from planner.sweeps.variation import varied


def _paths_and_values(vary: object) -> Any:
    if not isinstance(vary, dict):
        raise ValueError('Give fields with their values, like {"gpus": [8, 16]}.')
    return storable(vary)


class SweepFields(Document):
    scenario: Annotated[Whole, Field(ge=1, le=2**63 - 1)]
    """The id of the scenario whose spec is varied."""
    vary: Annotated[Any, PlainValidator(_paths_and_values, json_schema_input_type=dict[str, list[Any] | GridSteps])]
    """Dotted paths in the spec, each with a list of values or with steps. A null value leaves the field out."""
    name: Title | None = None


def prepare_sweep(*, user: User, fields: SweepFields, plan: Plan | None = None) -> Write[Sweep]:
    """The write queues a sweep of the scenario's spec, or of that of an earlier `plan`.

    Any writer may sweep any scenario, since that leaves the scenario as it is.
    """
    require_writer(user)
    try:
        scenario = access_scenario(user, fields.scenario)
    except NotFound as error:
        raise SpecError.at("scenario", str(error)) from None
    source = plan or scenario
    try:
        grid = read_grid(source.kind, fields.vary)
    except SpecError as error:
        raise error.under("vary") from None
    by = joined(mid_sentence(label(path)) for path in grid)
    sweep = Sweep(
        name=fields.name or with_suffix(title_of(plan) if plan else scenario.name, f", by {by}"),
        scenario=scenario,
        team=scenario.team,
        kind=source.kind,
        spec=source.spec,
        vary=grid,
        schema_version=source.schema_version,
    )
    return _prepare_start(user, sweep)


def rerun_sweeps(*, user: User, sweep_ids: Iterable[int]) -> list[Sweep]:
    """Starts a copy, with today's catalog, of each of these that is out of date and has not been run again."""
    require_writer(user)
    stale = out_of_date_sweeps(sweep_ids)
    started: dict[str, Sweep] = {}
    for old in Sweep.objects.filter(pk__in=stale.keys() - later_runs(stale)).defer("catalog").order_by("id"):
        kept = {name: getattr(old, name) for name in ("name", "scenario", "team", "kind", "spec", "vary")}
        if (question := question_of(old)) not in started:
            started[question] = _prepare_start(user, Sweep(**kept, schema_version=old.schema_version))()
    return list(started.values())


def _prepare_start(user: User, sweep: Sweep) -> Write[Sweep]:
    sweep.author, sweep.team = user, inherited_team(user, sweep.team)
    sweep.catalog, sweep.points_total = current_catalog().model_dump(mode="json"), size(sweep.vary)

    @transaction.atomic
    def write() -> Sweep:
        sweep.save()
        queue_chunks(sweep=sweep)
        return access_sweep(user, sweep.pk)

    return write


@transaction.atomic
def cancel_sweep(*, sweep: Sweep) -> None:
    """Cancels a sweep's unfinished jobs. The points already saved are kept."""
    if not cancel_unfinished(jobs=Job.objects.filter(pk__in=_lock_jobs(sweep))):
        raise Conflict("This sweep has already ended, so it cannot be cancelled.")


@transaction.atomic
def delete_sweep(*, sweep: Sweep) -> None:
    job_ids = _lock_jobs(sweep)
    sweep.delete()
    Job.objects.filter(pk__in=job_ids).delete()


def prepare_point(*, user: User, sweep: Sweep, number: int, fields: CopyFields) -> Write[Scenario]:
    """A new scenario with the point's spec. Like any other, it is planned with today's catalog."""
    require_writer(user)
    if not 1 <= number <= sweep.points_total:
        raise NotFound(f"There is no point {number}. This sweep's are numbered from 1 to {sweep.points_total}.")
    values, team = values_at(sweep.vary, number), inherited_team(user, sweep.team)
    spec = varied(sweep.kind, sweep.spec, values, sweep.entries)
    scenario = {"name": fields.name or _point_name(sweep, spec, values), "spec": spec, "team": team and team.slug}
    return prepare_new_scenario(user=user, fields=ScenarioFields.parse(scenario))


def _point_name(sweep: Sweep, spec: object, values: dict[str, Any]) -> str:
    """A made-up name says what the spec is, so the point gets its own. Any other name gains the point's values."""
    if sweep.scenario and has_made_up_name(sweep.scenario):
        with suppress(SpecError):  # Saving the spec will say what is wrong with it.
            return made_up_name(spec, sweep.entries)
    origin = sweep.scenario.name if sweep.scenario else sweep.name
    return with_suffix(origin, f" ({mid_sentence(values_in_words(values, sweep.entries))})")


def _lock_jobs(sweep: Sweep) -> list[int]:
    """Locks a sweep's jobs and returns their ids.

    A worker locks its job before it writes points, so taking the jobs first avoids a deadlock.
    """
    jobs = Job.objects.filter(pk__in=sweep.chunks.values("job")).order_by("id").select_for_update()
    return list(jobs.values_list("id", flat=True))
