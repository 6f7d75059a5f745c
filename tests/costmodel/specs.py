"""Specs that the cost model's tests start from."""

from costmodel import SpecError, estimate
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import prepare

GIB = 2**30
TRAINING = {
    "kind": "training",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "tokens": "15T",
    "seq_len": 8192,
    "global_batch": 2048,
    "gpus": 2048,
}
SERVING = {
    "kind": "inference",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "input_tokens": 2000,
    "output_tokens": 300,
}
SIZING = SERVING | {"load": {"requests_per_s": 200}, "slo": {"ttft_ms": 1000, "tpot_ms": 50}}
PLAIN = {"tp": 1, "pp": 1, "vpp": 1, "cp": 1, "ep": 1, "micro_batch": 1, "zero_stage": 0, "recompute": "none"}


def train(**changes):
    return estimate(TRAINING | changes)


def serve(**changes):
    return estimate(SERVING | changes)


def size(**changes):
    return estimate(SIZING | changes)


def job_of(document):
    return prepare(document, builtin_catalog()).job


def datasheet(key, **changes):
    """A catalog accelerator written out as inline hardware, with some figures changed."""
    return {"accelerator": builtin_catalog().accelerators[key].model_dump(mode="json") | changes}


def refusal(spec):
    try:
        estimate(spec)
    except SpecError as error:
        return error.errors[0]
    raise AssertionError("The spec was accepted.")
