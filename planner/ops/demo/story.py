"""What the demo fleet holds. All of it is made up, and its days count from the day on which it is seeded."""

from dataclasses import dataclass, field
from typing import Any

ADMIN, REVIEWER, RESEARCHER, ENGINEER = "demo-admin", "demo-reviewer", "demo-researcher", "demo-engineer"
ROLES = {ADMIN: "admin", REVIEWER: "reviewer", RESEARCHER: "member", ENGINEER: "member"}

PRETRAINING, TUNING, RESEARCH, SERVING = "demo-pretraining", "demo-tuning", "demo-research", "demo-serving"
TEAMS: dict[str, dict[str, Any]] = {
    PRETRAINING: {
        "name": "Demo pretraining",
        "members": [RESEARCHER],
        "cost_centre": "4100",
        "budget_gpu_hours": 2_000_000,
        "budget_usd": 5_000_000,
    },
    TUNING: {"name": "Demo tuning", "members": [ENGINEER], "cost_centre": "4100", "budget_gpu_hours": 900_000},
    RESEARCH: {"name": "Demo research", "members": [RESEARCHER], "cost_centre": "4200", "budget_gpu_hours": 400_000},
    SERVING: {"name": "Demo serving", "members": [ENGINEER], "cost_centre": "5300", "budget_usd": 1_100_000},
}

H100, A100, H200 = "demo-h100", "demo-a100", "demo-h200"
POOLS: dict[str, dict[str, Any]] = {
    H100: {"name": "Demo H100", "accelerator": "h100-sxm", "gpus": 2048, "usd_per_gpu_hour": 2.2},
    A100: {"name": "Demo A100", "accelerator": "a100-sxm-80gb", "gpus": 512, "usd_per_gpu_hour": 0.9},
    H200: {"name": "Demo H200", "accelerator": "h200-sxm", "gpus": 256, "usd_per_gpu_hour": 2.8},
}
SIZE_CHANGES = {H100: [(-256, 24, 27, "Network maintenance"), (512, 45, None, "Delivery")]}
"""GPUs, first day, last day and reason."""
REPRICING_DAY, EARLIER_PRICES = -14, {H100: 2.45}
"""The day from which the prices above apply, and those before it."""
UNBOOKED = {
    A100: [(TUNING, 64, -36, -31), ("demo-sandbox", 8, -9, -6)],
    H200: [(RESEARCH, 16, -19, -12)],
}
"""Use outside any booking: the account, GPUs, first day and last day. The sandbox belongs to no team."""


def _training(model: str, tokens: str, gpus: int, hardware: str = "h100-sxm") -> dict[str, Any]:
    job = {"model": model, "hardware": hardware, "tokens": tokens, "gpus": gpus}
    return {"kind": "training", **job, "seq_len": 8192, "global_batch": max(2 * gpus, 1024)}


BASE, CONTINUED, MID_TRAINING, ABLATION, DISTIL, ASSISTANT = (
    "Demo: pretrain 70B on 4T tokens",
    "Demo: continue 70B for 2T tokens",
    "Demo: mid-train 70B on 500B tokens",
    "Demo: an 8B ablation on 1T tokens",
    "Demo: train 8B on A100s",
    "Demo: serve 70B at 200 requests a second",
)


def _serving(model: str, **others: object) -> dict[str, Any]:
    job = {"model": model, "hardware": "h200-sxm", "input_tokens": 2000, "output_tokens": 300}
    return {"kind": "inference", **job, **others}


PROJECT, PROJECT_START_DAY, SMALL = "Demo: an 8B model from ablations to a service", 50, "llama-3.1-8b"
_RL = {"kind": "rl", "model": SMALL, "hardware": "h100-sxm", "gpus": 64, "steps": 2000, "prompts_per_step": 256}
_RL |= {"group_size": 16, "prompt_tokens": 500, "response_tokens": 3000, "max_tokens": 8192}
_STAGES = [
    {"name": "ablations", "runs": 8, "spec": _training("llama-3.2-1b", "300B", 32, "a100-sxm-80gb")},
    {"name": "pre-train", "after": ["ablations"], "contingency": 0.1, "spec": _training(SMALL, "8T", 512)},
    {"name": "mid-training", "after": ["pre-train"], "runs": 2, "spec": _training(SMALL, "400B", 128)},
    {"name": "RL", "after": ["mid-training"], "spec": _RL},
    {"name": "evaluation", "after": ["RL"], "spec": _serving(SMALL, load={"requests": "50M"}, gpus=16)},
    {"name": "service", "after": ["RL"], "days": 30, "spec": _serving(SMALL, load={"requests_per_s": 200})},
]
SCENARIOS = {
    PROJECT: (PRETRAINING, {"kind": "project", "max_gpus": 768, "stages": _STAGES}),
    BASE: (PRETRAINING, _training("llama-3.1-70b", "4T", 1024)),
    CONTINUED: (PRETRAINING, _training("llama-3.1-70b", "2T", 1024)),
    MID_TRAINING: (TUNING, _training("llama-3.1-70b", "500B", 512)),
    ABLATION: (RESEARCH, _training("llama-3.1-8b", "1T", 256)),
    DISTIL: (RESEARCH, _training("llama-3.1-8b", "2T", 256, "a100-sxm-80gb")),
    ASSISTANT: (
        SERVING,
        {
            "kind": "inference",
            "model": "llama-3.1-70b",
            "hardware": "h200-sxm",
            "precision": "fp8",
            "input_tokens": 2000,
            "output_tokens": 300,
            "load": {"requests_per_s": 200},
            "slo": {"ttft_ms": 1000, "tpot_ms": 50},
        },
    ),
}


@dataclass(frozen=True)
class DemoRequest:
    """A capacity request that the demo files, with its outcome. Its days count from the day of seeding."""

    team: str
    pool: str
    purpose: str
    scenario: str | None
    start_day: int
    end_day: int | None = None
    """Left out, it follows from the plan. Give it where the next booking needs these GPUs."""
    outcome: str = "approve"
    """`draft`, `submit`, or what the reviewer does."""
    reason: str = ""
    busy: float = 0.93
    """The share of its GPUs that the team keeps at work."""
    speed: float | None = None
    """Over its plan's, if the run has reported its progress."""
    others: dict[str, Any] = field(default_factory=dict)
    """Further fields of the request."""


WHOLE_RUN = {"whole_run": True, "contingency": 0}
REQUESTS = (
    DemoRequest(PRETRAINING, H100, "Trial of the new data mix", CONTINUED, -47, -21),
    DemoRequest(SERVING, H200, "The assistant in production", ASSISTANT, -45, busy=0.78, others={"contingency": 0.1}),
    DemoRequest(TUNING, H100, "Learning-rate ablations", ABLATION, -40, busy=0.85, others={"runs": 5}),
    DemoRequest(TUNING, A100, "Nightly evaluations", None, -30, 60, busy=0.7, others={"gpus": 128}),
    DemoRequest(RESEARCH, A100, "A small model for distillation", DISTIL, -22, 10, busy=0.9),
    DemoRequest(PRETRAINING, H100, "The 70B base model", BASE, -21, busy=0.97, speed=0.7, others={"priority": "high"}),
    DemoRequest(RESEARCH, H100, "Interactive experiments", None, -12, 18, busy=0.2, others={"gpus": 256}),
    DemoRequest(TUNING, H100, "Mid-training on code", MID_TRAINING, -6, 7, speed=0.98),
    DemoRequest(TUNING, H100, "Mid-training on two maths mixes", MID_TRAINING, 8, others={"runs": 2}),
    DemoRequest(RESEARCH, A100, "Distillation, second round", DISTIL, 16, others=WHOLE_RUN),
    DemoRequest(PRETRAINING, H100, "The next base model", BASE, 46, others=WHOLE_RUN),
    DemoRequest(
        RESEARCH, A100, "The whole pool, in case", None, 14, 104, "reject", "Please file a plan.", others={"gpus": 512}
    ),
    DemoRequest(
        RESEARCH, H100, "Long-context extension", MID_TRAINING, 35, 41, "send_back", "Six days will not finish this."
    ),
    DemoRequest(RESEARCH, H100, "Tokenizer ablation", ABLATION, 19, 33, "submit", others={"contingency": 0}),
    DemoRequest(
        PRETRAINING,
        H100,
        "Continue the base model",
        CONTINUED,
        10,
        outcome="submit",
        others=WHOLE_RUN | {"priority": "high"},
    ),
    DemoRequest(TUNING, H100, "Optimizer ablation", ABLATION, 2, outcome="submit"),
    DemoRequest(TUNING, H100, "Mid-training on more languages", MID_TRAINING, 50, outcome="draft", others=WHOLE_RUN),
)
USUAL_CONTINGENCY = 0.33
