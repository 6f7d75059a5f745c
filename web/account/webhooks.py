"""The admins' pages of webhooks, and the log of what was sent to them and by mail."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from planner.accounts.access import named_teams, require_admin
from planner.accounts.models import User
from planner.core.editing import version_of
from planner.notifications.access import access_webhook, readable_deliveries, readable_webhooks
from planner.notifications.deliveries import UNDELIVERED, retry
from planner.notifications.models import Delivery, EventType, Webhook
from planner.notifications.webhooks import WebhookFields, create_webhook, send_test, update_webhook
from web.account.editing import VersionedForm, form_page, refusals_in, require_unchanged
from web.pages import page, posted

PAGE_SIZE = 25


class WebhookForm(VersionedForm):
    url = forms.CharField(label="Address", widget=forms.TextInput({"inputmode": "url", "placeholder": "https://"}))
    format = forms.ChoiceField(choices=Webhook.Format.choices)
    team = forms.ChoiceField(label="Events of", required=False)
    events = forms.MultipleChoiceField(
        choices=EventType.choices,
        required=False,
        help_text="With none ticked, it gets them all.",
        widget=forms.CheckboxSelectMultiple({"class": "events"}),
    )
    is_active = forms.BooleanField(label="Switched on", required=False, initial=True)

    def __init__(self, request: HttpRequest, hook: Webhook | None) -> None:
        initial = {name: getattr(hook, name) for name in WebhookFields.model_fields} if hook else {}
        if hook:
            initial |= {"team": hook.team and hook.team.slug, "version": version_of(hook)}
        super().__init__(posted(request), initial=initial)
        teams = [(team.slug, team.name) for team in named_teams([])]
        self.fields["team"].choices = [("", "Every team"), *teams]  # type: ignore[attr-defined]

    def document(self) -> WebhookFields:
        given = {name: self.cleaned_data[name] for name in WebhookFields.model_fields}
        return WebhookFields.parse(given | {"team": given["team"] or None})


@page
def webhook_list(request: HttpRequest, user: User) -> HttpResponse:
    failing = Q(deliveries__in=Delivery.objects.filter(UNDELIVERED))
    hooks = readable_webhooks(user).annotate(failing=Count("deliveries", failing)).order_by("id")
    return _with_log(request, user, "web/account/webhooks.html", forms.Form(), None, hooks=hooks)


@page
def new_webhook(request: HttpRequest, user: User) -> HttpResponse:
    require_admin(user)
    form = WebhookForm(request, None)
    if form.is_valid():
        with refusals_in(form):
            hook = create_webhook(user=user, fields=form.document())
            messages.success(request, "The webhook is added. Send a test to see it arrive.")
            return redirect("edit-webhook", hook.pk)
    return form_page(request, "web/account/webhook.html", form)


@never_cache
@page
def edit_webhook(request: HttpRequest, user: User, webhook_id: str) -> HttpResponse:
    hook = access_webhook(user, int(webhook_id))
    form = WebhookForm(request, hook)
    if form.is_valid():
        with refusals_in(form), transaction.atomic():
            locked = access_webhook(user, hook.pk, to_change=True)
            require_unchanged(request, locked)
            update_webhook(webhook=locked, fields=form.document())
            messages.success(request, "The webhook is saved.")
            return redirect("webhooks")
    return _with_log(request, user, "web/account/webhook.html", form, hook)


@page
@require_POST
def try_webhook(request: HttpRequest, user: User, webhook_id: str) -> HttpResponse:
    send_test(user=user, webhook=access_webhook(user, int(webhook_id)))
    messages.success(request, "A test is on its way. The log shows what the receiver answers.")
    return redirect("edit-webhook", webhook_id)


@page
@require_POST
@transaction.atomic
def delete_webhook(request: HttpRequest, user: User, webhook_id: str) -> HttpResponse:
    hook = access_webhook(user, int(webhook_id), to_change=True)
    require_unchanged(request, hook)
    hook.delete()
    messages.success(request, "The webhook is deleted.")
    return redirect("webhooks")


@page
@require_POST
def retry_deliveries(request: HttpRequest, user: User, webhook_id: str = "") -> HttpResponse:
    hook = access_webhook(user, int(webhook_id)) if webhook_id else None
    count = retry(readable_deliveries(user).filter(**({"webhook": hook} if hook else {})))
    messages.success(request, f"{count:,} message{pluralize(count, ' is,s are')} being sent again.")
    return redirect("edit-webhook", hook.pk) if hook else redirect("webhooks")


def _with_log(
    request: HttpRequest, user: User, template: str, form: forms.BaseForm, hook: Webhook | None, **context: object
) -> HttpResponse:
    log = readable_deliveries(user).filter(**({"webhook": hook} if hook else {}))
    shown = Paginator(log, PAGE_SIZE).get_page(request.GET.get("page"))
    context |= {"hook": hook, "page": shown, "failing": log.filter(UNDELIVERED).count()}
    is_sending = any(each.next_attempt_at and not each.failures for each in shown)
    return form_page(request, template, form, has_mail=bool(settings.EMAIL_URL), is_sending=is_sending, **context)
