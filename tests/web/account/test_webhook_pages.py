from planner.notifications.models import Webhook
from tests.support.capacity_pages import text
from tests.support.forms import errors, send, signed_in
from tests.support.outbox import send_due


def test_an_admin_adds_a_webhook_tries_it_and_retries_what_failed(admin, team, receiver):
    site = signed_in(admin)
    form = site.get("/account/webhooks/new/")
    assert list(errors(send(site, form, url="hooks"))) == ["url"]
    address = send(site, form, url=f"{receiver.url}/s3cret", team=team.slug, events=["plan.done"]).url
    hook = Webhook.objects.get()
    assert (hook.team, hook.events, hook.is_active) == (team, ["plan.done"], True)
    assert hook.secret in site.get(address).text

    receiver.answer_with(500)
    site.post(f"{address}test/")
    send_due()
    listed = site.get("/account/webhooks/")
    assert "Failing 1 not delivered" in text(listed)
    assert ("The receiver answered 500." in text(listed), "s3cret" in listed.text) == (True, False)
    receiver.answer_with(200)
    assert "1 message is being sent again" in text(site.post(f"{address}retry/", follow=True))
    send_due()
    page = site.get(address)
    assert "Delivered 2 attempts" in text(page)

    send(site, page, format="slack")
    assert "Someone changed this" in errors(send(site, page), 409)["__all__"]
    site.post(f"{address}delete/", {"version": site.get(address).context["form"].initial["version"]})
    assert not Webhook.objects.exists()
