"""Tags, search, cloning and archiving."""

import pytest

from planner.scenarios.models import Scenario
from tests.support.client import refusal, run_jobs
from tests.support.specs import CHAIN, TRAINING


def names(api, query):
    return [row["name"] for row in api.read(f"scenarios/?{query}")["results"]]


def test_tags_are_folded_sorted_and_kept_until_they_are_named(owner):
    scenario = owner.save("Any", CHAIN, tags=["Q3  Budget", "b", "B "])
    route = f"scenarios/{scenario['id']}/"
    assert scenario["tags"] == ["b", "q3 budget"]
    assert owner.send("PUT", route, {"name": "Other", "spec": CHAIN}).json()["tags"] == ["b", "q3 budget"]
    changed = owner.patch(route, {"tags": []}).json()
    assert (changed["tags"], changed["plan"]["id"]) == ([], scenario["plan"]["id"])


@pytest.mark.parametrize("tags", ["one", [" "], ["a,b"], ["x" * 41], [1], [str(number) for number in range(21)]])
def test_bad_tags_save_nothing(owner, tags):
    [field] = refusal(owner.post("scenarios/", {"name": "Any", "spec": CHAIN, "tags": tags}))
    assert field.startswith("tags")
    assert not Scenario.objects.exists()


def test_search_needs_every_word_somewhere(owner, outsider):
    owner.save("Pilot run", TRAINING, tags=["shortlist", "q3"], team="pretraining")
    outsider.save("100% pilot", CHAIN, tags=["q3"])
    assert names(owner, "search=PILOT") == names(owner, "tag=Q3,shortlist") == ["100% pilot", "Pilot run"]
    for query in ("search=pilot+h100", "search=short", "search=pretrain", "tag=shortlist"):
        assert names(owner, query) == ["Pilot run"]
    assert names(owner, "search=%25") == names(owner, "search=outsider") == ["100% pilot"]
    assert "search" in refusal(owner.get("scenarios/?search=%00"))


def test_search_reads_the_plans_names_as_plain_text(owner):
    owner.save("Planned", TRAINING | {"hardware": "aws-p5"})
    run_jobs()
    assert names(owner, "search=nvidia+h100") == names(owner, "search=3.2+1B") == ["Planned"]
    assert [names(owner, f"search={text}") for text in ("nv.dia", "(", "%5C", "%C3%A9")] == [[]] * 4


def test_archiving_only_changes_which_filter_finds_it(owner, scenario):
    owner.save("In use", CHAIN)
    assert owner.patch(f"scenarios/{scenario['id']}/", {"archived": True}).json()["plan"] == scenario["plan"]
    assert [names(owner, f"archived={answer}") for answer in ("true", "false")] == [["Baseline"], ["In use"]]
    assert names(owner, "") == ["In use", "Baseline"]
    assert "archived" in refusal(owner.get("scenarios/?archived=yes"))


def test_a_clone_is_its_makers_own_and_keeps_the_team_only_for_its_members(owner, teammate, outsider, viewer):
    original = owner.save("x" * 200, CHAIN, team="pretraining", tags=["q3"], archived=True)
    route = f"scenarios/{original['id']}/clone/"
    ours, theirs = teammate.create(route, None), outsider.create(route, {"name": "Mine"})
    assert (ours["name"], ours["author"], ours["team"]) == ("x" * 193 + " (copy)", "teammate", "pretraining")
    assert (theirs["name"], theirs["author"], theirs["team"]) == ("Mine", "outsider", None)
    assert (theirs["spec"], theirs["tags"], theirs["archived"]) == (CHAIN, ["q3"], False)
    assert theirs["plan"]["id"] != original["plan"]["id"]
    refusal(viewer.post(route), 403)
