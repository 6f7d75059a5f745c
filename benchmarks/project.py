"""A project's CPU time against that of its stages planned one by one, and its peak memory."""

import json
from pathlib import Path
from statistics import median
from typing import Any

import yaml
from timing import cpu_s, peak_mb

import costmodel
from costmodel.projects.spec import MAX_STAGES

EXAMPLE = yaml.safe_load((Path(__file__).parents[1] / "examples" / "project.yaml").read_text(encoding="utf-8"))
JOB = {"kind": "training", "model": "llama-3.1-8b", "hardware": "h100-sxm"}


def crowded(stages: int, *, different_specs: int) -> dict[str, Any]:
    """Stages that compete for a cap, with few links between them, which is the hardest to schedule."""
    return {
        "kind": "project",
        "max_gpus": 1024,
        "stages": [
            {
                "name": str(place),
                "spec": JOB
                | {"tokens": f"{100 + place % different_specs}B", "gpus": 32 << place % different_specs % 4},
                "runs": 1 + 7 * place % 24,
                "after": [str(place // 2)] if place % 3 else [],
            }
            for place in range(stages)
        ],
    }


PROJECTS = {
    "The example": (EXAMPLE, 15),
    "20 crowded stages": (crowded(20, different_specs=20), 9),
    f"{MAX_STAGES} crowded stages": (crowded(MAX_STAGES, different_specs=MAX_STAGES), 3),
    f"{MAX_STAGES} crowded stages that share 10 specs": (crowded(MAX_STAGES, different_specs=10), 3),
}


def times_s(project: dict[str, Any]) -> tuple[float, float]:
    """Both in one repeat, since the machine's speed drifts."""
    return (
        cpu_s(lambda: costmodel.estimate(project), repeats=1),
        cpu_s(lambda: [costmodel.estimate(stage["spec"]) for stage in project["stages"]], repeats=1),
    )


def main() -> None:
    for name, (project, repeats) in PROJECTS.items():
        result_mb = len(json.dumps(costmodel.estimate(project))) / 1e6
        pairs = [times_s(project) for _ in range(repeats)]
        whole_s, ratio = median(whole for whole, _ in pairs), median(whole / parts for whole, parts in pairs)
        print(f"{name}: {whole_s:.2f} s, {ratio:.2f} times its stages alone, with a result of {result_mb:.2f} MB")
    print(f"Peak memory: {peak_mb():.0f} MB")


if __name__ == "__main__":
    main()
