"""Naming a pool's Prometheus, and how its imports stand. Only admins see or change the settings."""

import base64
from datetime import datetime
from typing import Annotated, Self

import httpx2
from django.db import transaction
from pydantic import AfterValidator, Field, model_validator
from typing_extensions import TypedDict

from costmodel.core.documents import Document, Name, Text
from costmodel.core.errors import SpecError
from costmodel.core.units import HOUR_S
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.models import Pool, PrometheusSource
from planner.capacity.prometheus.client import KUBERNETES_LABEL, KUBERNETES_QUERY
from planner.capacity.prometheus.importing import RETENTION, last_whole_hour
from planner.capacity.terms import moment
from planner.capacity.usage.coverage import covered_windows, without
from planner.core.addresses import WebAddress, is_allowed, literal_address
from planner.core.errors import NotFound
from planner.core.moments import DAY, Moment, next_hour, now
from planner.jobs.periodic import run_soon

FURTHEST_BACK = 2 * 366 * DAY


def _label(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("Give a label's name, of letters, digits and underscores.")
    return name


def _token(token: str) -> str:
    token = token.strip().removeprefix("Bearer ")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise ValueError("Give the token alone, on one line.")
    return token


class PrometheusFields(Document):
    """Credentials that are left out are kept while the host stays the same. An empty `token` removes them."""

    url: WebAddress
    """Prometheus's own, as in http://prometheus.monitoring:9090."""
    query: Text = ""
    """The GPUs that each team holds at an instant. By default, those that running Kubernetes pods request."""
    team_label: Annotated[Name, AfterValidator(_label)] = KUBERNETES_LABEL
    """Its values are matched as a scheduler's accounts are."""
    heartbeat: Text = ""
    """A query that has a series whenever the exporter is up, even if no GPU is in use. By default, your own query."""
    since: Moment | None = None
    """The first hour to import. By default 15 days ago, as far back as Prometheus usually goes."""
    username: Name | None = None
    password: Text | None = None
    token: Annotated[str, Field(max_length=8000), AfterValidator(_token)] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.team_label != KUBERNETES_LABEL and _own_query(self.query) == "":
            raise SpecError.at("team_label", f"The default query has only {KUBERNETES_LABEL}. Give a query as well.")
        if self.token and (self.username or self.password):
            raise SpecError.at("token", "Give a token, or a username and a password, not both.")
        if bool(self.username) != bool(self.password):
            raise SpecError.at("username" if self.password else "password", "Give both a username and a password.")
        return self


class PrometheusStatus(TypedDict):
    checked_at: datetime | None
    next_check_at: datetime
    is_importing: bool
    error: str | None
    measured_until: datetime | None
    unmeasured_hours: int
    """Of the whole hours from `since` on, those that no import covers."""


class PrometheusSettings(PrometheusStatus):
    url: str
    query: str
    team_label: str
    heartbeat: str
    since: datetime
    has_credentials: bool


def access_source(user: User, pool: Pool) -> PrometheusSource:
    require_admin(user)
    if (source := source_of(pool)) is None:
        raise NotFound(f"The pool {pool} names no Prometheus.")
    return source


def source_of(pool: Pool) -> PrometheusSource | None:
    return PrometheusSource.objects.filter(pool=pool).first()


@transaction.atomic
def set_source(*, pool: Pool, fields: PrometheusFields) -> PrometheusSource:
    """`pool` comes from `access_pool(to_change=True)`. Every hour that is still unmeasured is asked for again."""
    source, url = source_of(pool) or PrometheusSource(pool=pool), httpx2.URL(fields.url)
    if (address := literal_address(url.host)) and not is_allowed(address, allow_private=True):
        raise SpecError.at("url", "No Prometheus can be at this address.")
    if fields.since and fields.since != source.since and not now() - FURTHEST_BACK <= fields.since <= now():
        raise SpecError.at("since", "Give a time within the last two years.")
    if url.query:
        raise SpecError.at("url", "Give Prometheus's own address, with no question mark.")
    source.authorization = _authorization(source, url, fields)
    source.url = str(url.copy_with(username="", password="", fragment=None)).rstrip("/").removesuffix("/api/v1")
    source.query, source.heartbeat = _own_query(fields.query), fields.heartbeat.strip()
    source.team_label = fields.team_label
    if twin := PrometheusSource.objects.filter(url=source.url, query=source.query).exclude(pool=pool).first():
        cause = f"The pool {twin.pool} asks this Prometheus the same, so both would count every GPU."
        raise SpecError.at("query", f"{cause} Give each a query that picks out its own nodes.")
    source.since = next_hour(fields.since or (source.since if source.pk else now() - RETENTION))
    source.cursor, source.due_at, source.error = source.since, now(), ""
    source.save()
    run_soon("prometheus")
    return source


def _own_query(query: str) -> str:
    """Blank for the default, however that was laid out."""
    return "" if query.split() == KUBERNETES_QUERY.split() else query.strip()


def _authorization(source: PrometheusSource, url: httpx2.URL, fields: PrometheusFields) -> str:
    """Stored credentials never go to another host, where whoever changed the address could read them."""
    username, password = (fields.username, fields.password) if fields.username else (url.username, url.password)
    if fields.token:
        return f"Bearer {fields.token}"
    if username or password:
        return f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"
    before = httpx2.URL(source.url)
    return (
        source.authorization
        if fields.token is None and (before.scheme, before.netloc) == (url.scheme, url.netloc)
        else ""
    )


def status_of(source: PrometheusSource) -> PrometheusStatus:
    covered = covered_windows([source.pool_id]).get(source.pool_id, [])
    gaps = without((source.since.timestamp(), last_whole_hour().timestamp()), covered)
    return {
        "checked_at": source.checked_at,
        "next_check_at": source.due_at,
        "is_importing": source.due_at <= now(),
        "error": source.error or None,
        "measured_until": moment(covered[-1][1]) if covered else None,
        "unmeasured_hours": round(sum(max(end_s - start_s, 0) for start_s, end_s in gaps) / HOUR_S),
    }


def settings_of(source: PrometheusSource) -> PrometheusSettings:
    return {
        "url": source.url,
        "query": source.query or KUBERNETES_QUERY,
        "team_label": source.team_label,
        "heartbeat": source.heartbeat,
        "since": source.since,
        "has_credentials": bool(source.authorization),
        **status_of(source),
    }
