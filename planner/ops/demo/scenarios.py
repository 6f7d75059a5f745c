"""The scenarios that a new installation shows."""

from django.db import transaction

from planner.accounts.models import User
from planner.jobs.runner import run_job
from planner.ops.demo.marks import is_first_time, mark
from planner.scenarios.models import Plan, Scenario
from planner.scenarios.services import ScenarioFields, create_scenario

_TRAINING = {
    "kind": "training",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "tokens": "15T",
    "seq_len": 8192,
    "global_batch": 2048,
}
_SERVING = {
    "kind": "inference",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "input_tokens": 2000,
    "output_tokens": 500,
    "gpus": 8,
    "load": {"concurrency": 64},
}
EXAMPLES = {
    "Example: serve Llama 3.1 70B to 64 users": _SERVING,
    "Example: train Llama 3.1 8B within 30 days": _TRAINING | {"model": "llama-3.1-8b", "deadline_days": 30},
    "Example: train Llama 3.1 70B on 2,048 H100s": _TRAINING | {"gpus": 2048},
    "Example: train Llama 3.1 70B on 1,024 H100s": _TRAINING | {"gpus": 1024},
}


def seed_examples(*, author: User) -> None:
    """Adds and plans the example scenarios, the first time only, so that deleted ones do not come back."""
    with transaction.atomic():
        if not is_first_time("scenarios.scenario", "examples"):
            return
        scenarios = [
            create_scenario(user=author, fields=ScenarioFields(name=name, spec=spec)) for name, spec in EXAMPLES.items()
        ]
        for scenario in scenarios:
            mark(scenario)
    compute_plans_now(scenarios)


def compute_plans_now(scenarios: list[Scenario]) -> None:
    """Runs the scenarios' plan jobs in this process rather than in a worker, so that the first page has results."""
    for job_id in list(Plan.objects.filter(scenario__in=scenarios).values_list("job", flat=True)):
        run_job(job_id)
