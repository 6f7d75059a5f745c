"""Asks a Prometheus for each team's GPU-hours, in the whole hours for which it has every minute."""

import base64
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, Literal

import httpx2
from pydantic import BaseModel, ValidationError

from costmodel.core.errors import quoted
from costmodel.core.units import HOUR_S
from costmodel.hardware.datasheet import MAX_GPUS
from planner.capacity.models import PrometheusSource
from planner.core.outbound import Unreachable, posting
from planner.core.redaction import REDACTED

KUBERNETES_LABEL = "namespace"
KUBERNETES_QUERY = """\
sum by (namespace) (
  max by (namespace, pod, uid, container) (kube_pod_container_resource_requests{resource="nvidia_com_gpu"})
  and on (namespace, pod, uid) (kube_pod_status_phase{phase="Running"} == 1))"""
"""From kube-state-metrics. `max` counts a pod once however many replicas of that report it."""
KUBERNETES_HEARTBEAT = "count(kube_pod_container_resource_requests) and count(kube_pod_status_phase)"

SAMPLES = 60
_EACH_MINUTE = "[3599s:1m]"
"""A range of 1h has both its ends on Prometheus 2, and so 61 samples."""
TIMEOUT_S = 30.0
MAX_BYTES = 32_000_000

Hours = dict[int, dict[str, float]]
"""By the Unix second at which an hour starts, the GPU-hours under each value of the team label."""


class NoAnswer(Exception):
    """Nothing can be asked of it for now. The message is for an admin, and holds no credentials."""


class PartialAnswer(Exception):
    """The hours that were asked for cannot be trusted, though others may."""


class _Series(BaseModel):
    metric: dict[str, str]
    values: list[tuple[float, float]]


class _Matrix(BaseModel):
    result: list[_Series]


class _Success(BaseModel):
    status: Literal["success"]
    data: _Matrix
    warnings: list[str] | None = None
    isPartial: bool = False
    """VictoriaMetrics' way to say so."""


def whole_hours(source: PrometheusSource, wanted_s: list[int]) -> Hours:
    """Those of these ascending hours in which the heartbeat had a series at every minute. No data is not zero use."""
    heartbeat = source.heartbeat or source.query or KUBERNETES_HEARTBEAT
    minutes = _hourly(source, f"count_over_time((count(\n{heartbeat}\n)){_EACH_MINUTE})", wanted_s)
    whole_s = sorted({hour_s for _, hour_s, count in minutes if count >= SAMPLES}.intersection(wanted_s))
    if not whole_s:
        return {}
    label, hours = source.team_label, {hour_s: defaultdict[str, float](float) for hour_s in whole_s}
    gpu_hours = f"sum by ({label}) (sum_over_time((\n{source.query or KUBERNETES_QUERY}\n){_EACH_MINUTE})) / {SAMPLES}"
    used = [row for row in _hourly(source, gpu_hours, whole_s) if row[1] in hours]
    if used and not any(label in labels for labels, _, _ in used):
        raise PartialAnswer(f"No series of the query has the label {label}. Correct the query or the label.")
    for labels, hour_s, value in used:
        if not 0 <= value <= MAX_GPUS:
            raise PartialAnswer(f"The query gave {value:,.0f} GPUs for {quoted(labels.get(label, ''))}. Check it.")
        hours[hour_s][labels.get(label, "")] += value
    return {hour_s: dict(by_label) for hour_s, by_label in hours.items()}


def _hourly(source: PrometheusSource, query: str, hours_s: list[int]) -> Iterator[tuple[dict[str, str], int, float]]:
    """Each series' labels with each hour's start and value. A value is stamped at its hour's end."""
    window = {"start": hours_s[0] + HOUR_S, "end": hours_s[-1] + HOUR_S, "step": HOUR_S}
    form = {name: f"{seconds:.0f}" for name, seconds in window.items()}
    # Unless told otherwise, Thanos answers with whatever its reachable stores have.
    answer = _ask(source, form | {"query": query, "partial_response": "false"})
    if answer.warnings or answer.isPartial:
        warning = _cleaned(source, " ".join(answer.warnings or ()))
        raise PartialAnswer(f"Prometheus gave only a partial answer. {warning}".rstrip())
    for series in answer.data.result:
        yield from (
            (series.metric, round(end_s - HOUR_S), value) for end_s, value in series.values if math.isfinite(end_s)
        )


def _ask(source: PrometheusSource, form: dict[str, str]) -> _Success:
    url = httpx2.URL(source.url)
    address = str(url.copy_with(path=f"{url.path.rstrip('/')}/api/v1/query_range"))
    headers = {"Authorization": source.authorization} if source.authorization else {}
    try:
        with posting(address, allow_private=True, timeout_s=TIMEOUT_S, headers=headers, data=form) as response:
            body = _body(response)
    except Unreachable as error:
        raise NoAnswer(str(error)) from None
    if not response.is_success:
        is_only_these_hours = response.status_code == HTTPStatus.UNPROCESSABLE_ENTITY
        raise (PartialAnswer if is_only_these_hours else NoAnswer)(_refusal(source, response.status_code, body))
    try:
        return _Success.model_validate_json(body)
    except ValidationError:
        raise NoAnswer("The answer is not Prometheus's. Give its address without /graph or /api/v1.") from None


def _body(response: httpx2.Response) -> bytes:
    body, deadline_s = bytearray(), time.monotonic() + TIMEOUT_S
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_BYTES or time.monotonic() > deadline_s:
            raise NoAnswer("The answer is too large or too slow. Check that the label has few values.")
    return bytes(body)


def _refusal(source: PrometheusSource, status: int, body: bytes) -> str:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"Prometheus answered {status}. Check the credentials."
    try:
        found: Any = json.loads(body)
        return f"Prometheus answered {status}: {_cleaned(source, found['error'].strip())}"
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"Prometheus answered {status}." + " Check the address." * (status < HTTPStatus.INTERNAL_SERVER_ERROR)


def _cleaned(source: PrometheusSource, text: str) -> str:
    """The server's own words, short and without the credentials, which a proxy may repeat."""
    scheme, _, credentials = source.authorization.partition(" ")
    password = base64.b64decode(credentials).decode().partition(":")[2] if scheme == "Basic" else ""
    for secret in filter(None, (credentials, password)):
        text = text.replace(secret, REDACTED)
    return "".join(filter(str.isprintable, text))[:300]
