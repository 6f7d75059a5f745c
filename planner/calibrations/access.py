"""The only way to a measured run or a calibration. Everyone signed in may read them all.

Members record runs and remove their own. A calibration changes everyone's plans, so only admins change one.
A `user` of None is the command line, which has direct access to the database and is not checked.
"""

from django.db.models import QuerySet

from costmodel.core.errors import quoted, suggestion
from hardware_catalog.models import Cluster
from hardware_catalog.services import lock_catalog
from planner.accounts.access import is_admin, require_admin, require_writer
from planner.accounts.models import User
from planner.calibrations.models import Calibration, MeasuredRun
from planner.core.errors import Forbidden, NotFound


def readable_runs() -> QuerySet[MeasuredRun]:
    return MeasuredRun.objects.select_related("author").defer("hf_config")


def readable_calibrations() -> QuerySet[Calibration]:
    return Calibration.objects.select_related("job", "author").defer("fitted")


def find_cluster(key: str) -> Cluster:
    cluster = Cluster.objects.filter(key=key.strip().lower()).first() if key.isprintable() else None
    if cluster is None:
        known = Cluster.objects.values_list("key", flat=True)
        raise NotFound(f"There is no cluster {quoted(key)}. {suggestion(key, known)}")
    return cluster


def access_run(user: User | None, run_id: int, *, to_change: bool = False) -> MeasuredRun:
    run = readable_runs().filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"There is no run {run_id}.")
    if to_change and user:
        require_writer(user)
        if run.author_id != user.pk and not is_admin(user):
            raise Forbidden("Only an admin, or whoever recorded this run, can remove it.")
    return run


def access_calibration(user: User | None, calibration_id: int, *, to_change: bool = False) -> Calibration:
    """With `to_change`, call it in a transaction: the catalog stays locked until that ends."""
    if to_change:
        lock_catalog()
    calibration = readable_calibrations().filter(pk=calibration_id).first()
    if calibration is None:
        raise NotFound(f"There is no calibration {calibration_id}.")
    if to_change and user:
        require_admin(user)
    return calibration
