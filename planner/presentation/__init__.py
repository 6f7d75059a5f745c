"""Results in words, for the terminal and the pages alike. Needs no Django."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from planner.presentation import explore
from planner.presentation.inference import summarise_inference
from planner.presentation.replay import summarise_replay
from planner.presentation.summary import Summary
from planner.presentation.training import summarise_training

_BY_KIND: dict[str, Callable[[Any], Summary]] = {
    "training": summarise_training,
    "inference": summarise_inference,
    "replay": summarise_replay,
    "model": explore.summarise_model,
    "matmul": explore.summarise_matmul,
    "chain": explore.summarise_chain,
    "collective": explore.summarise_collective,
    "precision": explore.summarise_precision,
}


def summarise(result: Mapping[str, Any]) -> Summary:
    return replace(_BY_KIND[result["kind"]](result), warnings=result["warnings"], assumptions=result["assumptions"])
