"""The page on which an admin names a pool's Prometheus, and sees how its imports stand."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from costmodel.core.errors import SpecError
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import access_pool
from planner.capacity.prometheus.client import KUBERNETES_LABEL, KUBERNETES_QUERY
from planner.capacity.prometheus.sources import PrometheusFields, set_source, settings_of, source_of
from web.capacity import fields
from web.pages import page, posted


def _promql(label: str, help_text: str, rows: int) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "spellcheck": "false"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


def _secret(label: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget, strip=False)


class SourceForm(fields.Form):
    url = fields.text("Address", required=True, placeholder="http://prometheus.monitoring:9090", inputmode="url")
    since = fields.moment("Import from", "Left empty, the last 15 days.")
    query = _promql("Query", "The GPUs that each team holds at an instant. This default is for Kubernetes.", 4)
    team_label = fields.text("Label that names teams", "Its values are matched to teams’ accounts, slugs and names.")
    heartbeat = _promql(
        "Heartbeat",
        "For a query of your own: one that has a series whenever the exporter is up. "
        "Without it, an hour in which no GPU was held for a while stays unmeasured.",
        1,
    )
    username = fields.text("Username", autocomplete="off")
    password = _secret("Password")
    token = _secret("Or a bearer token")
    forget = forms.BooleanField(label="Remove the stored credentials", required=False)

    def document(self) -> PrometheusFields:
        given = self.given(*PrometheusFields.model_fields)
        return PrometheusFields.parse(
            given | ({"token": ""} if self.cleaned_data["forget"] and not given["token"] else {})
        )


@sensitive_post_parameters()
@page
def prometheus(request: HttpRequest, user: User, slug: str) -> HttpResponse:
    require_admin(user)
    pool = access_pool(user, slug)
    source = source_of(pool)
    if source and "stop" in request.POST:
        source.delete()
        messages.success(request, "Usage is no longer imported from Prometheus. What was imported stays.")
        return redirect("pool", pool.slug)
    stored = settings_of(source) if source else None
    form = SourceForm(
        posted(request), initial=dict(stored or {"query": KUBERNETES_QUERY, "team_label": KUBERNETES_LABEL})
    )
    if form.is_valid():
        try:
            with transaction.atomic():
                set_source(pool=access_pool(user, slug, to_change=True), fields=form.document())
        except SpecError as refusal:
            form.refuse(refusal)
        else:
            messages.success(request, "Saved. The hours that are not yet measured are being imported.")
            return redirect("pool-prometheus", pool.slug)
    context = {"pool": pool, "form": form, "feed": stored}
    return render(request, "web/capacity/prometheus.html", context, status=form.http_status)
