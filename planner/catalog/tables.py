"""The hardware and model tables as one catalog: who may write to it, and what the cost model reads from it."""

from django.db import transaction

from costmodel.catalog import Catalog, builtin
from costmodel.catalog import calibration as stored
from costmodel.core.documents import Document
from costmodel.core.errors import quoted
from hardware_catalog.models import Accelerator, Cluster, Entry, Price
from hardware_catalog.services import Row, add_entry, lock_catalog, seed_table
from planner.accounts.access import is_admin, require_admin, require_writer
from planner.accounts.models import User
from planner.core.errors import Forbidden, NotFound
from planner.model_configs.models import ModelConfig

# Each table refers only to those before it.
TABLES: dict[str, type[Entry]] = {
    "accelerators": Accelerator,
    "prices": Price,
    "clusters": Cluster,
    "models": ModelConfig,
}


def current_catalog() -> Catalog:
    entries = {name: table.documents() for name, table in TABLES.items()}
    active = Cluster.objects.filter(calibrations__active=True).values_list("key", "calibrations__fitted")
    calibrations = {key: stored.Calibration.model_validate(fitted) for key, fitted in active}
    return Catalog(**entries, calibrations=calibrations)


@transaction.atomic
def seed_catalog() -> None:
    for name, table in TABLES.items():
        seed_table(table=table, builtin=getattr(builtin.builtin_catalog(), name))


def require_contributor(user: User, table: type[Entry]) -> None:
    """Raises unless the user may add to this table: members add models, and only admins add hardware and prices."""
    if table is ModelConfig:
        require_writer(user)
    else:
        require_admin(user)


def create_entry(*, user: User, table: type[Row], entry: Document) -> Row:
    require_contributor(user, table)
    row = table()
    if isinstance(row, ModelConfig):
        row.author = user
    return add_entry(row=row, entry=entry)


def access_entry(user: User, table: type[Row], key: str, *, to_change: bool = False) -> Row:
    """Looks up an entry. `to_change` checks the right to edit it, and locks the catalog until the transaction ends."""
    if to_change:
        lock_catalog()
    row = table._default_manager.filter(key=key.lower()).first()
    if row is None:
        raise NotFound(f"There is no {table._meta.verbose_name} {quoted(key)}.")
    if to_change:
        _require_editor(user, row)
    return row


def _require_editor(user: User, row: Entry) -> None:
    require_contributor(user, type(row))
    if isinstance(row, ModelConfig) and row.author_id != user.pk and not is_admin(user):
        raise Forbidden("Only an admin, or whoever imported this model, can change it. Import yours under a new key.")
