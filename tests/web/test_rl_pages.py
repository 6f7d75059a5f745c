import pytest

import costmodel
from planner.presentation.kinds import summarise
from planner.presentation.kinds.rl import rl_formulas
from tests.support.client import run_jobs
from tests.support.specs import RL


def findings(**changes):
    return summarise(costmodel.estimate(RL | changes)).findings


def test_the_summary_says_which_placement_is_better_and_how_to_ask_for_it():
    best = costmodel.estimate(RL | {"rollout": {"gpus": "auto"}})
    assert findings()[0].endswith(f"Set rollout.gpus to {best['rollout_gpus']}.")
    assert findings(rollout={"gpus": "auto"})[0].startswith("This is the better placement")
    assert findings(gpus=1)[0] == "On these GPUs the job does not fit with separate pools."
    assert findings()[1].startswith("More GPUs stop helping at about")


@pytest.mark.parametrize("changes", [{}, {"rollout": {"gpus": 4}}])
def test_the_formulas_come_to_the_plans_figures(changes):
    for formula in rl_formulas(costmodel.estimate(RL | changes)):
        worked = formula.worked.replace(",", "").replace("×", "*").replace("÷", "/")
        assert eval(worked) == pytest.approx(formula.value, rel=0.02)


def test_the_page_shows_where_a_step_goes_and_time_against_gpus(client, owner):
    client.force_login(owner.user)
    fits, too_big = (
        owner.save(model, RL | {"model": model})["plan"]["id"] for model in ("llama-3.2-1b", "llama-3.1-405b")
    )
    run_jobs()
    page = client.get(f"/plans/{fits}/").text
    assert all(words in page for words in ("Where a step goes", "Time against GPUs", "Little gain beyond"))
    assert "The trainer needs" in client.get(f"/plans/{too_big}/").text
