"""Every registered kind, through all that works by way of kinds. A new kind needs only a spec in `EVERY_KIND`."""

from datetime import datetime

import pytest
from django.utils.html import escape

import costmodel
from costmodel.kinds import KINDS
from planner.capacity.workload.kinds import is_run, is_service
from planner.presentation.figures import figure
from planner.presentation.kinds import summarise, words_for
from tests.support.client import refusal, run_jobs
from tests.support.specs import EVERY_KIND, OFFLINE, SIZED

WITH_MORE_FIGURES = [
    OFFLINE | {"speculative": {"drafter": "eagle", "draft_tokens": 1, "accepted_per_step": 1}},
    SIZED | {"prefill": {}},
]


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture
def spec(kind):
    return next(spec for spec in EVERY_KIND if spec["kind"] == kind.name)


@pytest.fixture
def result(spec):
    return costmodel.estimate(spec)


@pytest.fixture
def saved(owner, spec):
    scenario = owner.save("Any", spec, team="pretraining")
    run_jobs()
    return scenario


@pytest.fixture
def site(client, owner):
    client.force_login(owner.user)
    return client


def test_its_result_has_every_figure_that_the_kind_and_its_words_name(kind, result):
    words = words_for(kind.name)
    assert result.keys() == kind.result.__annotations__.keys()
    assert {*kind.speeds, *words.compared, *(column.name for column in words.columns)} <= result.keys()
    assert {column.name for column in words.columns} & {*words.swept}
    results = [result, *(costmodel.estimate(spec) for spec in WITH_MORE_FIGURES if spec["kind"] == kind.name)]
    never = {name for name in words.swept + words.appended if all(figure(each, name) is None for each in results)}
    assert never <= result.keys()


def test_the_time_that_it_trades_for_cost_is_the_sum_of_labelled_parts(kind, result):
    tradeoff, words = kind.tradeoff, words_for(kind.name).tradeoff
    assert (tradeoff is None) == (words is None)
    if tradeoff:
        assert (words.time.name, words.cost.name) == (tradeoff.time, tradeoff.cost)
        assert {*tradeoff.work} <= kind.spec.model_fields.keys()
        assert tradeoff.time_parts(result).keys() <= words.parts.keys()
        assert sum(tradeoff.time_parts(result).values()) == pytest.approx(result[tradeoff.time])


def test_it_is_listed_shown_and_edited(site, saved, kind, result):
    assert words_for(kind.name).label in site.get(f"/?kind={kind.name}").text
    assert escape(summarise(result).answer) in site.get(f"/plans/{saved['plan']['id']}/").text
    assert site.get(f"/scenarios/{saved['id']}/edit/").status_code == 200


def test_it_is_reported(owner, saved, kind, result):
    (row,) = owner.read("reports/plans/")
    assert (row["kind"], row["status"]) == (kind.name, "done")
    reported = words_for(kind.name).reported + words_for(kind.name).appended
    assert {name: row[name] for name in reported} == {name: figure(result, name) for name in reported}


def at_twice_the_price(spec, result):
    if "stages" in spec:
        pairs = zip(spec["stages"], result["stages"], strict=True)
        return spec | {
            "stages": [stage | {"spec": at_twice_the_price(stage["spec"], of["plan"])} for stage, of in pairs]
        }
    price = 2 * result["hardware"]["usd_per_gpu_hour"]
    return spec | {"hardware": {"accelerator": spec["hardware"], "usd_per_gpu_hour": price}}


def test_it_is_compared(site, owner, saved, kind, spec, result):
    """A copy at twice the price, for a kind with a cost, and otherwise the very same."""
    if kind.tradeoff:
        spec = at_twice_the_price(spec, result)
    query = f"?scenarios={saved['id']},{owner.save('Other', spec)['id']}"
    run_jobs()
    _, other = owner.read(f"reports/comparison/{query}")
    (group,) = site.get(f"/compare/{query}").context["groups"]
    assert other["baseline_plan_id"] == saved["plan"]["id"]
    own = words_for(kind.name).columns_for([result])
    assert [cell.value for cell in group.rows[0].cells[: len(own)]] == [each.write(result[each.name]) for each in own]
    if kind.tradeoff:
        assert (other[f"{kind.tradeoff.time}_ratio"], other[f"{kind.tradeoff.cost}_ratio"]) == (1, pytest.approx(2))
        assert group.summary.answer.startswith("“Any” is both the fastest")
        assert "For the same GPU-hours, it pays 50% less for a GPU-hour" in group.summary.why[0]
    else:
        assert (other["changed_inputs"], group.summary.answer) == (None, "")


def test_it_is_swept(site, owner, saved, kind, spec, result):
    """Over the one value that a field already has, so that the point must equal the plan."""
    field = next(name for name, value in spec.items() if name != "kind" and not isinstance(value, dict))
    sweep = owner.create("sweeps/", {"scenario": saved["id"], "vary": {field: [spec[field]]}})
    run_jobs()
    (point,) = owner.read(f"sweeps/{sweep['id']}/points/")
    swept = words_for(kind.name).swept + words_for(kind.name).appended
    assert {name: point[name] for name in swept} == {name: figure(result, name) for name in swept}
    assert (point["error"], point["on_frontier"]) == (None, kind.tradeoff is not None)
    assert site.get(f"/sweeps/{sweep['id']}/").status_code == 200
    assert site.get(f"/sweeps/new/?scenario={saved['id']}").status_code == 200


@pytest.mark.usefixtures("pool")
def test_it_is_requested_if_it_needs_gpus(site, owner, saved, kind, spec, result):
    body = {"plan": saved["plan"]["id"]}
    if kind.stages:
        assert "plan" in refusal(owner.post("requests/", body))
        return
    if not kind.demands:
        assert f"is of the kind {kind.name}" in refusal(owner.post("requests/", body))["plan"]
        return
    request = owner.create("requests/", body)
    assert (request["kind"], request["gpus"]) == (kind.name, result["gpus"])
    assert owner.read(f"requests/{request['id']}/check/")["fits"] is True
    assert (request["end"] is None) == is_service(kind.name, spec)
    if is_run(kind.name, spec):
        held = datetime.fromisoformat(request["end"]) - datetime.fromisoformat(request["start"])
        assert 0 <= held.total_seconds() / 3600 - 24 * result["days"] < 1
    assert owner.get(f"scenarios/{saved['id']}/options/").status_code == (200 if is_run(kind.name, spec) else 400)
    form = site.get(f"/requests/new/?plan={body['plan']}").text
    assert (" data-runs" in form) == is_run(kind.name, spec)
