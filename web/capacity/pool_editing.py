"""The admin's form for a pool, its price and its size changes."""

from collections.abc import Callable, Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import ProtectedError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import access_pool
from planner.capacity.calendar import capacity
from planner.capacity.hardware import pool_hardware
from planner.capacity.models import Pool
from planner.capacity.pools import PoolFields, SizeChangeFields, create_pool, delete_pool, update_pool
from planner.capacity.rates import rate_at
from planner.capacity.resizing import resized
from planner.catalog.tables import current_catalog
from planner.core.editing import require_version, version_of
from planner.core.errors import Conflict
from planner.core.moments import Moment, now
from web.capacity import fields
from web.pages import page, posted

SPARE_ROWS = 2
PARTS = tuple(SizeChangeFields.model_fields)

SECTIONS = {
    "hardware": ("name", "slug", "accelerator", "gpus_per_node", "node_network_gbit_per_gpu", "partitions"),
    "size": ("gpus", "size_from", "always"),
    "price": ("usd_per_gpu_hour", "price", "rate_from"),
}


class _SizeFrom(Document):
    size_from: Moment | None = None


class PoolForm(fields.Form):
    name = fields.text("Name", required=True)
    slug = fields.text("Short name", "In addresses, reports and exports. By default, made from the name.")
    accelerator = forms.ChoiceField(label="Hardware", help_text="A cluster brings its nodes, price and calibration.")
    gpus = fields.text("GPUs", "Before any size changes.", required=True, inputmode="numeric")
    gpus_per_node = fields.text("GPUs a node", "By default, the hardware’s usual.", inputmode="numeric")
    node_network_gbit_per_gpu = fields.text("Network (Gbit/s a GPU)", "Between nodes.", inputmode="decimal")
    usd_per_gpu_hour = fields.text("Price ($ a GPU-hour)", "Or choose one from the catalog.", inputmode="decimal")
    price = forms.ChoiceField(label="Catalog price", required=False)
    partitions = fields.text("Slurm partitions", "Separated by commas. Usage is then taken only from these.")

    def __init__(self, data: Any, pool: Pool | None) -> None:
        super().__init__(data, initial=_initial(pool) if pool else {})
        catalog = current_catalog()
        tables: dict[str, Mapping[str, Any]] = {"Accelerators": catalog.accelerators, "Clusters": catalog.clusters}
        hardware = [(label, [(key, row.name or key) for key, row in table.items()]) for label, table in tables.items()]
        self.offer("accelerator", [("", "Choose…"), *hardware])
        self.offer("price", [("", "None"), *((key, key) for key in catalog.prices)])
        known = self.data if self.is_bound else self.initial
        self.places = range(sum(name.startswith("change_gpus_") for name in known) + (0 if data else SPARE_ROWS))
        for place in self.places:
            self.fields[f"change_gpus_{place}"] = fields.text("GPUs", placeholder="+64 or -8")
            self.fields[f"change_start_{place}"] = fields.moment("From")
            self.fields[f"change_end_{place}"] = fields.moment("Until")
            self.fields[f"change_reason_{place}"] = fields.text("Reason")

    def sections(self) -> dict[str, list[forms.BoundField]]:
        return {title: [self[name] for name in names if name in self.fields] for title, names in SECTIONS.items()}

    def change_rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"change_{part}_{place}"] for part in PARTS] for place in self.places]

    def pool_fields(self) -> PoolFields:
        given = self.given(*(name for name in self.base_fields if name in PoolFields.model_fields))
        given["slug"] = given["slug"] or slugify(given["name"])
        given["partitions"] = self._partitions()
        changes = [dict(zip(PARTS, self.given(*names).values(), strict=True)) for names in self._filled_rows()]
        return PoolFields.parse(given | {"size_changes": changes})

    def paths(self) -> dict[str, str]:
        """Maps error paths, like `size_changes.0.gpus`, to the names of the form's fields."""
        rows = enumerate(self._filled_rows())
        partitions = {f"partitions.{place}": "partitions" for place in range(len(self._partitions()))}
        return partitions | {
            f"size_changes.{row}.{part}": name for row, names in rows for part, name in zip(PARTS, names, strict=True)
        }

    def _partitions(self) -> list[str]:
        return str(self.cleaned_data["partitions"]).replace(",", " ").split()

    def _filled_rows(self) -> list[list[str]]:
        rows = [[field.name for field in row] for row in self.change_rows()]
        return [names for names in rows if any(self.cleaned_data[name] for name in names)]


class ExistingPoolForm(PoolForm):
    """Shows the size as it is now, and asks from when a new size or price applies."""

    gpus = fields.text("GPUs now", "With the size changes so far.", required=True, inputmode="numeric")
    size_from = fields.moment("A new size applies from", "By default, now. The past keeps its size.")
    always = forms.BooleanField(
        label="It was always so", help_text="Corrects a mistake, in past reports too.", required=False
    )
    rate_from = fields.moment("A new price applies from", "By default, now.")
    # A size change may begin while the form is open, and an untouched field must not undo it.
    gpus_shown = forms.IntegerField(required=False, widget=forms.HiddenInput)
    version = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean(self) -> None:
        if self.cleaned_data.get("always") and self.cleaned_data.get("size_from"):
            self.add_error("size_from", "Give a date or tick “It was always so”, not both.")

    def pool_fields(self) -> PoolFields:
        typed, start = super().pool_fields(), _SizeFrom.parse(self.given("size_from")).size_from
        as_stored = typed.model_copy(update={"gpus": self.initial["gpus_before_changes"]})
        if typed.gpus == self.cleaned_data["gpus_shown"] and start is None:
            return as_stored
        return resized(as_stored, typed.gpus, start=None if self.cleaned_data["always"] else start or now())


def _initial(pool: Pool) -> dict[str, Any]:
    gpus = int(capacity(pool).at(now().timestamp()))
    own: dict[str, Any] = {"name": pool.name, "slug": pool.slug, "partitions": ", ".join(pool.partitions)}
    own |= {"gpus": gpus, "gpus_shown": gpus, "gpus_before_changes": pool.gpus}
    changes = {
        f"change_{part}_{place}": getattr(change, part)
        for place, change in enumerate(pool.size_changes.all())
        for part in PARTS
    }
    return own | pool_hardware(pool) | changes | {"version": version_of(pool)}


@page
def new_pool(request: HttpRequest, user: User) -> HttpResponse:
    require_admin(user)
    return _form_page(request, None, lambda form: create_pool(user=user, fields=form.pool_fields()))


@page
def edit_pool(request: HttpRequest, user: User, slug: str) -> HttpResponse:
    require_admin(user)

    def save(form: PoolForm) -> Pool:
        pool = access_pool(user, slug)
        require_version(pool, form.cleaned_data["version"])
        return update_pool(user=user, pool=pool, fields=form.pool_fields())

    return _form_page(request, access_pool(user, slug), save)


@require_POST
@page
def remove_pool(request: HttpRequest, user: User, slug: str) -> HttpResponse:
    try:
        with transaction.atomic():
            delete_pool(pool=access_pool(user, slug, to_change=True))
    except ProtectedError:
        raise Conflict("This pool has requests, which keep it. To retire it, take its GPUs away from a date.") from None
    messages.success(request, "The pool is deleted.")
    return redirect("capacity")


def _form_page(request: HttpRequest, pool: Pool | None, save: Callable[[PoolForm], Pool]) -> HttpResponse:
    form = (ExistingPoolForm if pool else PoolForm)(posted(request), pool)
    if form.is_valid():
        try:
            saved = save(form)
        except (SpecError, Conflict) as refusal:
            form.refuse(refusal, form.paths())
        else:
            messages.success(request, "The pool is saved.")
            return redirect("pool", saved.slug)
    context = {"form": form, "pool": pool, "rate": pool and rate_at(pool, now())}
    return render(request, "web/capacity/pool_form.html", context, status=form.http_status)
