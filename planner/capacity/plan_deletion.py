"""What becomes of the requests that rest on a scenario's plans when it is deleted."""

from django.db import transaction

from costmodel.core.errors import listed
from planner.accounts.models import User
from planner.capacity.life_cycle import record
from planner.capacity.models import Event, Request, Status
from planner.capacity.workload.findings import UNCHECKED
from planner.core.errors import Conflict
from planner.scenarios.models import Scenario
from planner.scenarios.services import delete_scenario


@transaction.atomic
def delete_scenario_and_unlink_drafts(*, user: User, scenario: Scenario) -> None:
    """Deletes a `scenario` from `access_scenario(to_change=True)`, unless a request on it was ever submitted.

    Drafts, withdrawn ones too, keep their terms and become unchecked. No calendar changes, so no pool is locked.
    """
    on_its_plans = Request.objects.filter(plan__in=scenario.plans.values("pk"))
    requests = list(on_its_plans.select_for_update(no_key=True).order_by("pk"))
    submissions = Event.objects.filter(request__in=on_its_plans, to_status=Status.SUBMITTED)
    submitted = set(submissions.values_list("request", flat=True))
    holders = [each for each in requests if each.pk in submitted or each.status not in (Status.DRAFT, Status.WITHDRAWN)]
    if holders:
        names = [f"request {each} ({each.team}, {each.get_status_display().lower()})" for each in holders]
        raise Conflict(
            f"A plan stays on record once a request on it is submitted: {listed(names, most=5)}. "
            "Archive this scenario instead."
        )
    for request in requests:
        note = f"The scenario “{scenario}” was deleted, with its plan, so this request is unchecked."
        request.plan, request.workload, request.scaling = None, UNCHECKED, []
        record(user, request, "unlink", note=note)
    delete_scenario(scenario=scenario)
