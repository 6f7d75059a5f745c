"""Messages name things as the site does, and never in a library's words."""

import socket
import ssl

import pytest

from planner.accounts.models import Team
from planner.core.outbound import Unreachable, connection_fault, posting
from tests.support.capacity import booked, submitted
from tests.support.capacity_pages import text
from tests.support.forms import errors, filled, send, signed_in
from tests.support.specs import CHAIN


def test_a_team_in_use_is_told_by_names_and_counts_what_keeps_it(admin, team, pool):
    admin.save("Baseline", CHAIN, team=team.slug)
    admin.create("webhooks/", {"url": "https://hooks.example.com/", "team": team.slug})
    booked(admin), submitted(admin)
    site = signed_in(admin)
    refused = site.post("/account/teams/pretraining/delete/", filled(site.get("/account/teams/pretraining/edit/")))
    assert "used by 1 booking, 2 requests, scenario “Baseline” and 1 webhook." in text(refused, 409)


def test_a_budget_is_read_as_it_is_written(admin):
    site = signed_in(admin)
    send(site, site.get("/account/teams/new/"), name="Evals", slug="evals", budget_usd="$5M")
    assert Team.objects.get(slug="evals").budget_usd == 5_000_000


def test_a_forms_own_refusals_are_in_plain_words(admin):
    site = signed_in(admin)
    assert errors(send(site, site.get("/account/teams/new/"), slug="evals", members="gone")) == {
        "name": "This is required.",
        "members": "gone is not one of the choices. Choose from the list.",
    }


def test_a_closed_port_is_named_without_the_systems_error_number():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        with pytest.raises(Unreachable) as raised, posting(address, allow_private=True, timeout_s=5, headers={}):
            pass
    assert str(raised.value) == "127.0.0.1 could not be reached: nothing listens on that port."


def test_a_certificates_fault_is_told_from_other_faults_of_tls():
    assert "certificate" in connection_fault(ssl.SSLCertVerificationError())
    assert "does not speak TLS" in connection_fault(ssl.SSLError())
