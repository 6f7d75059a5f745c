"""Removes the demo's rows, and keeps all that users made, changed or depend on."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import ProtectedError, RestrictedError

from costmodel.core.errors import joined
from costmodel.core.wording import counted
from planner.accounts.models import Team, User
from planner.capacity.access import locked_pools
from planner.capacity.filing import erase_request
from planner.capacity.models import Pool, Request
from planner.capacity.pools import delete_pool
from planner.capacity.usage.importing import erase_usage
from planner.core.errors import Conflict
from planner.jobs.models import Job
from planner.ops.demo.marks import Example, is_as_seeded, marked, unmark
from planner.scenarios.models import Replay, Scenario
from planner.scenarios.services import delete_scenario


@dataclass
class Removal:
    """What removing the demo deleted, and what it kept."""

    removed: Counter[str] = field(default_factory=Counter)
    """The number of rows deleted, by their model's verbose name."""
    kept: list[str] = field(default_factory=list)
    """A sentence for each row that was kept, with the reason."""

    def take(self, row: Example, delete: Callable[[Example], object], *, is_changed: bool) -> None:
        """Deletes a demo row. An edited one is kept and unmarked, and one in use stays marked, so it can go later."""
        noun, row_id = str(row._meta.verbose_name), row.pk
        if is_changed:
            self.kept.append(f"the {noun} “{row}”, since someone has changed it. It is no longer an example.")
            unmark(type(row), row_id)
            return
        try:
            with transaction.atomic():
                delete(row)
        except (ProtectedError, RestrictedError) as refusal:
            users = Counter(str(user._meta.verbose_name) for user in refusal.args[1])
            counts = joined(counted(number, name) for name, number in sorted(users.items()))
            self.kept.append(f"the {noun} “{row}”, which is still needed by {counts}.")
        except Conflict as refusal:
            self.kept.append(f"the {noun} “{row}”. {refusal}")
        else:
            self.removed[noun] += 1
            unmark(type(row), row_id)


@transaction.atomic
def remove_examples() -> Removal:
    """Removes the demo. A decision that someone tried out on a demo request is deleted with that request."""
    removal, pools = Removal(), list(locked_pools().filter(pk__in=marked(Pool)))
    for request in marked(Request).select_for_update():
        removal.take(request, _delete_request, is_changed=request.events.filter(action="edit").exists())
    for scenario in marked(Scenario).select_for_update():
        removal.take(scenario, _delete_scenario, is_changed=not is_as_seeded(scenario))
    for pool in pools:
        _delete_usage(pool)
        removal.take(pool, lambda pool: delete_pool(pool=pool), is_changed=not is_as_seeded(pool))
    for team in marked(Team).select_for_update():
        removal.take(team, Team.delete, is_changed=not is_as_seeded(team))
    for user in marked(User):
        removal.take(user, User.delete, is_changed=not is_as_seeded(user))
    return removal


def _delete_usage(pool: Pool) -> None:
    """The demo's import is its pool's first. One from the first release has no author, and this file name."""
    first = pool.imports.order_by("pk").first()
    if first and (first.author in marked(User) if first.author else first.file_name == "demo"):
        erase_usage(record=first)


def _delete_request(request: Request) -> None:
    Job.objects.filter(event__request=request).delete()
    erase_request(request)


def _delete_scenario(scenario: Scenario) -> None:
    if scenario.sweeps.exists() or Replay.objects.filter(plan__scenario=scenario).exists():
        raise Conflict("Someone has run a sweep or a replay of it.")
    delete_scenario(scenario=scenario)
