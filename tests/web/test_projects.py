"""Building a project from saved scenarios, reading its plan, and comparing two."""

import re

import pytest
from django.utils.html import escape

import costmodel
from hardware_catalog.models import Price
from planner.scenarios.models import Scenario
from tests.support.client import run_jobs
from tests.support.forms import errors, filled, signed_in
from tests.support.pages import broken_links, charts_in, submit
from tests.support.specs import CHAIN, OFFLINE, SERVING, TRAINING
from web.spec_forms.project import MAX_ROWS

NEW = "/scenarios/new/project/"
ODD_NAME = '<b>a.b</b> & "c"?'
RUN, EVALUATION = {"name": "run", "spec": TRAINING}, {"name": "evaluation", "spec": OFFLINE, "after": "run", "runs": 2}


def project(*stages, **keys):
    return {"kind": "project", "stages": list(stages), **keys}


def saved_spec(response):
    assert response.status_code == 302, response.context["form"].errors
    return Scenario.objects.filter(kind="project").latest("updated_at").spec


@pytest.fixture
def ids(owner):
    return [owner.save(name, spec)["id"] for name, spec in (("Run", TRAINING), ("Eval", OFFLINE), ("API", SERVING))]


@pytest.fixture
def started(site, ids):
    return site.get(NEW, {"scenarios": ids[::-1]})


def test_ticked_scenarios_become_stages_in_the_order_in_which_they_were_made(site, started):
    typed = {"stages__1__runs": "3", "stages__0__contingency": "0.2", "stages__2__days": "7", "max_gpus": "64"}
    assert saved_spec(submit(site, started, **typed)) == project(
        {"name": "Run", "spec": TRAINING, "contingency": 0.2},
        {"name": "Eval", "spec": OFFLINE, "after": ["Run"], "runs": 3},
        {"name": "API", "spec": SERVING, "after": ["Eval"], "days": 7},
        max_gpus=64,
    )


def test_adding_and_removing_keep_what_was_typed_and_save_nothing(site, started, ids):
    page = submit(site, started, add="", stages=ids[0], stages__2__days="soon", name="Mine", max_gpus="9")
    page = submit(site, page, remove="1", stages__0__name="first")
    assert not Scenario.objects.filter(kind="project").exists()
    assert "Cannot read 'soon'" in errors(refused := submit(site, page))["stages__1__days"]
    assert saved_spec(submit(site, refused, stages__1__days="5")) == project(
        {"name": "first", "spec": TRAINING},
        {"name": "API", "spec": SERVING, "after": ["first"], "days": 5},
        {"name": "Run (2)", "spec": TRAINING, "after": ["API"]},
        max_gpus=9,
    )
    assert Scenario.objects.get(kind="project").name == "Mine"


def test_a_stage_takes_another_job_and_drops_what_no_longer_applies(site, started, ids):
    stages = saved_spec(submit(site, started, stages__2__spec=ids[1], stages__2__runs="2"))["stages"]
    assert stages[2] == {"name": "API", "spec": OFFLINE, "after": ["Eval"], "runs": 2}


@pytest.mark.parametrize(
    ("typed", "field", "message"),
    [
        ({"stages__0__after": ["2"]}, "stages__0__after", "wait in a circle"),
        ({"stages__1__name": "Run"}, "stages__1__name", "Two stages are called 'Run'"),
        ({"stages__0__name": ""}, "stages__0__name", "This is required"),
        ({"stages__2__days": ""}, "stages__2__days", "A service has no end"),
        ({"stages__1__spec": "987654"}, "stages__1__spec", "That scenario is gone"),
        ({"stages__1__written": "{"}, "stages__1__spec", "This is required"),
        ({"max_gpus": "0"}, "max_gpus", "at least 1"),
        ({"add": ""}, "stages", "Choose the scenario to add"),
    ],
)
def test_an_error_stands_beside_its_field_and_loses_nothing(site, started, typed, field, message):
    page = submit(site, started, stages__1__runs="17", **typed)
    assert message in errors(page)[field]
    assert filled(page)["stages__1__runs"] == ["17"]


def test_saving_first_adds_a_scenario_that_was_only_chosen(site, started, ids):
    assert filled(submit(site, started, stages=ids[1]))["stages__3__name"] == ["Eval (2)"]


def test_an_empty_project_asks_for_a_stage(site):
    assert "add it as the first stage" in errors(submit(site, site.get(NEW)))["stages"]


def test_a_scenario_that_needs_no_gpus_is_refused_by_name(site, owner):
    page = site.get(NEW, {"scenarios": owner.save("Matrices", CHAIN)["id"]}, follow=True)
    assert escape("'Matrices' cannot be a stage") in page.text


def test_the_live_estimate_is_the_projects(site, started):
    answer = submit(site, started, "/scenarios/estimate/project/").context["summary"].answer
    assert answer.startswith("This project of 3 stages takes")


def test_saving_an_untouched_form_keeps_the_spec_as_written(site, owner):
    spec = project({"name": 1, "spec": TRAINING, "runs": "2"}, EVALUATION | {"after": 1}, max_gpus="1k")
    saved = owner.save("Written", spec)
    assert saved_spec(submit(site, site.get(f"/scenarios/{saved['id']}/edit/"))) == spec
    assert Scenario.objects.get().plans.count() == 1


def test_only_those_who_may_change_a_project_can_save_it(site, owner, outsider, viewer, started):
    page = site.get(f"/scenarios/{owner.save('Ours', project(RUN))['id']}/edit/")
    assert submit(signed_in(outsider), page, stages__0__runs="2").status_code == 403
    assert submit(signed_in(viewer), started).status_code == 403
    assert Scenario.objects.get(kind="project").spec == project(RUN)


def test_stages_move_between_tabs_and_are_not_lost(site, started):
    as_yaml = submit(site, started, "/scenarios/new/yaml/", leaving="project", stages__1__runs="4")
    assert filled(submit(site, as_yaml, NEW, leaving="yaml"))["stages__1__runs"] == ["4"]
    away = submit(site, started, "/scenarios/new/training/", leaving="project")
    assert submit(site, away, NEW, leaving="training").context["form"].places == [0, 1, 2]
    training = site.get("/scenarios/new/training/")
    assert submit(site, training, NEW, leaving="training").context["form"].places == []
    one_stage = submit(site, training, NEW, leaving="training", tokens="3T")
    assert filled(submit(site, one_stage, "/scenarios/new/training/", leaving="project"))["tokens"] == ["3T"]


@pytest.mark.parametrize(("count", "tab"), [(MAX_ROWS, "project"), (MAX_ROWS + 1, "yaml")])
def test_the_largest_form_can_be_sent_and_a_larger_project_opens_as_yaml(site, owner, count, tab):
    spec = project(*({"name": n, "spec": TRAINING, "after": list(range(n))} for n in range(count)))
    page = site.get(f"/scenarios/{owner.save('Large', spec)['id']}/edit/")
    assert (page.context["tab"], saved_spec(submit(site, page))) == (tab, spec)


def page_of(site, owner, spec):
    plan_id = owner.save("Project", spec)["plan"]["id"]
    run_jobs()
    return site.get(f"/plans/{plan_id}/")


def test_the_timeline_is_to_scale_and_each_stage_opens_its_own_plan(site, owner):
    beside = {"name": ODD_NAME, "spec": TRAINING | {"tokens": "500B"}}
    page = page_of(site, owner, project(RUN, beside))
    plan, timeline = costmodel.estimate(TRAINING), page.context["display"].exhibits.timeline
    end = 100 * plan["days"] / plan["whole_run_days"]
    assert [row.is_critical for row in timeline.rows] == [True, False]
    assert [float(row.steady.width[:-1]) for row in timeline.rows] == pytest.approx([end, end / 2], abs=0.1)
    assert [row.cost_share for row in timeline.rows] == pytest.approx([2 / 3, 1 / 3], abs=0.001)
    corners = [float(each) for each in re.split("[ ,]", timeline.held_outline)]
    assert corners == pytest.approx([0, 100, 0, 0, end / 2, 0, end / 2, 50, end, 50, end, 100], abs=0.1)
    assert ODD_NAME not in page.text
    assert "When can I have it?" in page.text
    own = site.get(page.request["PATH_INFO"] + re.findall(r'href="(\?stage=[^"]*)"', page.text)[1])
    assert "on 500B tokens" in own.text
    assert ODD_NAME not in own.text
    assert broken_links(site, own) == []
    assert site.get(page.request["PATH_INFO"], {"stage": "none"}).status_code == 404


def test_a_stage_that_does_not_fit_is_named_and_offers_its_remedies(site, owner):
    big = {"name": "big", "spec": TRAINING | {"model": "llama-3.1-70b"}}
    page = page_of(site, owner, project(RUN, big))
    assert escape("Stage 'big' does not fit.") in page.text
    assert "Request GPUs" not in page.text
    link = re.search(r'href="([^"]*remedy=1[^"]*)"', site.get(page.request["PATH_INFO"], {"stage": "big"}).text)[1]
    assert site.get(link.replace("&amp;", "&")).context["tab"] == "training"


def test_a_new_price_for_a_stage_marks_the_plan(site, owner):
    page = page_of(site, owner, project(RUN))
    assert page.context["changes"] == []
    for price in Price.objects.all():
        price.usd_per_gpu_hour = 99
        price.save()
    assert re.fullmatch(
        r"A GPU-hour on NVIDIA H100 .* to \$99.00\.", site.get(page.request["PATH_INFO"]).context["changes"][0]
    )


def test_search_looks_into_stages(site, owner):
    owner.save("Any", project(RUN))
    assert [len(site.get("/", {"search": text}).context["rows"]) for text in ("llama-3.2 h100", "h200")] == [1, 0]


def compared(site, owner, *specs):
    ids = [owner.save(f"Project {place}", spec)["id"] for place, spec in enumerate(specs)]
    run_jobs()
    return site.get("/compare/", {"scenarios": ids}).context["groups"][0]


@pytest.mark.parametrize(
    ("changed", "label", "same_work"),
    [
        ({"spec": OFFLINE | {"gpus": 2}}, "Stage “evaluation”: GPUs", True),
        ({"spec": OFFLINE | {"hardware": "h200-sxm"}}, "Stage “evaluation”: hardware", True),
        ({"after": None}, "Stage “evaluation”: starts after", True),
        ({"runs": 3}, "Stage “evaluation”: runs", False),
        ({"spec": OFFLINE | {"load": {"requests": "1M"}}}, "Stage “evaluation”: requests in all", False),
        ({"spec": OFFLINE | {"output_tokens": 50}}, "Stage “evaluation”: output tokens", False),
        ({"spec": TRAINING}, "Stage “evaluation”: kind", False),
        ({"name": "tests", "runs": 1}, "Stage “evaluation”", False),
    ],
)
def test_a_changed_input_is_named_by_its_stage_and_judged_as_work_or_not(site, owner, changed, label, same_work):
    group = compared(site, owner, project(RUN, EVALUATION), project(RUN, EVALUATION | changed))
    inputs = group.tables[1].rows
    assert inputs[0].label == label
    assert not any("“run”" in each.label for each in inputs)
    assert ("They do not all do the same work." not in group.summary.caveats) == same_work


def test_a_cap_alone_is_a_certain_change_to_the_same_work(site, owner):
    """The stages are matched by name, however they are written and in whatever order."""
    twice = RUN | {"runs": 2}
    same = EVALUATION | {"after": ["run"], "contingency": 0, "spec": OFFLINE | {"load": {"requests": 10**8}}}
    group = compared(site, owner, project(twice, EVALUATION), project(same, twice, max_gpus=8))
    (stages, inputs, _), first = group.tables, f"“{group.rows[0].name}”"
    assert [each.label for each in inputs.rows] == ["GPU cap"]
    assert group.summary.answer.startswith(f"{first} is both the fastest")
    assert not group.has_uncertain_change
    assert f"slower than {first}. The largest part is “Training”" in group.rows[1].verdict
    assert [(row.label, row.cells[1].differs) for row in stages.rows] == [("run", True), ("evaluation", False)]


def test_a_small_change_is_weighed_against_the_doubt_in_its_own_stage(site, owner):
    """The shared run is a hundred times the small one, and its error is the same in all three."""
    small = {"name": "small", "spec": TRAINING | {"tokens": "10B"}, "after": "run"}
    other_batch = small | {"spec": small["spec"] | {"global_batch": 128}}
    group = compared(site, owner, project(RUN, small), project(RUN), project(RUN, other_batch))
    assert [["≈" in cell.note for cell in row.cells[1:4]] for row in group.rows[1:]] == [[False] * 3, [True] * 3]


def test_a_sweep_of_the_cap_trades_gpus_for_time(site, owner):
    saved = owner.save("Four runs", project(RUN | {"runs": 4}))
    sweep = owner.create("sweeps/", {"scenario": saved["id"], "vary": {"max_gpus": [4, 8, 16, 64]}})
    run_jobs()
    points, days = owner.read(f"sweeps/{sweep['id']}/points/"), costmodel.estimate(TRAINING)["days"]
    assert [point["fits"] for point in points] == [False, True, True, True]
    assert [point["peak_gpus"] for point in points[1:]] == [8, 16, 32]
    assert [point["days"] for point in points[1:]] == pytest.approx([4 * days, 2 * days, days])
    assert list(charts_in(site.get(f"/sweeps/{sweep['id']}/"))) == ["Time against GPU cap"]
