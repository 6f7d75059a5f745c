from tests.support.client import refusal
from tests.support.specs import CHAIN


def test_joining_a_team_lets_a_member_write_for_it(admin, outsider):
    admin.create("teams/", {"slug": "Evals", "name": "Evaluations"})
    body = {"name": "x", "spec": CHAIN, "team": "evals"}
    refusal(outsider.post("scenarios/", body), 403)
    assert admin.patch("teams/evals/", {"members": ["Outsider"]}).json()["members"] == ["outsider"]
    outsider.create("scenarios/", body)


def test_only_an_admin_makes_a_team(owner):
    refusal(owner.post("teams/", {"slug": "evals", "name": "Evaluations"}), 403)


def test_a_taken_slug_or_an_unknown_member_makes_no_team(admin, team):
    assert "slug" in refusal(admin.post("teams/", {"slug": team.slug, "name": "Again"}))
    assert "members" in refusal(admin.post("teams/", {"slug": "evals", "name": "E", "members": ["absent"]}))
    assert admin.read("teams/")["count"] == 1


def test_a_team_with_scenarios_cannot_be_deleted(admin, team, scenario):
    assert "Baseline" in refusal(admin.delete(f"teams/{team.slug}/"), 409)[""]
