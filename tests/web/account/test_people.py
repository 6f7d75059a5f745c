import pytest

from planner.accounts.models import Team, User
from planner.accounts.users import first_admin, set_active
from tests.support.client import refusal
from tests.support.forms import errors, send, signed_in


@pytest.fixture
def site(admin):
    return signed_in(admin)


def page_of(who):
    return f"/account/users/{who.user.pk}/"


def test_an_admin_adds_a_user_whose_link_survives_a_preview_and_works_once(site, client):
    added = send(site, site.get("/account/users/new/"), username="Rita", email="rita@example.com", role="reviewer")
    link = site.post(f"{added.url}link/").context["link"]
    assert "rita" in client.get(link).text
    assert client.get("/account/").status_code == 302

    user = client.post(link, follow=True).context["user"]
    assert (user.username, user.email, user.role) == ("rita", "rita@example.com", "reviewer")
    assert (client.get(link).status_code, client.post(link).status_code) == (403, 403)


@pytest.mark.parametrize(
    ("typed", "field"),
    [({"username": "OWNER"}, "username"), ({"username": "a b"}, "username"), ({"email": "x"}, "email")],
)
def test_a_bad_new_user_changes_nobody(site, owner, typed, field):
    assert field in errors(site.post("/account/users/new/", {"username": "new", "role": "admin"} | typed))
    assert dict(User.objects.values_list("username", "role")) == {"admin": "admin", "owner": "member"}


def test_a_role_changes_what_a_token_may_do_and_a_stale_edit_is_refused(site, owner):
    opened = site.get(page_of(owner))
    send(site, opened, role="viewer")
    assert "Someone changed this" in errors(send(site, opened, role="admin"), 409)["__all__"]
    refusal(owner.post("scenarios/", {}), 403)


def test_the_last_active_admin_stays_one(site, admin, owner):
    send(site, site.get(page_of(owner)), role="admin")
    site.post(f"{page_of(owner)}deactivate/")
    assert "last admin" in errors(send(site, site.get(page_of(admin)), role="member"), 409)["__all__"]
    assert site.post(f"{page_of(admin)}deactivate/").status_code == 409

    site.post(f"{page_of(owner)}reactivate/")
    assert send(site, site.get(page_of(admin)), role="member").url == "/account/"
    assert site.get("/account/users/").status_code == 403


def test_serve_signs_in_another_admin_once_the_first_is_deactivated(site, admin, owner):
    send(site, site.get(page_of(owner)), role="admin")
    set_active(account=admin.user, active=False)
    assert first_admin() == owner.user


def test_users_are_found_by_name_or_email(site, owner, viewer):
    send(site, site.get(page_of(owner)), email="Olga@example.com")
    assert list(site.get("/account/users/?q=olga").context["page"]) == [owner.user]


def test_a_team_made_in_the_site_is_the_one_in_the_api(site, admin, owner):
    typed = {"name": "<i>Evals</i>", "slug": "New", "account": "ev", "budget_gpu_hours": "1.5M", "members": ["owner"]}
    send(site, site.get("/account/teams/new/"), **typed)
    expected = typed | {"slug": "new", "budget_gpu_hours": 1_500_000, "budget_period": "quarter"}
    assert expected.items() <= admin.read("teams/new/").items()

    send(site, site.get("/account/teams/new/edit/"))
    assert expected.items() <= admin.read("teams/new/").items()
    assert "&lt;i&gt;Evals" in signed_in(owner).get("/account/teams/").text


def test_a_teams_cost_centre_dollar_budget_and_former_names_are_kept_until_removed(site, admin, team):
    send(site, site.get("/account/teams/pretraining/edit/"), slug="base", cost_centre="0410", budget_usd="$1,234.50")
    send(site, site.get("/account/teams/base/edit/"), name="Base")
    expected = {"cost_centre": "0410", "budget_usd": 1234.5, "former_names": ["pretraining"]}
    assert expected.items() <= admin.read("teams/base/").items()
    assert all(part in site.get("/account/teams/").text for part in ("formerly pretraining", "0410", "$1,234.50"))
    send(site, site.get("/account/teams/base/edit/"), forget="pretraining")
    assert admin.read("teams/base/")["former_names"] == []


def test_a_teams_errors_stand_beside_their_fields(site, team):
    assert "budget_gpu_hours" in errors(send(site, site.get(f"/account/teams/{team}/edit/"), budget_gpu_hours="lots"))
    assert "slug" in errors(send(site, site.get("/account/teams/new/"), name="Twin", slug=team.slug))


def test_a_team_changed_through_the_api_makes_an_open_form_stale(site, admin, team, owner):
    opened = site.get(f"/account/teams/{team}/edit/")
    admin.patch(f"teams/{team}/", {"members": []})
    stale = send(site, opened, name="Typed and kept")
    assert stale.status_code == 409
    assert "Typed and kept" in stale.text
    assert not team.members.exists()


def test_a_team_is_deleted_only_when_nothing_uses_it(site, team, owner, scenario):
    version = {"version": site.get(f"/account/teams/{team}/edit/").context["form"]["version"].value()}
    assert "Baseline" in site.post(f"/account/teams/{team}/delete/", version).text
    owner.patch(f"scenarios/{scenario['id']}/", {"team": None})
    site.post(f"/account/teams/{team}/delete/", version)
    assert not Team.objects.exists()


def test_an_admin_reaches_a_pools_form_from_account(site, pool):
    assert f'href="/pools/{pool["slug"]}/edit/"' in site.get("/account/pools/").text
