"""Starting, cancelling and deleting sweeps, and saving their points. One that exists comes from `access_sweep`."""

from typing import Annotated, Any

from django.db import transaction
from pydantic import Field, PlainValidator

from costmodel.catalog import Catalog
from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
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
from planner.presentation.inputs import describe_values
from planner.scenarios.access import access_scenario
from planner.scenarios.models import Scenario
from planner.scenarios.services import CopyFields, ScenarioFields, inherited_team, prepare_new_scenario, with_suffix
from planner.sweeps.access import access_sweep
from planner.sweeps.chunks import queue_chunks
from planner.sweeps.grid import GridSteps, read_grid, size, values_at
from planner.sweeps.models import Sweep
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


def prepare_sweep(*, user: User, fields: SweepFields) -> Write[Sweep]:
    """The write queues a sweep. Any writer may sweep any scenario, since that leaves the scenario as it is."""
    require_writer(user)
    try:
        scenario = access_scenario(user, fields.scenario)
    except NotFound as error:
        raise SpecError.at("scenario", str(error)) from None
    try:
        grid = read_grid(scenario.kind, fields.vary)
    except SpecError as error:
        raise error.under("vary") from None
    sweep = Sweep(
        name=fields.name or with_suffix(scenario.name, f", by {', '.join(grid)}"),
        scenario=scenario,
        author=user,
        team=inherited_team(user, scenario.team),
        kind=scenario.kind,
        spec=scenario.spec,
        vary=grid,
        catalog=current_catalog().model_dump(mode="json"),
        schema_version=scenario.schema_version,
        points_total=size(grid),
    )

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
    origin = sweep.scenario.name if sweep.scenario else sweep.name
    scenario = {
        "name": fields.name or with_suffix(origin, f" ({describe_values(values)})"),
        "spec": varied(sweep.kind, sweep.spec, values, Catalog.from_stored(sweep.catalog)),
        "team": team and team.slug,
    }
    return prepare_new_scenario(user=user, fields=ScenarioFields.parse(scenario))


def _lock_jobs(sweep: Sweep) -> list[int]:
    """Locks a sweep's jobs and returns their ids.

    A worker locks its job before it writes points, so taking the jobs first avoids a deadlock.
    """
    jobs = Job.objects.filter(pk__in=sweep.chunks.values("job")).order_by("id").select_for_update()
    return list(jobs.values_list("id", flat=True))
